#include "onnx/weights.h"

#include <cstring>

#include "base/deferred_bytes.h"
#include "graph/ops/ops.h"

namespace weft::onnx {
namespace {

/// Like memcmp of `a` against `b` from its byte `shift` on. Weights that differ do so early, so
/// this reads parts of growing size, and leaves most of each weight in its file.
int compare_shifted(const Array& a, const Array& b, size_t shift) {
  constexpr size_t kFirstPart = 256;
  constexpr size_t kLargestPart = 1 << 20;
  const size_t size = DeferredBytes::place_of(b).size() - shift;
  std::vector<std::byte> left;
  std::vector<std::byte> right;
  for (size_t done = 0; done < size;) {
    const size_t count = std::min(size - done, std::clamp(done, kFirstPart, kLargestPart));
    const int order = std::memcmp(DeferredBytes::peek(a, done, count, left).data(),
                                  DeferredBytes::peek(b, done + shift, count, right).data(), count);
    if (order != 0) return order;
    done += count;
  }
  return 0;
}

bool is_uniform(const Array& array) {
  return !DeferredBytes::remote(array) &&
         compare_shifted(array, array, size_of(array.dtype())) == 0;
}

std::optional<int64_t> common_difference(const Array& array) {
  if (!is_integer(array.dtype()) || DeferredBytes::remote(array)) return std::nullopt;
  const Interval small = range_of(DType::I32);
  int64_t step = 0;
  int64_t previous = 0;
  for (int64_t i = 0; i < array.size(); ++i) {
    const int64_t value = element_of(array, i).as_int();
    if (!small.contains(Interval::point(value))) return std::nullopt;
    if (i == 1) step = value - previous;
    if (i > 1 && value - previous != step) return std::nullopt;
    previous = value;
  }
  return step;
}

}  // namespace

Scalar element_of(const Array& array, int64_t position) {
  const size_t width = size_of(array.dtype());
  return Scalar::load(array.dtype(), DeferredBytes::load(array, position * width, width).data());
}

ir::Value progression(const ir::Value& start, const ir::Value& step, const Dim& count) {
  const auto is = [](const ir::Value& x, int number) {
    return x->constant() == Scalar(number).to(x->dtype());
  };
  ir::Value values = ir::iota({count}, 0, start->dtype());
  if (!is(step, 1)) values = ops::mul(values, step);
  return is(start, 0) ? values : ops::add(values, start);
}

bool Weights::ByContents::operator()(const Array& a, const Array& b) const {
  if (a.dtype() != b.dtype()) return a.dtype() < b.dtype();
  if (a.shape() != b.shape()) return a.shape() < b.shape();
  // Remote arrays cannot be compared, so each counts as distinct, and comes after the others.
  const auto address = [](const Array& array) {
    return DeferredBytes::remote(array) ? DeferredBytes::place_of(array).data() : nullptr;
  };
  if (address(a) != nullptr || address(b) != nullptr) return std::less()(address(a), address(b));
  return DeferredBytes::place_of(a).data() != DeferredBytes::place_of(b).data() &&
         compare_shifted(a, b, 0) < 0;
}

ir::Value Weights::constant(const Array& array) {
  const Dims shape = to_dims(array.shape());
  if (array.size() == 0) return ir::full(shape, Scalar(0).to(array.dtype()));
  if (is_uniform(array)) return ir::full(shape, element_of(array, 0));
  if (const auto step = common_difference(array)) {
    const Scalar first = element_of(array, 0);
    const ir::Value values =
        progression(ir::full({}, first.to(DType::I64)), ir::full({}, Scalar(*step)), array.size());
    return ir::reshape(ir::cast(values, array.dtype()), shape);
  }
  const auto [entry, is_new] = indices_.try_emplace(array, std::ssize(arrays_));
  if (is_new) arrays_.push_back(array);
  return ir::weight(entry->second, array.dtype(), shape);
}

}  // namespace weft::onnx
