#include "onnx/ops/heads.h"

#include <cmath>

namespace weft::onnx {

Value counting(const Dim& count, int axis, int rank) {
  return along_axis(ir::iota({count}, 0, DType::I32), axis, rank);
}

int64_t head_count(Call& call, std::string_view attribute) {
  const int64_t heads = call.integer(attribute);
  if (heads < 1) fail(ErrorKind::InvalidArgument, "{} {} is not positive", attribute, heads);
  return heads;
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

Value for_each_query_head(const Value& x, const Value& queries) {
  if (decide_equal(x->dim(kHeads), 0) || !decide_equal(queries->dim(kHeads) % x->dim(kHeads), 0)) {
    fail(ErrorKind::InvalidArgument, "the heads of {} do not divide those of {}", ir::type_of(x),
         ir::type_of(queries));
  }
  return repeat_each(x, kHeads, queries->dim(kHeads) / x->dim(kHeads));
}

double usual_scale(const Value& queries) { return 1 / std::sqrt(decide_value(queries->dim(-1))); }

double stated_scale(Call& call, const Value& queries) {
  const double scale = call.real("scale", 0);
  return scale != 0 ? scale : usual_scale(queries);
}

Scores scores_of(const ops::Attention& parts, double cap) {
  const Value scaled =
      mul(ops::matmul(widened(parts.queries), ops::swap_axes(widened(parts.keys), -1, -2)),
          parts.scale);
  const Value capped = cap > 0 ? mul(unary(Op::Tanh, div(scaled, cap)), cap) : scaled;
  Value masked = parts.bias ? add(capped, widened(parts.bias)) : capped;
  if (parts.keep) masked = where(parts.keep, masked, Scalar::lowest(masked->dtype()));
  return {scaled, capped, masked, ops::softmax(masked, {-1})};
}

Value attend(const ops::Attention& parts, double cap) {
  if (cap <= 0) return ops::attention(parts);
  return ir::cast(ops::matmul(scores_of(parts, cap).weights, widened(parts.values)),
                  parts.values->dtype());
}

Value rotate(const Value& x, const Dim& rotated, const Value& cosines, const Value& sines,
             bool interleaved) {
  const Dim half = rotated / 2;
  if (!decide_equal(half * 2, rotated) || decide_less(x->dim(-1), rotated)) {
    fail(ErrorKind::InvalidArgument, "cannot rotate {} features of {}", rotated.to_string(),
         ir::type_of(x));
  }
  const Value real = ops::narrow(x, -1, 0, half, interleaved ? 2 : 1);
  const Value imaginary = ops::narrow(x, -1, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  const auto for_each_head = [&](const Value& rows) {
    check_rank(rows, 3, 3);
    return ops::broadcast_to(ops::unsqueeze(rows, kHeads), real->shape());
  };
  const Value cosine = for_each_head(cosines);
  const Value sine = for_each_head(sines);
  const int pair_axis = interleaved ? 4 : 3;
  const Value pairs =
      ir::concat({ops::unsqueeze(sub(mul(cosine, real), mul(sine, imaginary)), pair_axis),
                  ops::unsqueeze(add(mul(sine, real), mul(cosine, imaginary)), pair_axis)},
                 pair_axis);
  Values pieces{merge_axes(pairs, 3, 5)};
  if (rotated != x->dim(-1)) pieces.push_back(ops::narrow(x, -1, rotated, x->dim(-1) - rotated));
  return ir::concat(std::move(pieces), 3);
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
