#include "runtime/device/webgpu/encoder.h"

namespace weft::device::webgpu {
namespace {

const GpuBinding& binding_of(const Dispatch& dispatch) {
  return static_cast<const GpuBinding&>(*dispatch.binding);
}

// wgpu reports an error for the whole command buffer, so each dispatch is tried alone.
void blame_kernel(WGPUDevice device, std::span<const Command> commands) {
  for (const Command& command : commands) {
    const auto* dispatch = std::get_if<Dispatch>(&command);
    if (dispatch == nullptr) continue;
    try {
      Encoder encoder(device);
      encoder.add(command);
      encoder.finish();
    } catch (const Error& error) {
      throw with_subject("kernel " + binding_of(*dispatch).program->name, error);
    }
  }
}

}  // namespace

Encoder::Encoder(WGPUDevice device) : encoder_(wgpu().DeviceCreateCommandEncoder(device, nullptr)) {
  check("cannot encode commands");
}

void Encoder::add(const Command& command) {
  std::visit([this](const auto& known) { encode(known); }, command);
}

void Encoder::add_timed(const Dispatch& dispatch, WGPUQuerySet queries, uint32_t query) {
  const WGPUPassTimestampWrites timestamps{
      .querySet = queries, .beginningOfPassWriteIndex = query, .endOfPassWriteIndex = query + 1};
  end_pass();
  begin_pass(&timestamps);
  encode(dispatch);
  end_pass();
}

void Encoder::resolve(WGPUQuerySet queries, uint32_t count, const GpuBuffer& destination) {
  end_pass();
  wgpu().CommandEncoderResolveQuerySet(encoder_.get(), queries, 0, count, destination.handle(), 0);
}

CommandBufferHandle Encoder::finish() {
  end_pass();
  CommandBufferHandle commands(wgpu().CommandEncoderFinish(encoder_.get(), nullptr));
  check("the device refused a command");
  return commands;
}

void Encoder::begin_pass(const WGPUPassTimestampWrites* timestamps) {
  const WGPUComputePassDescriptor descriptor{.timestampWrites = timestamps};
  pass_.reset(wgpu().CommandEncoderBeginComputePass(encoder_.get(), &descriptor));
  pipeline_ = nullptr;
}

void Encoder::end_pass() {
  if (pass_) wgpu().ComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

void Encoder::encode(const Dispatch& dispatch) {
  if (!pass_) begin_pass(nullptr);
  const GpuBinding& binding = binding_of(dispatch);
  if (pipeline_ != binding.program->pipeline.get()) {
    pipeline_ = binding.program->pipeline.get();
    wgpu().ComputePassEncoderSetPipeline(pass_.get(), pipeline_);
  }
  wgpu().ComputePassEncoderSetBindGroup(pass_.get(), 0, binding.group.get(), 0, nullptr);
  const auto [x, y, z] = dispatch.workgroups;
  wgpu().ComputePassEncoderDispatchWorkgroups(pass_.get(), x, y, z);
}

void Encoder::encode(const Copy& copy) {
  end_pass();
  wgpu().CommandEncoderCopyBufferToBuffer(encoder_.get(), handle_of(copy.from.buffer),
                                          copy.from.offset, handle_of(copy.to.buffer),
                                          copy.to.offset, copy.from.size);
}

void Encoder::encode(const Clear& clear) {
  end_pass();
  wgpu().CommandEncoderClearBuffer(encoder_.get(), handle_of(clear.range.buffer),
                                   clear.range.offset, clear.range.size);
}

CommandBufferHandle encode(WGPUDevice device, std::span<const Command> transfers,
                           std::span<const Command> commands) {
  Encoder encoder(device);
  try {
    for (const Command& transfer : transfers) encoder.add(transfer);
    for (const Command& command : commands) encoder.add(command);
    return encoder.finish();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::OutOfMemory) blame_kernel(device, commands);
    throw;
  }
}

}  // namespace weft::device::webgpu
