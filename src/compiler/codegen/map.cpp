// Elementwise work and views: a thread for each vector of the output, in the order of its memory.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"

namespace weft::codegen {

std::string emit_map(const Context& context) {
  const std::vector<int> order = context.layouts.axis_order(*context.item.outputs.back().value);
  const Dims extents = pick(context.item.domain, order);
  const bool vectors = product(extents).divisible_by(kLanes) && !context.item.computes_doubles();
  const Dim block = launch_over(context.builder, extents, vectors ? kLanes : 1);
  const Dims at = unflatten(vectors ? quad_lanes(block) : block, extents);
  context.writer.prepare(pick(at, inverse_permutation(order)), context.builder.boolean(true));
  context.writer.flush();
  return "map";
}

}  // namespace weft::codegen
