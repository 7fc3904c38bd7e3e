#include "onnx/external_data.h"

#include <map>

#include "base/error.h"
#include "base/placeholder.h"

namespace weft::onnx {

void check_file(const ExternalTensor& tensor, std::span<const std::byte> head, uint64_t size) {
  // An empty file is right for empty tensors, and too short for any other.
  if (size > 0) check_not_placeholder(head, tensor.location);
  if (tensor.offset > size || tensor.length > size - tensor.offset) {
    fail(ErrorKind::InvalidFile,
         "it needs {} bytes at offset {} of '{}', which has only {}; download that file again",
         tensor.length, tensor.offset, tensor.location, size);
  }
}

ExternalReader tensors_beside(const std::string& path) {
  const auto files = std::make_shared<std::map<std::string, FileBytes>>();
  return [path, files](const ExternalTensor& tensor) {
    FileBytes& file = (*files)[std::string(tensor.location)];
    if (!file.owner) file = open_beside(path, tensor.location);
    check_file(tensor, file.bytes, file.bytes.size());
    return file.array(tensor.dtype, tensor.shape, file.bytes.subspan(tensor.offset, tensor.length));
  };
}

}  // namespace weft::onnx
