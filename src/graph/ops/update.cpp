#include "graph/ops/update.h"

#include "base/error.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/scatter.h"

namespace weft::ops {

Value update(const Value& base, const Value& patch, const Value& start, int axis, UpdateMode mode) {
  const Dim starts = start->element_count();
  bool fits = base->rank() == patch->rank() && base->dtype() == patch->dtype() &&
              (starts == 1 || (axis > 0 && decide_equal(starts, base->dim(0))));
  for (int i = 0; fits && i < base->rank(); ++i) {
    fits = i == axis || decide_equal(base->dim(i), patch->dim(i));
  }
  if (!fits) {
    fail(ErrorKind::InvalidArgument, "cannot write {} into axis {} of {} at {}", ir::type_of(patch),
         axis, ir::type_of(base), ir::type_of(start));
  }
  ensure(start->dtype() == DType::I32, "an update's start is not int32");
  return ir::Node::make(Op::Update, base->dtype(), base->shape(),
                        {base, patch, along_axis(start, 0, base->rank())},
                        {.axes = {axis}, .property = ir::Property::of(mode)});
}

Value write_rows(const Value& base, const Value& rows, const Value& patch, UpdateMode mode) {
  if (mode == UpdateMode::InPlace) {
    // Row i of a patch lands i rows after its start.
    const Value starts = sub(rows, ir::iota(rows->shape(), 0, DType::I32));
    return ir::Node::make(Op::Update, base->dtype(), base->shape(),
                          {base, patch, along_axis(starts, 0, base->rank())},
                          {.axes = {0}, .property = ir::Property::of(mode)});
  }
  const auto as_batch = [](const Value& x) { return unsqueeze(merge_axes(x, 1, x->rank()), 0); };
  return ir::reshape(scatter_rows(as_batch(base), unsqueeze(rows, 0), as_batch(patch), kReplace),
                     base->shape());
}

Value decompose_update(const ir::Node& node) {
  const Value& base = node.input(0);
  const Dim& sequences = node.input(2)->dim(0);
  const Dim& length = node.dim(node.axis());
  const Value count = ir::full({}, node.input(1)->dim(node.axis()), DType::I32);
  const Dims grid{sequences, length};
  const Value offset =
      sub(ir::iota(grid, 1, DType::I32), ir::reshape(node.input(2), {sequences, 1}));

  // Whole rows are gathered, so that the axes within them stay vectors.
  const int shift = sequences == 1 ? 1 : 0;
  const Value patch =
      move_axis(shift == 1 ? unsqueeze(node.input(1), 0) : node.input(1), node.axis() + shift, 1);
  Value moved = base;
  if (patch->element_count() != 0) {
    const Value row =
        add(mul(ir::iota(grid, 0, DType::I32), count), minimum(maximum(offset, 0), sub(count, 1)));
    const Value gathered = ir::gather_unchecked(merge_axes(patch, 0, 2), row);
    moved = ir::reshape(move_axis(gathered, 1, node.axis() + shift), node.shape());
  }

  Dims aligned = node.input(2)->shape();
  aligned[node.axis()] = length;
  const Value place = ir::reshape(offset, aligned);
  const Value rest =
      node.property<UpdateMode>() == UpdateMode::ClearRest ? ir::full_like(base, 0) : base;
  return where(less(place, 0), base, where(less(place, count), moved, rest));
}

}  // namespace weft::ops
