#include "web/wasm/files.h"

#include "base/error_context.h"
#include "onnx/importer.h"
#include "onnx/reader.h"

namespace weft::web {
namespace {

/// Its own address stands for that of its bytes, which tells it from other tensors.
class RemoteTensor final : public DeferredBytes {
 public:
  explicit RemoteTensor(RemoteBytes start) : start_(start) {}

  Bytes load(Bytes /*part*/) const override {
    fail(ErrorKind::Unsupported,
         "a large external tensor is needed on the host; save it within the model");
  }
  Bytes peek(Bytes part, std::vector<std::byte>& /*buffer*/) const override { return load(part); }
  std::optional<RemoteBytes> remote_start(Bytes /*part*/) const override { return start_; }

 private:
  RemoteBytes start_;
};

FileBytes remote_bytes(int file, const onnx::ExternalTensor& tensor) {
  const auto remote =
      std::make_shared<const RemoteTensor>(RemoteBytes{file, static_cast<int64_t>(tensor.offset)});
  return {{reinterpret_cast<const std::byte*>(remote.get()), tensor.length}, remote, remote.get()};
}

}  // namespace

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
  if (!known.owner) known = remote_bytes(file.number, tensor);
  return known.array(tensor.dtype, tensor.shape, known.bytes);
}

Json inspect_model(std::span<const std::byte> model, const std::string& name) {
  std::vector<Json> tensors;
  const auto note = [&](const onnx::ExternalTensor& tensor) {
    tensors.push_back(Json::object({{"location", tensor.location},
                                    {"offset", static_cast<double>(tensor.offset)},
                                    {"length", tensor.length}}));
    const FileBytes unread = remote_bytes(0, tensor);
    return unread.array(tensor.dtype, tensor.shape, unread.bytes);
  };
  const onnx::proto::Model read =
      with_context(name, [&] { return onnx::read_model({{model}, note}); });
  return Json::object({{"isSupported", onnx::find_unsupported(read).empty()},
                       {"externalTensors", Json::array(tensors)}});
}

}  // namespace weft::web
