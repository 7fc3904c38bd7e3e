#include "runtime/value.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/too_large.h"

namespace weft::runtime {

void check_tensor_limit(const Runtime& runtime, DType dtype, const Shape& shape) {
  const int64_t bytes = stored_bytes(dtype, shape);
  const int64_t most = runtime.target().max_tensor_bytes();
  if (bytes > most) {
    throw TooLarge(
        fmt::format("a {}{} tensor takes {} bytes, but a tensor on the device takes at most {}",
                    name_of(dtype), list_of(shape), bytes, most),
        shape);
  }
}

Value upload(const RuntimePtr& runtime, const Array& array) {
  const auto lock = runtime->lock_cancellably();
  check_tensor_limit(*runtime, array.dtype(), array.shape());
  const int64_t size = stored_bytes(array.dtype(), array.shape());
  auto memory = std::make_shared<Allocation>(runtime, size, Purpose::Tensors);
  std::vector<std::byte> scratch;
  memory->write(array, 0, size, scratch);
  return {.memory = std::move(memory), .dtype = array.dtype(), .shape = array.shape()};
}

Readback read(Runtime& runtime, std::span<const Value> values,
              std::span<std::byte* const> destinations) {
  const auto lock = runtime.lock_cancellably();
  return runtime.retry_on_oom([&] {
    std::vector<Array> arrays;
    Outcomes outcomes;
    for (const Value& value : values) {
      const int64_t stored_size = stored_bytes(value.dtype, value.shape);
      if (!std::in_range<size_t>(stored_size)) throw std::bad_alloc();
      const auto size = static_cast<size_t>(stored_size);
      using Bytes = std::shared_ptr<std::byte[]>;
      const Bytes bytes = destinations.empty() ? Bytes(new std::byte[size])  // Left uninitialised.
                                               : Bytes(Bytes(), destinations[arrays.size()]);
      for (const Allocation::Piece& piece : value.memory->pieces(value.offset, stored_size)) {
        const auto outcome = std::make_shared<Outcome>();
        runtime.device().read(piece.buffer, piece.offset,
                              std::span(bytes.get(), size).subspan(piece.done, piece.size),
                              [bytes, outcome](const std::optional<Error>& error) {
                                outcome->error = error;
                                outcome->known = true;
                              });
        outcomes.push_back(outcome);
      }
      arrays.push_back(Array::borrow(value.dtype, value.shape, {bytes.get(), size}, bytes));
    }
    for (const Value& value : values) inherit_outcomes(outcomes, value.outcomes);
    runtime.device().flush();
    return Readback(std::move(arrays), std::move(outcomes));
  });
}

Array download(Runtime& runtime, const Value& value) {
  const auto lock = runtime.lock_cancellably();
  const Readback readback = read(runtime, {&value, 1});
  runtime.wait_if_allowed();
  return readback.arrays().front();
}

void inherit_outcomes(Outcomes& outcomes, const Outcomes& more) {
  const auto has_failed = [](const auto& outcome) { return outcome->error.has_value(); };
  if (more.empty() || std::ranges::any_of(outcomes, has_failed)) return;
  // Values of one run list the same outcomes in the same order, so each is found at once.
  size_t next = 0;
  for (const auto& outcome : more) {
    if (outcome->known && !outcome->error) continue;
    if (next >= outcomes.size() || outcomes[next] != outcome) {
      next = std::ranges::find(outcomes, outcome) - outcomes.begin();
    }
    if (next++ == outcomes.size()) outcomes.push_back(outcome);
    if (has_failed(outcome)) return;
  }
}

}  // namespace weft::runtime
