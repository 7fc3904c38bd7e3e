#include "graph/ops/integers.h"
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

using Axes = std::vector<int>;

// Each of these keeps the axes that it reduces.

template <Op kCombiner>
Value plain(const Value& x, const Axes& axes) {
  return ir::reduce(kCombiner, x, axes);
}

Value mean(const Value& x, const Axes& axes) {
  return is_float(x->dtype()) ? ops::mean(x, axes, true) : ops::integer_mean(x, axes);
}

Value l1(const Value& x, const Axes& axes) { return plain<Op::Add>(unary(Op::Abs, x), axes); }
Value sum_of_squares(const Value& x, const Axes& axes) { return plain<Op::Add>(mul(x, x), axes); }

Value l2(const Value& x, const Axes& axes) {
  return is_float(x->dtype()) ? ops::sqrt(sum_of_squares(x, axes)) : ops::integer_norm(x, axes);
}

Value log_sum(const Value& x, const Axes& axes) { return unary(Op::Log, plain<Op::Add>(x, axes)); }

enum class Compute : uint8_t { AsGiven, Widened, AsFloat };

template <Value (*kReduce)(const Value&, const Axes&), Compute kCompute = Compute::AsGiven>
Value reduction(Call& call) {
  Value x = call[0];
  Axes axes = call.axes(x->rank(), 1).value_or(Axes());
  if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x->rank());
  if (kCompute != Compute::AsGiven) x = widened(x);
  if (kCompute == Compute::AsFloat && !is_float(x->dtype())) x = ir::cast(x, DType::F64);
  const Value kept = ir::cast(kReduce(x, axes), call[0]->dtype());
  return call.flag("keepdims", true) ? kept : ops::squeeze(kept, axes);
}

template <Op kCombiner>
Value arg_extremum(Call& call) {
  return ops::arg_extremum(kCombiner, call[0], call.axis(call[0]->rank(), 0),
                           call.flag("keepdims", true), call.flag("select_last_index"));
}

/// `x` shifted by one element along `axis`, with `first` shifted in.
Value delayed(const Value& x, int axis, const Scalar& first) {
  Dims before(x->rank());
  Dims after(x->rank());
  before[axis] = 1;
  after[axis] = -1;
  return pad_or_crop(x, before, after, first);
}

template <Op kCombiner>
Value cumulative(Call& call) {
  Value x = call[0];
  const int axis = ops::normalise_axis("axis", call.scalar(1).as_int(), x->rank());
  const bool reverse = call.flag("reverse");
  if (reverse) x = flip(x, axis);
  if (call.flag("exclusive")) x = delayed(x, axis, ir::identity_of(kCombiner, x->dtype()));
  x = ir::scan(kCombiner, x, axis);
  return reverse ? flip(x, axis) : x;
}

/// Each result is the running maximum, and what the other terms add to its exponential.
Value log_cumulative_sum_exp(Call& call) {
  const Value x = widened(call[0]);
  const int axis = call.axis(x->rank(), 0);
  const Value peak = ir::scan(Op::Max, x, axis);
  const Value previous = delayed(peak, axis, Scalar::lowest(x->dtype()));
  const Value is_finite = ops::less(unary(Op::Abs, peak), Scalar::highest(x->dtype()));
  const auto relative = [&](const Value& v) {
    return ops::exp(where(is_finite, sub(v, peak), Scalar::lowest(x->dtype())));
  };
  // Of equal elements, the earlier one gets the gradient of the peak, so the later is the other.
  const Value lesser = ops::extremum(Op::Min, x, previous, ops::Tie::First);
  const Value others = ir::recurrence(relative(previous), relative(lesser), axis);
  return ir::cast(add(peak, ops::log_of_one_plus(others)), call[0]->dtype());
}

}  // namespace

OpTable reduction_ops() {
  return {
      {"ArgMax", arg_extremum<Op::Max>},
      {"ArgMin", arg_extremum<Op::Min>},
      {"CumProd", cumulative<Op::Mul>},
      {"CumSum", cumulative<Op::Add>},
      {"LogCumSumExp", rare(log_cumulative_sum_exp)},
      {"ReduceL1", reduction<l1>},
      {"ReduceL2", reduction<l2, Compute::Widened>},
      {"ReduceLogSum", reduction<log_sum, Compute::AsFloat>},
      {"ReduceLogSumExp", reduction<ops::log_sum_exp, Compute::AsFloat>},
      {"ReduceMax", reduction<plain<Op::Max>>},
      {"ReduceMean", reduction<mean>},
      {"ReduceMin", reduction<plain<Op::Min>>},
      {"ReduceProd", reduction<plain<Op::Mul>>},
      {"ReduceSum", reduction<plain<Op::Add>>},
      {"ReduceSumSquare", reduction<sum_of_squares, Compute::Widened>},
  };
}

}  // namespace weft::onnx
