#include "graph/ir/view_index.h"

#include "base/error.h"

namespace weft::ir {

Dims input_coordinates(const Node& view, const Dims& at, size_t piece) {
  const Node& input = *view.input(piece);
  const Attributes& with = view.attributes();
  if (view.op() == Op::Reshape) return reshape_coordinates(at, view.shape(), input.shape());
  if (view.op() == Op::Permute) return pick(at, inverse_permutation(with.axes));

  Dims result(at.begin(), at.begin() + input.rank());
  for (int axis = 0; axis < input.rank(); ++axis) {
    Dim& coordinate = result[axis];
    if (view.op() == Op::Expand && input.dim(axis) == 1) coordinate = 0;
    if (view.op() == Op::Slice) coordinate = with.offsets[axis] + coordinate * with.steps[axis];
    if (view.op() == Op::Pad) coordinate = coordinate - with.offsets[axis];
  }
  for (size_t earlier = 0; earlier < piece; ++earlier) {
    result[view.axis()] = result[view.axis()] - view.input(earlier)->dim(view.axis());
  }
  for (size_t i = 0; view.op() == Op::Window && i < with.axes.size(); ++i) {
    Dim& coordinate = result[with.axes[i]];
    coordinate = coordinate * with.steps[i] + at[input.rank() + i] * with.dilations[i];
  }
  return result;
}

Dims output_coordinates(const Node& view, const Dims& at) {
  if (view.op() == Op::Permute) return pick(at, view.attributes().axes);
  ensure(view.op() == Op::Reshape, "the view is not one to one");
  return reshape_coordinates(at, view.input()->shape(), view.shape());
}

}  // namespace weft::ir
