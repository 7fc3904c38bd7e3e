// The product, a block of results for each thread. Lowering has made the inner axis and the columns
// multiples of four.
#include "codegen/fragment/texel.h"
#include "codegen/matmul_choice.h"
#include "codegen/tile.h"

namespace weft::codegen::fragment {
namespace {

using kernel::kLanes;

/// The longest run of the inner axis over which only one coordinate of the operand's source moves:
/// in a convolution, the channels of one tap. Looping over runs keeps divisions and edge checks out
/// of the innermost loop.
Dim run_length(const ir::Node& left) {
  const Dim& depth = left.dim(-1);
  if (left.op() != ir::Op::Reshape || left.input()->rank() == 0) return depth;
  const Dim& run = left.input()->dim(-1);
  return run.divisible_by(kLanes) && depth % run == 0 ? run : depth;
}

}  // namespace

std::string emit_matmul(const Context& context, const Texel& texel) {
  kernel::Builder& builder = context.builder;
  const ir::Value& product = context.item.anchors.front();
  const Dims origin = texel.block_origin();
  const Dims batch = unflatten(origin[0], std::span(product->shape()).first(product->rank() - 2));
  const int width = texel.packing().blocks.value().width;
  // What is computed beyond the last row is never read, so any row will do there.
  const auto row = [&](const Dim& i) {
    return kernel::has_lanes(i) ? origin[1] + i : builder.clamp(origin[1] + i, product->dim(-2));
  };

  const auto fragment = [&](size_t side, int quad, const Dim& first) {
    const ir::Value& operand = product->input(side);
    const bool along_depth = is_read_along_depth(context.layouts.strides(*operand), side);
    const auto load = [&, side, quad, first, along_depth](int i) {
      const Dim across = along_depth ? Dim(i) : kernel::lane();
      const Dim depth = first + (along_depth ? kernel::lane() : Dim(i));
      const Dims at = side == 0 ? with_matrix(batch, row(across), depth)
                                : with_matrix(batch, depth, origin[2] + quad * kLanes + across);
      return splat(context.reader.read_or(product->input(side), at, 0.0F).value, kLanes);
    };
    return Fragment(load, along_depth);
  };
  const Accumulators sums(builder, 1, width / kLanes);
  const Dim run = run_length(*product->input());
  builder.loop(product->input()->dim(-1) / run, [&](const Dim& outer) {
    builder.loop(run / kLanes, [&](const Dim& inner) {
      const Dim first = outer * run + inner * kLanes;
      sums.multiply_add([&](int quad, int /*depth_quad*/) { return fragment(0, quad, first); },
                        [&](int quad, int /*depth_quad*/) { return fragment(1, quad, first); }, 1);
    });
  });

  for (int i = 0; i < sums.rows(); ++i) {
    for (int j = 0; j < sums.columns(); ++j) {
      context.reader.define(product, {product->dtype(), sums.get(i, j)});
      context.writer.write_in_texel(with_matrix(batch, row(i), origin[2] + kernel::quad_lanes(j)),
                                    i * width + kernel::quad_lanes(j));
    }
  }
  return is_split(*product) ? "matmul_split_k" : "matmul_packed";
}

}  // namespace weft::codegen::fragment
