#include "onnx/ops/log_softmax.h"

namespace weft::onnx {
namespace {

/// `log(sum(exp(shifted)))`, where the maximum of `shifted` is zero. Each maximum adds one to the
/// sum. The ones are summed separately, so that they cannot round the small terms away.
Value log_of_denominator(const Value& shifted, const std::vector<int>& axes) {
  const Value is_peak = ir::cast(ops::equal(shifted, 0), shifted->dtype());
  const Value rest = ir::reduce(Op::Add, sub(ops::exp(shifted), is_peak), axes);
  return ops::log_of_one_plus(add(rest, sub(ir::reduce(Op::Add, is_peak, axes), 1)));
}

}  // namespace

Value precise_log_softmax(const Value& x, const std::vector<int>& axes) {
  return ops::in_float32(x, [&](const Value& v) {
    const Value shifted = sub(v, ops::detach(ir::reduce(Op::Max, v, axes)));
    return sub(shifted, log_of_denominator(shifted, axes));
  });
}

Value precise_log(const Value& x) {
  const bool sums_exponentials = x->op() == Op::Reduce && x->attributes().combiner == Op::Add &&
                                 x->input()->op() == Op::Exp &&
                                 x->input()->input()->op() == Op::Sub;
  if (!sums_exponentials) return unary(Op::Log, x);
  const std::vector<int>& axes = x->attributes().axes;
  const Value& shifted = x->input()->input();
  const Value& scores = shifted->input(0);
  if (shifted != sub(scores, ir::reduce(Op::Max, scores, axes))) return unary(Op::Log, x);
  return ops::in_float32(shifted, [&](const Value& v) { return log_of_denominator(v, axes); });
}

}  // namespace weft::onnx
