#include "web/wasm/onnx/files.h"

#include "base/error_context.h"
#include "onnx/importer.h"
#include "onnx/reader.h"
#include "web/wasm/remote.h"

namespace weft::web {

void Files::add_file(std::string location, int number, uint64_t size, FileBytes head) {
  files_.emplace(std::move(location), File{number, size, std::move(head)});
}

void Files::add_elements(const std::string& location, uint64_t offset, FileBytes elements) {
  const size_t length = elements.bytes.size();
  find(location).tensors[{offset, length}] = std::move(elements);
}

Files::File& Files::find(std::string_view location) {
  const auto found = files_.find(location);
  if (found == files_.end()) fail(ErrorKind::InvalidFile, "'{}' was not given", location);
  return found->second;
}

Array Files::read(const onnx::ExternalTensor& tensor) {
  File& file = find(tensor.location);
  onnx::check_file(tensor, file.head.bytes, file.size);
  FileBytes& known = file.tensors[{tensor.offset, tensor.length}];
  if (!known.owner) known = remote_bytes(file.number, tensor.offset, tensor.length);
  return known.array(tensor.dtype, tensor.shape, known.bytes);
}

Json inspect_model(std::span<const std::byte> model, const std::string& name) {
  std::vector<Json> tensors;
  const auto note = [&](const onnx::ExternalTensor& tensor) {
    tensors.push_back(Json::object({{"location", tensor.location},
                                    {"offset", static_cast<double>(tensor.offset)},
                                    {"length", tensor.length}}));
    const FileBytes unread = remote_bytes(0, tensor.offset, tensor.length);
    return unread.array(tensor.dtype, tensor.shape, unread.bytes);
  };
  const onnx::proto::Model read =
      with_context(name, [&] { return onnx::read_model({{model}, note}); });
  return Json::object({{"isSupported", onnx::find_unsupported(read).empty()},
                       {"externalTensors", Json::array(tensors)}});
}

}  // namespace weft::web
