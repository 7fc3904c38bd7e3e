#include "compiler/select/two_pass_reduction.h"

#include <algorithm>
#include <utility>

#include "compiler/select/algorithm.h"
#include "compiler/select/splitting.h"
#include "graph/ops/rearrange.h"

namespace weft::selection {

ReductionRuns::ReductionRuns(const Value& reduction, ir::Strides& strides) : reduction_(reduction) {
  constexpr int64_t kShortStretch = 128;
  const Value& x = reduction->input();
  strides.add(x);
  order_ = strides.axis_order(*x);
  std::optional<bool> is_reduced;
  for (const int axis : order_) {
    if (x->dim(axis) == 1) continue;
    if (std::exchange(is_reduced, reduction->dim(axis) == 1) != (reduction->dim(axis) == 1)) {
      if (reduction->dim(axis) == 1) reduced_runs_.push_back(static_cast<int>(extents_.size()));
      extents_.emplace_back(1);
    }
    extents_.back() = extents_.back() * x->dim(axis);
  }
  const bool ends_reduced = is_reduced == true;
  is_interleaved_ =
      ends_reduced && reduced_runs_.size() > 1 && extents_.back().typical() < kShortStretch;
  has_contiguous_rows_ = ends_reduced && !is_interleaved_;
}

ReductionRuns::Cut ReductionRuns::cut_for(int64_t size) const {
  Cut cut{.between = extents_};
  // An interleaved stretch is kept until the second pass.
  for (size_t i = reduced_runs_.size() - (is_interleaved_ ? 1 : 0); i-- > 0;) {
    cut.run = reduced_runs_[i];
    cut.axes.insert(cut.axes.begin(), cut.run + 1);
    const int64_t extent = std::max<int64_t>(extents_[cut.run].typical(), 1);
    if (extent > size || i == 0) break;
    cut.between[cut.run] = 1;
    size /= extent;
  }
  cut.length = std::clamp<int64_t>(extents_[cut.run].bounds().max, 1, size);
  cut.between[cut.run] = ceil_div(extents_[cut.run], cut.length);
  return cut;
}

/// The runs as axes, with one cut in two. An interleaved stretch joins the kept run before it.
Value ReductionRuns::as_parts(const Value& x, const Cut& cut, const Scalar& fill) const {
  Value runs = ir::reshape(ir::permute(x, order_), extents_);
  if (is_interleaved_) runs = ops::merge_axes(runs, runs->rank() - 2, runs->rank());
  return cut_axis(runs, cut.run, cut.between[cut.run], cut.length, fill);
}

Value ReductionRuns::second_pass(const Value& results) const {
  const Value totals = ir::reduce(reduction_->attributes().combiner, results, reduced_runs_);
  return ir::permute(ir::reshape(totals, pick(reduction_->shape(), order_)),
                     inverse_permutation(order_));
}

/// The sum of squares about a `centre` that is itself a reduction of `x`. About each part's own
/// mean, the sum needs no second read of `x`, and Chan's formula moves it to any centre.
Value ReductionRuns::variance_in_parts(const Value& x, const Value& centre, const Cut& cut) const {
  const Value parts = as_parts(x, cut, 0.0F);
  const auto along = [&](int axis) {
    return ops::along_axis(ir::iota({parts->dim(axis)}, 0, DType::I32), axis, parts->rank());
  };
  const auto number = [](const Dim& size) { return ir::full({}, size, DType::I32); };
  const bool is_padded = !extents_[cut.run].divisible_by(cut.length);
  Value length = number(cut.length);
  if (is_padded) {
    length =
        ops::minimum(length, ops::sub(number(extents_[cut.run]), ops::mul(along(cut.run), length)));
  }
  const Value sums = ir::reduce(Op::Add, parts, cut.axes);
  const Value count =
      ops::mul(length, number(product(pick(parts->shape(), cut.axes)) / cut.length));
  const Value sizes = ops::broadcast_to(ir::cast(count, DType::F32), sums->shape());
  Value deviations = ops::sub(parts, ops::div(sums, sizes));
  if (is_padded) deviations = ops::where(ops::less(along(cut.run + 1), length), deviations, 0);
  const Value squares = ir::reduce(Op::Add, ops::mul(deviations, deviations), cut.axes);

  Dims kept = extents_;
  for (const int run : reduced_runs_) kept[run] = 1;
  // From the sums as the mean's own second pass reads them, so that the two are one kernel.
  const Value weights = ir::reshape(sizes, cut.between);
  const Value shift = ops::sub(ops::div(ir::reshape(sums, cut.between), weights),
                               ir::reshape(ir::permute(centre, order_), kept));
  return second_pass(
      ops::add(ir::reshape(squares, cut.between), ops::mul(ops::mul(shift, weights), shift)));
}

Value ReductionRuns::in_parts(int64_t size) const {
  const Cut cut = cut_for(size);
  const Op combiner = reduction_->attributes().combiner;
  const Value& terms = reduction_->input();
  if (combiner == Op::Add && terms->dtype() == DType::F32 && terms->op() == Op::Mul &&
      terms->input(0) == terms->input(1) && terms->input()->op() == Op::Sub) {
    const Value centre = ir::unbroadcast(terms->input()->input(1));
    if (centre->shape() == reduction_->shape()) {
      return variance_in_parts(terms->input()->input(0), centre, cut);
    }
  }
  return ops::in_float32(terms, [&](const Value& wide) {
    const Value parts = as_parts(wide, cut, ir::identity_of(combiner, wide->dtype()));
    return second_pass(ir::reshape(ir::reduce(combiner, parts, cut.axes), cut.between));
  });
}

}  // namespace weft::selection
