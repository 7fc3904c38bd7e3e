#include "onnx/weights.h"

#include <cstring>

#include "ops/ops.h"

namespace weft::onnx {
namespace {

bool is_uniform(const Array& array) {
  const auto bytes = array.bytes();
  const size_t width = size_of(array.dtype());
  return std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

std::optional<int64_t> common_difference(const Array& array) {
  if (!is_integer(array.dtype())) return std::nullopt;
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
  return Scalar::load(array.dtype(), &array.bytes()[position * size_of(array.dtype())]);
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
  // Different tensors differ early, so this reads little of a mapped file.
  return a.bytes().data() != b.bytes().data() &&
         std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) < 0;
}

ir::Value Weights::constant(const Array& array) {
  const Dims shape = to_dims(array.shape());
  if (array.size() == 0) return ir::full(shape, Scalar(0).to(array.dtype()));
  const Scalar first = element_of(array, 0);
  if (is_uniform(array)) return ir::full(shape, first);
  if (const auto step = common_difference(array)) {
    const ir::Value values =
        progression(ir::full({}, first.to(DType::I64)), ir::full({}, Scalar(*step)), array.size());
    return ir::reshape(ir::cast(values, array.dtype()), shape);
  }
  const auto [entry, is_new] = indices_.try_emplace(array, std::ssize(arrays_));
  if (is_new) arrays_.push_back(array);
  return ir::weight(entry->second, array.dtype(), shape);
}

}  // namespace weft::onnx
