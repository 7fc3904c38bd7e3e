// Encoder: builds one WebGPU command buffer. Consecutive dispatches share a compute pass.
#pragma once

#include "runtime/device/webgpu/objects.h"

namespace weft::device::webgpu {

class Encoder {
 public:
  explicit Encoder(WGPUDevice device);

  void add(const Command& command);
  /// Adds the dispatch in its own pass, between the timestamps `query` and `query + 1`.
  void add_timed(const Dispatch& dispatch, WGPUQuerySet queries, uint32_t query);
  void resolve(WGPUQuerySet queries, uint32_t count, const GpuBuffer& destination);

  /// Throws if a command was invalid.
  CommandBufferHandle finish();

 private:
  void begin_pass(const WGPUPassTimestampWrites* timestamps);
  void end_pass();
  void encode(const Dispatch& dispatch);
  void encode(const Copy& copy);
  void encode(const Clear& clear);

  EncoderHandle encoder_;
  PassHandle pass_;
  WGPUComputePipeline pipeline_ = nullptr;  // The pipeline that is set in the pass.
};

/// Throws if a command is invalid, naming its kernel.
CommandBufferHandle encode(WGPUDevice device, std::span<const Command> transfers,
                           std::span<const Command> commands);

}  // namespace weft::device::webgpu
