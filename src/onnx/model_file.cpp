#include "onnx/model_file.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/os/file_image.h"
#include "base/placeholder.h"
#include "onnx/wire.h"

namespace weft::onnx {
namespace {

/// ModelProto.graph, GraphProto.initializer and TensorProto.raw_data.
constexpr std::array kPathToWeights{wire::bytes(7), wire::bytes(5), wire::bytes(9)};

/// Loads a message, except the fields at the path `field_path`.
void load_all_but(const FileImage& file, std::span<const std::byte> bytes,
                  std::span<const uint32_t> field_path) {
  constexpr size_t kKeyAndLengthBytes = 2 * protozero::max_varint_length;
  wire::Message message(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  while (message) {
    const auto rest = bytes.last(message.length());
    file.load(rest.first(std::min(rest.size(), kKeyAndLengthBytes)));
    message.next();
    if (message.tag_and_type() != field_path.front()) {
      message.skip();
      file.load(rest.first(rest.size() - message.length()));
    } else if (const std::string_view field = wire::text(message); field_path.size() > 1) {
      load_all_but(file, std::as_bytes(std::span(field)), field_path.subspan(1));
    }
  }
}

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view what;
  std::string_view fix = "export the model to ONNX";
};

// No writer of ONNX begins a file with any of these.
constexpr Signature kSignatures[] = {
    {0, "PK\3\4", "a zip archive or a PyTorch checkpoint", "unpack it, or export it to ONNX"},
    {0, "\x80\2", "a Python pickle"},
    {0, "\x80\4", "a Python pickle"},
    {0, "\x1f\x8b", "a gzip archive", "unpack it"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89HDF", "an HDF5 file"},
    {2, "\0\0TFL3"sv, "a TensorFlow Lite model"},
    {2, "\0\0ORTM"sv, "in ONNX Runtime's own format", "use the .onnx file that it was made from"},
    {4, "\0\0\0\0{\""sv, "a safetensors file, which has weights but no graph"},
    {0, "{", "JSON", "it may be a configuration, or a server's error; use the .onnx file"},
};

}  // namespace

ModelFile open_model_file(const std::string& path) {
  const auto file = std::make_shared<const FileImage>(path);
  file->head(kSignatureBytes);
  try {
    load_all_but(*file, file->place(), kPathToWeights);
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch)
    // The reader will stop at the same byte, and say why.
  }
  return {{file->place(), file, file.get()}, tensors_beside(path)};
}

void check_not_other_format(std::span<const std::byte> bytes) {
  check_not_placeholder(bytes, "the file");
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const auto& [offset, signature, what, fix] : kSignatures) {
    if (text.substr(std::min(offset, text.size())).starts_with(signature)) {
      fail(ErrorKind::InvalidFile, "the file is not ONNX, but {}; {}", what, fix);
    }
  }
}

}  // namespace weft::onnx
