#include "graph/ops/attention.h"

#include "base/error.h"

namespace weft::ops {

Attention Attention::of(const ir::Node& node) {
  const Values& in = node.inputs();
  const ir::Attributes& attributes = node.attributes();
  return {in[0],
          in[1],
          in[2],
          in[3],
          in[4],
          in[5],
          attributes.scalar.as_double(),
          attributes.index != 0};
}

Value attention(const Attention& parts) {
  const Value& q = parts.queries;
  const Value& k = parts.keys;
  const Value& v = parts.values;
  const DType dtype = q->dtype();
  if (q->rank() < 2 || k->rank() < 2 || v->rank() < 2 || k->dtype() != dtype ||
      v->dtype() != dtype || !decide_equal(q->dim(-1), k->dim(-1)) ||
      !decide_equal(k->dim(-2), v->dim(-2))) {
    fail(ErrorKind::InvalidArgument, "attention: queries {}, keys {} and values {} do not fit",
         ir::type_of(q), ir::type_of(k), ir::type_of(v));
  }
  ir::check_domain(Op::Attention, q);

  Dims batch;
  for (const Value& x : {q, k, v}) {
    batch = broadcast_shapes("attention", batch, Dims(x->shape().begin(), x->shape().end() - 2));
  }
  const auto matrix = [&](const Value& x) {
    return broadcast_to(x, with_matrix(batch, x->dim(-2), x->dim(-1)));
  };
  const auto mask = [&](const Value& x, const Scalar& absent) {
    if (x && x->dtype() != absent.dtype()) {
      fail(ErrorKind::InvalidArgument, "attention: expected a {} mask, but got {}",
           name_of(absent.dtype()), ir::type_of(x));
    }
    return broadcast_to(x ? x : ir::full({}, absent), with_matrix(batch, q->dim(-2), k->dim(-2)));
  };
  return ir::Node::make(Op::Attention, dtype, with_matrix(batch, q->dim(-2), v->dim(-1)),
                        {matrix(q), matrix(k), matrix(v), mask(parts.bias, Scalar(0).to(dtype)),
                         mask(parts.keep, true), mask(parts.fill, Scalar::lowest(dtype))},
                        {.scalar = parts.scale, .index = parts.zero_undefined_rows ? 1 : 0});
}

Value causal_mask(const Dim& queries, const Dim& keys, const Dim& offset) {
  const Dims shape{queries, keys};
  return less_equal(ir::iota(shape, 1, DType::I64),
                    add(ir::iota(shape, 0, DType::I64), ir::full(shape, offset, DType::I64)));
}

}  // namespace weft::ops
