// The templates in which each element takes a loop of its own, or none. Lowering has cut long
// reductions and scans into passes.
#include "compiler/codegen/fragment/texel.h"
#include "compiler/codegen/reduce/fold_step.h"
#include "compiler/codegen/reduce/geometry.h"
#include "compiler/schedule/texels.h"
#include "graph/ir/primitives.h"

namespace weft::codegen::fragment {
namespace {

using kernel::Element;
using kernel::Expr;

/// Folds the anchor's input at `count` points, with lanes if `vectors`. `point` gives each of them,
/// and may leave some out by narrowing `inside`.
Element fold(const Context& context, const Dim& count, bool vectors,
             const std::function<Dims(const Dim& step, Expr& inside)>& point) {
  kernel::Builder& builder = context.builder;
  const auto total =
      kernel::ElementMemory::variable(FoldStep::start(context), vectors ? kLanes : 1);
  const int unroll = choose_unroll(context.item, count.bounds().max, kShortRow);
  for_each_step(builder, count, unroll, [&](const Dim& step) {
    Expr inside = builder.within(step, count);
    const Dims at = point(builder.clamp(step, count), inside);
    total.assign(FoldStep::read(context, at).only_if(inside).after(total.load()));
  });
  return total.load();
}

Element reduce_row(const Context& context, const Dims& row) {
  const ir::Node& anchor = *context.item.anchors.front();
  const Dims& frame = context.item.frame;
  std::vector<int> axes = context.layouts.axis_order(*anchor.input());
  const bool columns_innermost = !axes.empty() && anchor.dim(axes.back()) == 1;
  std::erase_if(axes, [&](int axis) { return anchor.dim(axis) == frame[axis]; });
  const Dims extents = pick(frame, axes);
  const bool row_lanes = std::ranges::any_of(row, kernel::has_lanes);
  const bool column_lanes = !row_lanes && !context.item.computes_doubles() && columns_innermost &&
                            !extents.empty() && extents.back().divisible_by(kLanes);

  const auto point = [&](const Dim& step, Expr& /*inside*/) {
    const Dims column = unflatten(column_lanes ? kernel::quad_lanes(step) : step, extents);
    Dims at = row;
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = column[i];
    return at;
  };
  const Element total = fold(context, product(extents) / (column_lanes ? kLanes : 1),
                             row_lanes || column_lanes, point);
  if (!column_lanes) return total;
  const ir::Op combiner = anchor.attributes().combiner;
  return compute(combiner, compute(combiner, total[0], total[1]),
                 compute(combiner, total[2], total[3]));
}

}  // namespace

std::string emit_map(const Context& /*context*/, const Texel& texel) {
  texel.fill(true, [](const Dims& /*at*/) {});
  return "map";
}

std::string emit_reduce(const Context& context, const Texel& texel) {
  const ir::Value& anchor = context.item.anchors.front();
  texel.fill(schedule::has_vector_rows(*anchor, context.layouts),
             [&](const Dims& row) { context.reader.define(anchor, reduce_row(context, row)); });
  return reduce_program_name(context.item);
}

std::string emit_scan(const Context& context, const Texel& texel) {
  kernel::Builder& builder = context.builder;
  const ir::Value& anchor = context.item.anchors.front();
  const int axis = anchor->axis();
  texel.fill(false, [&](const Dims& at) {
    const auto point = [&](const Dim& step, Expr& inside) {
      inside = inside & (builder.value_of(step) <= builder.value_of(at[axis]));
      Dims earlier = at;
      earlier[axis] = step;
      return earlier;
    };
    context.reader.define(anchor, fold(context, anchor->dim(axis), false, point));
  });
  return "scan";
}

}  // namespace weft::codegen::fragment
