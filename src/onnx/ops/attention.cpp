#include "ops/attention.h"

#include <cmath>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

// The layout in between is [batch, heads, sequence, features].
constexpr int kHeads = 1;
constexpr int kSequence = 2;

/// Takes the heads out of the last axis of a 3D input. `count` names the attribute that has them.
Value split_heads(Call& call, const Value& x, std::string_view count) {
  check_rank(x, 3, 4);
  call.ignore({count});
  if (x->rank() == 4) return x;
  const int64_t heads = call.integer(count);
  if (heads < 1) fail(ErrorKind::InvalidArgument, "{} {} is not positive", count, heads);
  return ops::swap_axes(split_axis(x, 2, {heads, x->dim(2) / heads}), kHeads, kSequence);
}

/// Gives `y` the layout of the node's first input.
Value join_heads(Call& call, const Value& y) {
  return call[0]->rank() == 4 ? y : merge_axes(ops::swap_axes(y, kHeads, kSequence), 2, 4);
}

Value with_past(Call& call, int past, const Value& x) {
  if (!call.has(past)) return x;
  const Value whole = ir::concat({call[past], x}, kSequence);
  return call[past]->dim(kSequence) == 0 ? x : whole;
}

/// Repeats each head of keys or values for the group of query heads that shares it.
Value for_each_query_head(const Value& x, const Value& queries) {
  if (decide_equal(x->dim(kHeads), 0) || !decide_equal(queries->dim(kHeads) % x->dim(kHeads), 0)) {
    fail(ErrorKind::InvalidArgument, "the heads of {} do not divide those of {}", ir::type_of(x),
         ir::type_of(queries));
  }
  return repeat_each(x, kHeads, queries->dim(kHeads) / x->dim(kHeads));
}

/// A mask may stop short of the last keys, which it then hides.
Value covering(const Value& mask, const Dim& keys, const Scalar& hidden) {
  check_rank(mask, 1, 4);
  if (decide_equal(mask->dim(-1), keys)) return mask;
  if (decide_less(keys, mask->dim(-1))) {
    fail(ErrorKind::InvalidArgument, "the mask {} is longer than the {} keys", ir::type_of(mask),
         keys.to_string());
  }
  return ops::pad_to(mask, -1, keys, hidden);
}

void add_masks(Call& call, ops::Attention& parts) {
  const Dim& length = parts.keys->dim(kSequence);
  const auto keep_only = [&](const Value& mask) {
    parts.keep = parts.keep ? both(parts.keep, mask) : mask;
  };
  if (call.has(3)) {
    const DType dtype = parts.queries->dtype();
    if (call[3]->dtype() == DType::Bool) {
      keep_only(covering(call[3], length, false));
    } else {
      parts.bias = covering(ir::cast(call[3], dtype), length, Scalar::lowest(dtype));
    }
  }
  if (call.flag("is_causal")) {
    const Dim past = call.has(4) ? call[4]->dim(kSequence) : 0;
    keep_only(ops::causal_mask(parts.queries->dim(kSequence), length, past));
  }
  if (call.has(6)) {
    keep_only(ops::less(ir::iota({length}, 0, DType::I64), along_axis(call[6], 0, 4)));
  }
}

/// The scores when scaled, then capped, then masked, and then as probabilities.
Values score_stages(const ops::Attention& parts, double cap) {
  const Value scaled =
      mul(ops::matmul(parts.queries, ops::swap_axes(parts.keys, -1, -2)), parts.scale);
  const Value capped = cap > 0 ? mul(unary(Op::Tanh, div(scaled, cap)), cap) : scaled;
  Value masked = parts.bias ? add(capped, parts.bias) : capped;
  if (parts.keep) masked = where(parts.keep, masked, Scalar::lowest(masked->dtype()));
  return {scaled, capped, masked, ops::softmax(masked, {-1})};
}

Values attention(Call& call) {
  if (!is_float(call.dtype("softmax_precision", DType::F32))) {
    fail(ErrorKind::InvalidArgument, "softmax_precision is not a float type");
  }
  const Value queries = split_heads(call, call[0], "q_num_heads");
  const Value keys = with_past(call, 4, split_heads(call, call[1], "kv_num_heads"));
  const Value values = with_past(call, 5, split_heads(call, call[2], "kv_num_heads"));
  ops::Attention parts{queries, for_each_query_head(keys, queries),
                       ir::cast(for_each_query_head(values, queries), queries->dtype())};
  parts.scale =
      call.has("scale") ? call.real("scale") : 1 / std::sqrt(decide_value(queries->dim(-1)));
  add_masks(call, parts);

  const double cap = call.real("softcap", 0);
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  const Values stages = score_stages(parts, cap);
  if (stage < 0 || stage >= std::ssize(stages)) {
    fail(ErrorKind::Unsupported, "qk_matmul_output_mode {} is not supported", stage);
  }
  const Value y = cap > 0 ? ops::matmul(stages.back(), parts.values) : ops::attention(parts);
  return {join_heads(call, y), keys, values, stages[stage]};
}

Value rotary_embedding(Call& call) {
  const Value x = split_heads(call, call[0], "num_heads");
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Dim rotated = stated == 0 ? x->dim(-1) : stated;
  const Dim half = rotated / 2;
  if (!decide_equal(half * 2, rotated) || decide_less(x->dim(-1), rotated)) {
    fail(ErrorKind::InvalidArgument, "cannot rotate {} features of {}", rotated.to_string(),
         ir::type_of(x));
  }
  const bool interleaved = call.flag("interleaved");
  const Value real = ops::narrow(x, -1, 0, half, interleaved ? 2 : 1);
  const Value imaginary = ops::narrow(x, -1, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  const auto cache = [&](int input) {
    const Value rows = call.has(3) ? ir::gather(call[input], call[3], 0) : call[input];
    check_rank(rows, 3, 3);
    return ops::broadcast_to(ops::unsqueeze(rows, kHeads), real->shape());
  };
  const Value cosine = cache(1);
  const Value sine = cache(2);
  const int pair_axis = interleaved ? 4 : 3;
  const Value pairs =
      ir::concat({ops::unsqueeze(sub(mul(cosine, real), mul(sine, imaginary)), pair_axis),
                  ops::unsqueeze(add(mul(sine, real), mul(cosine, imaginary)), pair_axis)},
                 pair_axis);
  Values pieces{merge_axes(pairs, 3, 5)};
  if (rotated != x->dim(-1)) pieces.push_back(ops::narrow(x, -1, rotated, x->dim(-1) - rotated));
  return join_heads(call, ir::concat(std::move(pieces), 3));
}

}  // namespace

OpTable attention_ops() {
  return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace weft::onnx
