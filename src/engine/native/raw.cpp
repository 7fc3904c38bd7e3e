#include "engine/native/raw.h"

namespace weft::engine {

using runtime::Purpose;

RawBuffer::RawBuffer(const GpuEngine& engine, int64_t size, bool holds_uniforms)
    : runtime_(engine.runtime()) {
  const auto lock = runtime_->lock();
  memory_ = std::make_shared<runtime::Allocation>(
      runtime_, size, holds_uniforms ? Purpose::Uniforms : Purpose::Tensors);
}

void RawBuffer::start(device::Command command) const {
  const auto lock = runtime_->lock();
  device::Device& device = runtime_->device();
  device.submit(device.record({std::move(command)}));
  device.flush();
}

void RawBuffer::clear(int64_t size) const { start(device::Clear{range(0, size)}); }

void RawBuffer::write(int64_t offset, std::span<const std::byte> bytes) const {
  const auto lock = runtime_->lock();
  runtime_->device().write(memory_->buffer(), offset, bytes);
}

Array RawBuffer::read(int64_t offset, int64_t size) const {
  return runtime::download(*runtime_, {memory_, offset, DType::U8, {size}});
}

void RawBuffer::copy_from(const DeviceArrayPtr& array, int64_t size) const {
  const runtime::Value& value = GpuArray::of(array);
  start(device::Copy{value.memory->range(value.offset, size), range(0, size)});
}

DeviceArrayPtr RawBuffer::copy_to_array(int64_t offset, int64_t size, DType dtype,
                                        Shape shape) const {
  const auto lock = runtime_->lock();
  const auto copy = std::make_shared<runtime::Allocation>(runtime_, size, Purpose::Tensors);
  if (size > 0) start(device::Copy{range(offset, size), copy->range(0, size)});
  return std::make_shared<GpuArray>(runtime::Value{copy, 0, dtype, std::move(shape)});
}

RawProgram::RawProgram(GpuEngine& engine, const plan::Program& program)
    : runtime_(engine.runtime()), name_(program.name) {
  const plan::Plan plan{.programs = {program}};
  const auto lock = runtime_->lock();
  try {
    engine.build_programs(std::array{&plan});
  } catch (const Error&) {
    runtime_->device().poll(false);  // It throws if the device was lost, and the shader is fine.
    throw;
  }
  program_ = runtime_->programs().get(program);
}

RawProgram::~RawProgram() {
  runtime_->clean_up([held = std::move(program_)]() mutable { held.reset(); });
}

void RawProgram::dispatch(std::span<const RawRange> ranges,
                          std::array<int64_t, 3> workgroups) const {
  const auto lock = runtime_->lock();
  device::Device& device = runtime_->device();
  device::Dispatch command{device.bind(program_, ranges)};
  std::ranges::copy(workgroups, command.workgroups.begin());
  runtime_->submit(device.record({std::move(command)}), [&] {
    return std::vector{Measurement{.name = name_, .workgroups = workgroups, .kind = "custom"}};
  });
  device.flush();
}

}  // namespace weft::engine
