#include "tensor/custom/buffer.h"

#include "tensor/custom/shader.h"
#include "engine/gpu_engine.h"
#include "tensor/expression.h"
#include "base/error.h"
#include "base/math.h"

namespace weft {
namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

/// The caller holds the runtime's lock.
void start_command(device::Device& device, device::Command command) {
  device.submit(device.record({std::move(command)}));
  device.flush();
}

}  // namespace

Buffer::State::State(const Device& device, int64_t bytes, Kind kind)
    : device(device), runtime(api::custom::wgsl_runtime(device, "Buffer")), kind(kind) {
  const int64_t most = runtime->target().max_buffer_bytes;
  if (bytes < 1 || bytes > most) {
    fail(ErrorKind::InvalidArgument, "Buffer: the size is {}, but must be from 1 to {} bytes",
         bytes, most);
  }
  size = round_up(bytes, kWordBytes);
  const auto lock = runtime->lock();
  memory = std::make_shared<runtime::Allocation>(
      runtime, size,
      kind == Kind::Uniform ? runtime::Purpose::Uniforms : runtime::Purpose::Tensors);
}

const Buffer::State& Buffer::State::of(const Buffer& buffer) {
  if (!buffer.state_) fail(ErrorKind::InvalidArgument, "this Buffer is moved from");
  return *buffer.state_;
}

device::Range Buffer::State::range(std::string_view subject, int64_t offset, int64_t bytes,
                                   int64_t alignment) const {
  if (offset < 0 || bytes < 0 || bytes > size - offset) {
    fail(ErrorKind::InvalidArgument, "{}: {} bytes at offset {} do not lie within a buffer of {}",
         subject, bytes, offset, size);
  }
  if (offset % alignment != 0) {
    fail(ErrorKind::InvalidArgument, "{}: the offset {} is no multiple of {}", subject, offset,
         alignment);
  }
  return {memory->buffer().get(), offset, bytes};
}

Buffer::Buffer(const Device& device, int64_t size, Kind kind)
    : state_(std::make_shared<State>(device, size, kind)) {
  const auto lock = state_->runtime->lock();
  start_command(state_->runtime->device(), device::Clear{state_->range("Buffer", 0, state_->size)});
}

Buffer::Buffer(const Device& device, std::span<const std::byte> bytes, Kind kind)
    : state_(std::make_shared<State>(device, std::ssize(bytes), kind)) {
  const auto lock = state_->runtime->lock();
  state_->runtime->device().write(state_->memory->buffer(), 0, bytes);
}

Buffer::Buffer(const Tensor& tensor)
    : state_(std::make_shared<State>(
          tensor.device(), runtime::stored_bytes(tensor.dtype(), tensor.shape()), Kind::Storage)) {
  const api::Stored stored = api::stored_value(tensor);
  const runtime::Value& value = api::value_of(stored);
  const auto lock = state_->runtime->lock();
  device::Device& device = state_->runtime->device();
  // A buffer carries no errors, so those of the tensor's runs must be known now.
  if (!value.outcomes.empty()) device.poll(true);
  runtime::check(value.outcomes);
  start_command(device, device::Copy{{value.memory->buffer().get(), value.offset, state_->size},
                                     state_->range("Buffer", 0, state_->size)});
}

const Device& Buffer::device() const { return State::of(*this).device; }
int64_t Buffer::size() const { return State::of(*this).size; }
Buffer::Kind Buffer::kind() const { return State::of(*this).kind; }

void Buffer::write(std::span<const std::byte> bytes, int64_t offset) const {
  const State& state = State::of(*this);
  state.range("Buffer::write", offset, std::ssize(bytes));
  if (std::ssize(bytes) % kWordBytes != 0) {
    fail(ErrorKind::InvalidArgument, "Buffer::write: the size {} is no multiple of {}",
         bytes.size(), kWordBytes);
  }
  const auto lock = state.runtime->lock();
  state.runtime->device().write(state.memory->buffer(), offset, bytes);
}

void Buffer::read(std::span<std::byte> destination, int64_t offset) const {
  const State& state = State::of(*this);
  state.range("Buffer::read", offset, std::ssize(destination));
  const runtime::Value value{state.memory, offset, DType::U8, {std::ssize(destination)}};
  const Array bytes = runtime::download(*state.runtime, {&value, 1}).front();
  std::ranges::copy(bytes.bytes(), destination.begin());
}

size_t Buffer::count_of(size_t value_size) const {
  const auto bytes = static_cast<size_t>(size());
  if (bytes % value_size != 0) {
    fail(ErrorKind::InvalidArgument,
         "Buffer::to_vector: {} bytes are no whole number of values of {}", bytes, value_size);
  }
  return bytes / value_size;
}

Tensor Buffer::to_tensor(const Shape& shape, DType dtype, int64_t offset) const {
  const State& state = State::of(*this);
  api::checked_dims(shape);
  const int64_t bytes = round_up(runtime::stored_bytes(dtype, shape), kWordBytes);
  const device::Range from = state.range("Buffer::to_tensor", offset, bytes);
  const auto lock = state.runtime->lock();
  auto copy =
      std::make_shared<runtime::Allocation>(state.runtime, bytes, runtime::Purpose::Tensors);
  if (bytes > 0) {
    start_command(state.runtime->device(), device::Copy{from, {copy->buffer().get(), 0, bytes}});
  }
  return api::make_tensor(state.device, api::to_stored({std::move(copy), 0, dtype, shape}));
}

}  // namespace weft
