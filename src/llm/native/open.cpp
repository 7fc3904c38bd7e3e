#include "llm/native/open.h"

#include <filesystem>

#include "base/error_context.h"
#include "base/os/file_image.h"
#include "base/os/model_files.h"
#include "base/os/path.h"
#include "llm/gguf_checkpoint.h"
#include "llm/native/hub_checkpoint.h"

namespace weft::llm {
namespace {

GgufFile open_gguf(const std::string& path) {
  const auto image = std::make_shared<const FileImage>(path);
  const FileBytes file{image->place(), image, image.get()};
  const auto array = [file](DType dtype, const Shape& shape, uint64_t offset, size_t length) {
    return file.array(dtype, shape, file.bytes.subspan(offset, length));
  };
  return with_context(path, [&] {
    std::optional<formats::Gguf> header;
    for (size_t head = 1 << 20; !header; head *= 4) {
      header = formats::decode_gguf(image->head(head), file.bytes.size());
    }
    return GgufFile{std::move(*header), file.bytes.size(), array};
  });
}

}  // namespace

Checkpoint open_checkpoint(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(native_path(path), ignored)) {
    return with_context(path, [&] { return read_hub_checkpoint(path); });
  }
  std::vector<GgufFile> files;
  files.push_back(open_gguf(path));
  for (const std::string& split :
       with_context(path, [&] { return later_splits(path, files[0].header); })) {
    files.push_back(open_gguf(split));
  }
  return with_context(path, [&] { return read_gguf_checkpoint(path, std::move(files)); });
}

}  // namespace weft::llm
