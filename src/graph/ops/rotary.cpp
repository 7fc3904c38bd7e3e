#include "graph/ops/rotary.h"

#include "base/error.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {

Value rotary(const Value& x, const Dim& pairs, const Value& cosines, const Value& sines,
             RotaryLayout layout) {
  if (x->rank() == 0 || decide_less(x->dim(-1), pairs * 2) || cosines->dtype() != x->dtype() ||
      sines->dtype() != x->dtype()) {
    fail(ErrorKind::InvalidArgument, "cannot rotate {} features of {} by {}",
         (pairs * 2).to_string(), ir::type_of(x), ir::type_of(cosines));
  }
  ir::check_domain(Op::Rotary, x);
  Dims angles = x->shape();
  angles.back() = pairs;
  return ir::Node::make(Op::Rotary, x->dtype(), x->shape(),
                        {x, broadcast_to(cosines, angles), broadcast_to(sines, angles)},
                        {.property = ir::Property::of(layout)});
}

Value decompose_rotary(const ir::Node& node) {
  const Value& x = node.input(0);
  const Value& cosine = node.input(1);
  const Value& sine = node.input(2);
  const Dim& pairs = cosine->dim(-1);
  const int last = node.rank() - 1;
  const bool interleaved = node.property<RotaryLayout>() == RotaryLayout::Interleaved;
  // Each feature meets its partner through a view. A concat of two halves would make kernels
  // branch.
  const int pair_axis = interleaved ? last + 1 : last;
  const Value own = split_axis(narrow(x, last, 0, pairs * 2), last,
                               interleaved ? Dims{pairs, 2} : Dims{2, pairs});
  const Value crossed = mul(unsqueeze(sine, pair_axis), flip(own, pair_axis));
  const Value is_real = equal(ir::iota(own->shape(), pair_axis, DType::I32), 0);
  const Value rotated =
      add(mul(unsqueeze(cosine, pair_axis), own), where(is_real, unary(Op::Neg, crossed), crossed));
  Values pieces{merge_axes(rotated, last, last + 2)};
  if (pairs * 2 != x->dim(last))
    pieces.push_back(narrow(x, last, pairs * 2, x->dim(last) - pairs * 2));
  return ir::concat(std::move(pieces), last);
}

}  // namespace weft::ops
