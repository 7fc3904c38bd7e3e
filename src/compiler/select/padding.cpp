#include "compiler/select/padding.h"

#include <algorithm>

#include "compiler/kernel/kernel.h"
#include "graph/ops/ops.h"

namespace weft::codegen {

using ir::Op;
using ir::Value;
using kernel::kLanes;

Value pad_to_quads(const Value& x, int axis) {
  return ops::pad_to(x, axis, ceil_div(x->dim(axis), kLanes) * kLanes, Scalar(0).to(x->dtype()));
}

Value pack_image(const Value& conv) {
  const Value& image = conv->input(0);
  const Value& source = image->op() == Op::Pad ? image->input() : image;
  const bool is_packed = image->dim(1).divisible_by(kLanes) && source->op() != Op::Input;
  if (is_packed || conv->attributes().index != 1 || !is_float(conv->dtype())) return nullptr;
  std::vector<int> channels_last = axis_range(0, image->rank());
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  const Value packed = ir::materialise(ir::permute(pad_to_quads(image, 1), channels_last));
  return ir::with_inputs(conv, {ir::permute(packed, inverse_permutation(channels_last)),
                                pad_to_quads(conv->input(1), 1)});
}

}  // namespace weft::codegen
