#include "tensor/custom/buffer.h"

#include "base/error.h"
#include "base/math.h"
#include "tensor/custom/shader.h"
#include "tensor/expression.h"

namespace weft {
namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

int64_t checked_size(const Device& device, int64_t bytes) {
  const int64_t most = detail::custom::wgsl_engine(device, "Buffer").target().max_buffer_bytes;
  if (bytes < 1 || bytes > most) {
    fail(ErrorKind::InvalidArgument, "Buffer: the size is {}, but must be from 1 to {} bytes",
         bytes, most);
  }
  return round_up(bytes, kWordBytes);
}

}  // namespace

Buffer::State::State(const Device& device, int64_t bytes, Kind kind)
    : device(device),
      kind(kind),
      size(checked_size(device, bytes)),
      raw(*detail::engine_of(device).gpu(), size, kind == Kind::Uniform) {}

const Buffer::State& Buffer::State::of(const Buffer& buffer) {
  if (!buffer.state_) fail(ErrorKind::InvalidArgument, "this Buffer is moved from");
  return *buffer.state_;
}

void Buffer::State::check_range(std::string_view subject, int64_t offset, int64_t bytes,
                                int64_t alignment) const {
  if (offset < 0 || bytes < 0 || bytes > size - offset) {
    fail(ErrorKind::InvalidArgument, "{}: {} bytes at offset {} do not lie within a buffer of {}",
         subject, bytes, offset, size);
  }
  if (offset % alignment != 0) {
    fail(ErrorKind::InvalidArgument, "{}: the offset {} is no multiple of {}", subject, offset,
         alignment);
  }
}

Buffer::Buffer(const Device& device, int64_t size, Kind kind)
    : state_(std::make_shared<State>(device, size, kind)) {
  state_->raw.clear(state_->size);
}

Buffer::Buffer(const Device& device, std::span<const std::byte> bytes, Kind kind)
    : state_(std::make_shared<State>(device, std::ssize(bytes), kind)) {
  state_->raw.write(0, bytes);
}

Buffer::Buffer(const Tensor& tensor)
    : state_(std::make_shared<State>(tensor.device(), stored_bytes(tensor.dtype(), tensor.shape()),
                                     Kind::Storage)) {
  const engine::DeviceArrayPtr array = detail::device_array_of(tensor);
  // A buffer carries no errors, so those of the tensor's runs must be known now.
  detail::engine_of(tensor.device()).confirm(array);
  state_->raw.copy_from(array, state_->size);
}

const Device& Buffer::device() const { return State::of(*this).device; }
int64_t Buffer::size() const { return State::of(*this).size; }
Buffer::Kind Buffer::kind() const { return State::of(*this).kind; }

void Buffer::write(std::span<const std::byte> bytes, int64_t offset) const {
  const State& state = State::of(*this);
  state.check_range("Buffer::write", offset, std::ssize(bytes));
  if (std::ssize(bytes) % kWordBytes != 0) {
    fail(ErrorKind::InvalidArgument, "Buffer::write: the size {} is no multiple of {}",
         bytes.size(), kWordBytes);
  }
  state.raw.write(offset, bytes);
}

void Buffer::read(std::span<std::byte> destination, int64_t offset) const {
  const State& state = State::of(*this);
  state.check_range("Buffer::read", offset, std::ssize(destination));
  const Array bytes = state.raw.read(offset, std::ssize(destination));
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
  detail::checked_dims(shape);
  const int64_t bytes = round_up(stored_bytes(dtype, shape), kWordBytes);
  state.check_range("Buffer::to_tensor", offset, bytes);
  return detail::make_tensor(state.device, state.raw.copy_to_array(offset, bytes, dtype, shape));
}

}  // namespace weft
