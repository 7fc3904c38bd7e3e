#include "web/wasm/remote.h"

#include "base/error.h"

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

}  // namespace

FileBytes remote_bytes(int file, uint64_t offset, size_t length) {
  const auto remote =
      std::make_shared<const RemoteTensor>(RemoteBytes{file, static_cast<int64_t>(offset)});
  return {{reinterpret_cast<const std::byte*>(remote.get()), length}, remote, remote.get()};
}

}  // namespace weft::web
