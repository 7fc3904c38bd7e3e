// The product, a block of results for each thread. Lowering has made the inner axis and the columns
// multiples of four.
#include "compiler/codegen/fragment/texel.h"
#include "compiler/codegen/matmul/register_block.h"

namespace weft::codegen::fragment {

std::string emit_matmul(const Context& context, const Texel& texel) {
  const ir::Value& product = context.item.anchors.front();
  const Dims origin = texel.block_origin();
  const Dims batch = unflatten(origin[0], std::span(product->shape()).first(product->rank() - 2));
  const int width = texel.packing().blocks.value().width;
  const Accumulators sums =
      multiply_block(context, {batch, origin[1], origin[2], 1, width / kLanes});

  for (int i = 0; i < sums.rows(); ++i) {
    const Dim row = context.builder.clamp(origin[1] + i, product->dim(-2));
    for (int j = 0; j < sums.columns(); ++j) {
      context.reader.define(product, {product->dtype(), sums.get(i, j)});
      context.writer.write_in_texel(with_matrix(batch, row, origin[2] + kernel::quad_lanes(j)),
                                    i * width + kernel::quad_lanes(j));
    }
  }
  return selection::kernel_of<selection::MatmulKernel>(*product).is_split_k ? "matmul_split_k"
                                                                            : "matmul_packed";
}

}  // namespace weft::codegen::fragment
