// Buffers, programs and bindings, as wgpu objects.
#pragma once

#include "runtime/device/device.h"
#include "runtime/device/webgpu/library.h"

namespace weft::device::webgpu {

class GpuBuffer final : public Buffer {
 public:
  GpuBuffer(WGPUDevice device, int64_t size, Usage usage, WGPUBufferUsage flags,
            bool mapped = false);
  /// Frees the memory as soon as submitted work is done with it, whatever bindings remain.
  ~GpuBuffer() override { wgpu().BufferDestroy(handle_.get()); }

  WGPUBuffer handle() const { return handle_.get(); }

 private:
  BufferHandle handle_;
};

inline WGPUBuffer handle_of(const Buffer* buffer) {
  return static_cast<const GpuBuffer*>(buffer)->handle();
}

struct GpuProgram final : Program {
  /// Several threads may compile at once.
  GpuProgram(WGPUDevice device, const ProgramSource& source);

  std::string name;
  ShaderSignature signature;
  BindGroupLayoutHandle layout;
  PipelineHandle pipeline;
};

struct GpuBinding final : Binding {
  GpuBinding(WGPUDevice device, const ProgramPtr& bound, std::span<const Range> ranges);

  std::shared_ptr<const GpuProgram> program;
  BindGroupHandle group;
};

}  // namespace weft::device::webgpu
