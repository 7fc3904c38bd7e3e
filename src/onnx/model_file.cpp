#include "onnx/model_file.h"

#include <array>

#include "base/os/file_image.h"
#include "base/placeholder.h"
#include "onnx/wire.h"

namespace weft::onnx {
namespace {

/// ModelProto.graph, GraphProto.initializer and TensorProto.raw_data.
constexpr std::array kWayToWeights{wire::bytes(7), wire::bytes(5), wire::bytes(9)};

/// Loads a message, but for the fields that `way` leads to.
void load_all_but(const FileImage& file, std::span<const std::byte> bytes,
                  std::span<const uint32_t> way) {
  constexpr size_t kKeyAndLengthBytes = 2 * protozero::max_varint_length;
  wire::Message message(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  while (message) {
    const auto rest = bytes.last(message.length());
    file.load(rest.first(std::min(rest.size(), kKeyAndLengthBytes)));
    message.next();
    if (message.tag_and_type() != way.front()) {
      message.skip();
      file.load(rest.first(rest.size() - message.length()));
    } else if (const std::string_view field = wire::text(message); way.size() > 1) {
      load_all_but(file, std::as_bytes(std::span(field)), way.subspan(1));
    }
  }
}

}  // namespace

ModelFile open_model_file(const std::string& path) {
  const auto file = std::make_shared<const FileImage>(path);
  file->head(kSignatureBytes);
  try {
    load_all_but(*file, file->place(), kWayToWeights);
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch)
    // The reader will stop at the same byte, and say why.
  }
  return {{file->place(), file, file.get()}, files_beside(path)};
}

}  // namespace weft::onnx
