// An in-place update, as of a KV cache: a thread for each vector of the patch, and none for the
// rest of the buffer.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"

namespace weft::codegen {

std::string emit_update(const Context& context) {
  Builder& builder = context.builder;
  const ir::Value& node = context.anchor();
  const Dims& domain = context.item.domain;
  const int axis = node->axis();
  const bool vectors = axis + 1 < node->rank() && domain.back().divisible_by(kLanes);
  const Dim block = launch_over(builder, domain, vectors ? kLanes : 1);
  Dims at = unflatten(vectors ? quad_lanes(block) : block, domain);
  const Element value = context.reader.read(node->input(1), at);

  Dims sequence(at.size());
  if (node->input(2)->dim(0) != 1) sequence[0] = at[0];
  const Expr start = context.reader.read(node->input(2), sequence).value;
  const Expr place = bitcast(start, Base::U32) + builder.value_of(at[axis]);
  builder.return_if(place >= builder.value_of(node->dim(axis)));
  at[axis] = builder.bind(place, node->dim(axis));
  context.writer.write_at(at, convert(value, node->dtype()));
  return "update";
}

}  // namespace weft::codegen
