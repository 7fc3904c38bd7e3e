#include "compiler/codegen/matmul/register_block.h"

#include "compiler/codegen/launch.h"

namespace weft::codegen {
namespace {

/// How many quads of an axis a block spans. Wider blocks take fewer loads for each product, but
/// longer to compile, and waste more where they overhang a short axis.
int count_quads(const Dim& extent) {
  constexpr int64_t kLongAxis = 32;
  return extent.divisible_by(int64_t{2} * kLanes) || extent.typical() >= kLongAxis ? 2 : 1;
}

}  // namespace

Dim run_length(const ir::Node& left) {
  const Dim& depth = left.dim(-1);
  if (left.op() != ir::Op::Reshape || left.input()->rank() == 0) return depth;
  const Dim& run = left.input()->dim(-1);
  return run.divisible_by(kLanes) && depth % run == 0 ? run : depth;
}

Accumulators multiply_block(const Context& context, const Block& block) {
  Builder& builder = context.builder;
  const ir::Node& product = *context.anchor();

  const auto fragment = [&](size_t side, int quad, const Dim& first) {
    const ir::Value& operand = product.input(side);
    const bool along_depth = is_read_along_depth(context.layouts.strides(*operand), side);
    const auto load = [&, side, quad, first, along_depth](int i) {
      const Dim depth = first + (along_depth ? kernel::lane() : Dim(i));
      Dim across = (side == kLeft ? block.row : block.column) + quad * kLanes +
                   (along_depth ? Dim(i) : kernel::lane());
      // What is computed beyond the edge is never read, so any row will do there, without a mask.
      if (along_depth) across = builder.clamp(across, product.dim(side == kLeft ? -2 : -1));
      const Dims at = side == kLeft ? with_matrix(block.batch, across, depth)
                                    : with_matrix(block.batch, depth, across);
      return splat(context.reader.read_or(product.input(side), at, 0.0F).value, kLanes);
    };
    return Fragment(load, along_depth);
  };
  Accumulators sums(builder, block.row_quads, block.column_quads);
  const Dim run = run_length(*product.input());
  builder.loop(product.input()->dim(-1) / run, [&](const Dim& outer) {
    builder.loop(run / kLanes, [&](const Dim& inner) {
      const Dim first = outer * run + inner * kLanes;
      sums.multiply_add([&](int quad, int /*depth_quad*/) { return fragment(kLeft, quad, first); },
                        [&](int quad, int /*depth_quad*/) { return fragment(kRight, quad, first); },
                        1);
    });
  });
  return sums;
}

std::string emit_unshared_matmul(const Context& context) {
  const ir::Node& product = *context.anchor();
  const int row_quads = count_quads(product.dim(-2));
  const int column_quads = count_quads(product.dim(-1));
  const Dims grid = with_matrix({product.shape().begin(), product.shape().end() - 2},
                                ceil_div(product.dim(-2), row_quads * kLanes),
                                ceil_div(product.dim(-1), column_quads * kLanes));
  const Dims place = unflatten(launch_over(context.builder, grid, 1), grid);
  const Block block{{place.begin(), place.end() - 2},
                    place[place.size() - 2] * (row_quads * kLanes),
                    place.back() * (column_quads * kLanes),
                    row_quads,
                    column_quads};

  const Accumulators sums = multiply_block(context, block);
  for (int i = 0; i < sums.rows(); ++i) {
    for (int j = 0; j < sums.columns(); ++j) {
      context.writer.prepare_result(
          with_matrix(block.batch, block.row + i, block.column + quad_lanes(j)),
          {product.dtype(), sums.get(i, j)});
    }
    context.writer.flush();
  }
  return "matmul_unshared";
}

}  // namespace weft::codegen
