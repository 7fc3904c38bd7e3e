#include "provider/allocator.h"

namespace weft::provider {
namespace {

bool is_weft(const OrtMemoryDevice* device) {
  return !is_host(device) && ep_api().MemoryDevice_GetVendorId(device) == kVendorId;
}

}  // namespace

Allocator::Allocator(DeviceMemory& memory, const OrtMemoryInfo* info, EnginePtr engine)
    : OrtAllocator{ORT_API_VERSION}, memory_(memory), info_(info), engine_(std::move(engine)) {
  Alloc = [](OrtAllocator* base, size_t size) noexcept -> void* {
    const auto& self = *static_cast<Allocator*>(base);
    try {
      return self.memory_.allocate(size, self.engine_);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  };
  Reserve = Alloc;
  Free = [](OrtAllocator* base, void* address) noexcept {
    static_cast<Allocator*>(base)->memory_.free(address);
  };
  Info = [](const OrtAllocator* base) noexcept {
    return static_cast<const Allocator*>(base)->info_;
  };
}

DataTransfer::DataTransfer(DeviceMemory& memory)
    : OrtDataTransferImpl{ORT_API_VERSION}, memory_(memory) {
  Release = [](OrtDataTransferImpl* base) noexcept { delete static_cast<DataTransfer*>(base); };
  CanCopy = [](const OrtDataTransferImpl*, const OrtMemoryDevice* from,
               const OrtMemoryDevice* to) noexcept {
    return is_weft(from) ? is_weft(to) || is_host(to) : is_host(from) && is_weft(to);
  };
  CopyTensors = [](OrtDataTransferImpl* base, const OrtValue** sources, OrtValue** destinations,
                   OrtSyncStream**, size_t count) noexcept {
    return guarded(
        [&] { static_cast<DataTransfer*>(base)->copy({sources, count}, {destinations, count}); });
  };
}

void DataTransfer::copy(std::span<const OrtValue*> sources, std::span<OrtValue*> destinations) {
  std::vector<DeviceMemory::Write> writes;
  for (size_t i = 0; i < sources.size(); ++i) {
    const TensorView from(sources[i]);
    const TensorView to(destinations[i]);
    if (from.size != to.size) {
      fail(ErrorKind::InvalidArgument, "cannot copy a tensor of {} bytes to one of {}", from.size,
           to.size);
    }
    writes.push_back({to, memory_.read(from, to.is_on_host ? nullptr : memory_.engine_of(to))});
  }
  memory_.write(writes);
}

}  // namespace weft::provider
