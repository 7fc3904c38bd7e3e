#include "onnx/wrong_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/placeholder.h"

namespace weft::onnx {
namespace {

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
