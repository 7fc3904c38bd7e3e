#include "onnx/ops/heads.h"

#include <cmath>

#include "graph/ops/rotary.h"

namespace weft::onnx {

Value iota_along(const Dim& count, int axis, int rank) {
  return along_axis(ir::iota({count}, 0, DType::I32), axis, rank);
}

Value split_heads(const Value& x, const Dim& heads) {
  check_rank(x, 3, 3);
  if (decide_less(heads, 1) || !decide_equal(x->dim(2) % heads, 0)) {
    fail(ErrorKind::InvalidArgument, "cannot split {} into {} heads", ir::type_of(x),
         heads.to_string());
  }
  return ops::swap_axes(split_axis(x, 2, {heads, x->dim(2) / heads}), kHeads, kSequence);
}

Value join_heads(Call& call, const Value& y) {
  return call[0]->rank() == 4 ? y : merge_axes(ops::swap_axes(y, kHeads, kSequence), 2, 4);
}

Value with_past(const Value& past, const Value& x) {
  if (!past) return x;
  const Value whole = ir::concat({past, x}, kSequence);
  return past->dim(kSequence) == 0 ? x : whole;
}

double default_scale(const Value& queries) { return 1 / std::sqrt(decide_value(queries->dim(-1))); }

double scale_attribute(Call& call, const Value& queries) {
  const double scale = call.real("scale", 0);
  return scale != 0 ? scale : default_scale(queries);
}

Value rotate(const Value& x, const Dim& rotated, const Value& cosines, const Value& sines,
             bool interleaved) {
  const Dim half = rotated / 2;
  if (!decide_equal(half * 2, rotated) || decide_less(x->dim(-1), rotated)) {
    fail(ErrorKind::InvalidArgument, "cannot rotate {} features of {}", rotated.to_string(),
         ir::type_of(x));
  }
  const auto for_each_head = [&](const Value& rows) {
    check_rank(rows, 3, 3);
    return ops::unsqueeze(rows, kHeads);
  };
  return ops::rotary(x, half, for_each_head(cosines), for_each_head(sines),
                     interleaved ? ops::RotaryLayout::Interleaved : ops::RotaryLayout::Halves);
}

Value rotate_at(const Value& x, const Value& positions, const Value& cosines, const Value& sines,
                bool interleaved) {
  check_rank(cosines, 2, 2);
  return rotate(x, cosines->dim(1) * 2, ir::gather(cosines, positions, 0),
                ir::gather(sines, positions, 0), interleaved);
}

Value positions_from(const Value& first, const Dim& count) {
  return add(ir::reshape(first, {}), ir::iota({1, count}, 1, first->dtype()));
}

}  // namespace weft::onnx
