// The OrtAllocator and the OrtDataTransferImpl through which ONNX Runtime uses DeviceMemory.
#pragma once

#include "provider/device_memory.h"

namespace weft::provider {

/// Tells Weft's memory from that of other providers. It is "WF", and no PCI vendor's number.
constexpr uint32_t kVendorId = 0x5746;

class Allocator : public OrtAllocator {
 public:
  /// `engine` is as in `DeviceMemory::allocate`.
  Allocator(DeviceMemory& memory, const OrtMemoryInfo* info, EnginePtr engine);

 private:
  DeviceMemory& memory_;
  const OrtMemoryInfo* info_;
  EnginePtr engine_;
};

/// ONNX Runtime deletes it, by means of `Release`.
class DataTransfer : public OrtDataTransferImpl {
 public:
  explicit DataTransfer(DeviceMemory& memory);

 private:
  void copy(std::span<const OrtValue*> sources, std::span<OrtValue*> destinations);

  DeviceMemory& memory_;
};

}  // namespace weft::provider
