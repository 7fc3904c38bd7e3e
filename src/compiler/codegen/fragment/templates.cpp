// The templates for fragment shaders. Each element of a reduction or scan takes a loop of its own,
// so selection has already split long ones into passes.
#include "compiler/codegen/fragment/texel.h"
#include "compiler/codegen/matmul/register_block.h"
#include "compiler/codegen/reduce/geometry.h"
#include "compiler/codegen/reduce/step.h"
#include "compiler/schedule/texels.h"
#include "graph/ir/primitives.h"

namespace weft::codegen::fragment {
namespace {

/// Reduces the anchor's input at `count` points, with lanes if `vectors`. `point` gives each of
/// them, and may leave some out by narrowing `inside`.
Element reduce(const Context& context, const Dim& count, bool vectors,
               const std::function<Dims(const Dim& step, Expr& inside)>& point) {
  Builder& builder = context.builder;
  const auto total = ElementMemory::variable(ReduceStep::start(context), vectors ? kLanes : 1);
  const int unroll = choose_unroll(context.item, count.bounds().max, kShortRow);
  for_each_step(builder, count, unroll, [&](const Dim& step) {
    Expr inside = builder.within(step, count);
    const Dims at = point(builder.clamp(step, count), inside);
    total.assign(ReduceStep::read(context, at).only_if(inside).after(total.load()));
  });
  return total.load();
}

Element reduce_row(const Context& context, const Dims& row) {
  const ir::Node& anchor = *context.anchor();
  const Dims& domain = context.item.domain;
  std::vector<int> axes = context.layouts.axis_order(*anchor.input());
  const bool columns_innermost = !axes.empty() && anchor.dim(axes.back()) == 1;
  std::erase_if(axes, [&](int axis) { return anchor.dim(axis) == domain[axis]; });
  const Dims extents = pick(domain, axes);
  const bool row_lanes = std::ranges::any_of(row, kernel::has_lanes);
  const bool column_lanes = !row_lanes && !context.item.computes_doubles() && columns_innermost &&
                            !extents.empty() && extents.back().divisible_by(kLanes);

  const auto point = [&](const Dim& step, Expr& /*inside*/) {
    return with_axes(row, axes, unflatten(column_lanes ? quad_lanes(step) : step, extents));
  };
  const Element total = reduce(context, product(extents) / (column_lanes ? kLanes : 1),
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
  const ir::Value& anchor = context.anchor();
  texel.fill(schedule::has_vector_rows(*anchor, context.layouts),
             [&](const Dims& row) { context.reader.define(anchor, reduce_row(context, row)); });
  return reduce_program_name(context.item);
}

std::string emit_scan(const Context& context, const Texel& texel) {
  Builder& builder = context.builder;
  const ir::Value& anchor = context.anchor();
  const int axis = anchor->axis();
  texel.fill(false, [&](const Dims& at) {
    const auto point = [&](const Dim& step, Expr& inside) {
      inside = inside & (builder.value_of(step) <= builder.value_of(at[axis]));
      Dims earlier = at;
      earlier[axis] = step;
      return earlier;
    };
    context.reader.define(anchor, reduce(context, anchor->dim(axis), false, point));
  });
  return "scan";
}

/// Each thread computes one block. Selection has padded the inner axis and the columns to
/// multiples of four.
std::string emit_matmul(const Context& context, const Texel& texel) {
  const ir::Value& product = context.anchor();
  const Dims origin = texel.block_origin();
  const Dims batch = unflatten(origin[0], std::span(product->shape()).first(product->rank() - 2));
  const int height = texel.packing().blocks.value().height;
  const int width = texel.packing().blocks.value().width;
  const Accumulators sums =
      multiply_block(context, {batch, origin[1], origin[2], 1, width / kLanes});

  for (int i = 0; i < height; ++i) {
    const Dim row = context.builder.clamp(origin[1] + i, product->dim(-2));
    for (int j = 0; j < sums.columns(); ++j) {
      context.reader.define(product, {product->dtype(), sums.get(i, j)});
      context.writer.write_in_texel(with_matrix(batch, row, origin[2] + quad_lanes(j)),
                                    i * width + quad_lanes(j));
    }
  }
  return selection::kernel_of<selection::MatmulKernel>(*product).is_split_k ? "matmul_split_k"
                                                                            : "matmul_packed";
}

}  // namespace weft::codegen::fragment
