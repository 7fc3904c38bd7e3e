#include "runtime/value.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace weft::runtime {

int64_t stored_bytes(DType dtype, const Shape& shape) {
  auto bytes = stored_size_of(dtype);
  for (const int64_t extent : shape) bytes *= extent;
  return bytes;
}

void warn_if_narrowed(Runtime& runtime, DType dtype) {
  if (storage_type(dtype) == dtype) return;
  runtime.warn(fmt::format("{} is stored and computed as {} on this device", name_of(dtype),
                           name_of(storage_type(dtype))));
}

Array to_storage(Runtime& runtime, const Array& array) {
  const int64_t bytes = stored_bytes(array.dtype(), array.shape());
  if (bytes > runtime.target().max_buffer_bytes) {
    fail(ErrorKind::Unsupported,
         "a {}{} tensor takes {} bytes, but a buffer of the device holds at most {}",
         name_of(array.dtype()), list_of(array.shape()), bytes, runtime.target().max_buffer_bytes);
  }
  warn_if_narrowed(runtime, array.dtype());
  return array.astype(storage_type(array.dtype()));
}

Value upload(const RuntimePtr& runtime, const Array& array) {
  const auto lock = runtime->lock();
  const Array stored = to_storage(*runtime, array);
  auto memory = std::make_shared<Allocation>(runtime, stored.bytes().size(), Purpose::Tensors);
  runtime->device().write(memory->buffer(), 0, stored.bytes());
  return {.memory = std::move(memory), .dtype = array.dtype(), .shape = array.shape()};
}

std::vector<Array> download(Runtime& runtime, std::span<const Value> values) {
  const auto lock = runtime.lock();
  Outcomes reads;
  std::vector<Array> arrays;
  for (const Value& value : values) {
    const auto size = static_cast<size_t>(stored_bytes(value.dtype, value.shape));
    const std::shared_ptr<std::byte[]> bytes(new std::byte[size]);  // Not filled twice.
    const auto read = std::make_shared<Outcome>();
    runtime.device().read(
        value.memory->buffer(), value.offset, {bytes.get(), size},
        [bytes, read](const std::optional<Error>& error) { *read = {true, error}; });
    reads.push_back(read);
    arrays.push_back(
        Array::borrow(storage_type(value.dtype), value.shape, {bytes.get(), size}, bytes));
  }
  runtime.device().poll(true);

  check(reads);
  for (size_t i = 0; i < values.size(); ++i) {
    check(values[i].outcomes);
    if (arrays[i].dtype() != values[i].dtype) arrays[i] = arrays[i].astype(values[i].dtype);
  }
  return arrays;
}

void check(const Outcomes& outcomes) {
  for (const auto& outcome : outcomes) {
    ensure(outcome->known, "the device has not finished what was waited for");
    if (outcome->error) throw Error(*outcome->error);
  }
}

void inherit(Outcomes& outcomes, const Outcomes& more) {
  const auto has_failed = [](const auto& outcome) { return outcome->error.has_value(); };
  for (const auto& outcome : more) {
    if (std::ranges::any_of(outcomes, has_failed)) return;
    const bool succeeded = outcome->known && !outcome->error;
    if (!succeeded && std::ranges::count(outcomes, outcome) == 0) outcomes.push_back(outcome);
  }
}

}  // namespace weft::runtime
