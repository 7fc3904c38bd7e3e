#include "onnx/ops/heads.h"

namespace weft::onnx {
namespace {

/// Takes the heads out of the last axis of a 3D input. `count` names the attribute that has them.
Value split_input(Call& call, int input, std::string_view count) {
  call.ignore({count});
  return call[input]->rank() == 4 ? call[input] : split_heads(call[input], head_count(call, count));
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

Values attention(Call& call) {
  if (!is_float(call.dtype("softmax_precision", DType::F32))) {
    fail(ErrorKind::InvalidArgument, "softmax_precision is not a float type");
  }
  const Value queries = split_input(call, 0, "q_num_heads");
  const Value keys = with_past(call.optional(4), split_input(call, 1, "kv_num_heads"));
  const Value values = with_past(call.optional(5), split_input(call, 2, "kv_num_heads"));
  ops::Attention parts{queries, for_each_query_head(keys, queries),
                       ir::cast(for_each_query_head(values, queries), queries->dtype())};
  parts.scale = call.has("scale") ? call.real("scale") : usual_scale(queries);
  add_masks(call, parts);

  const double cap = call.real("softcap", 0);
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  const Values stages = score_stages(parts, cap);
  if (stage < 0 || stage >= std::ssize(stages)) {
    fail(ErrorKind::Unsupported, "qk_matmul_output_mode {} is not supported", stage);
  }
  return {join_heads(call, attend(parts, cap)), keys, values, stages[stage]};
}

Value rotary_embedding(Call& call) {
  const Value x = split_input(call, 0, "num_heads");
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Dim rotated = stated == 0 ? x->dim(-1) : stated;
  const auto cache = [&](int input) {
    return call.has(3) ? ir::gather(call[input], call[3], 0) : call[input];
  };
  return join_heads(call, rotate(x, rotated, cache(1), cache(2), call.flag("interleaved")));
}

/// Passes `x` through the subgraph called `name`, if there is one.
Value modified(Call& call, std::string_view name, const Value& x) {
  if (!call.has(name)) return x;
  const Values results = call.inline_graph(name, {x});
  check_count(name, results.size(), 1);
  check_shape(name, results.front(), x->shape());
  return results.front();
}

Value flex_attention(Call& call) {
  for (const Value& input : call.inputs()) check_rank(input, 4, 4);
  const Value queries = widened(call[0]);
  const DType precision = call.dtype("softmax_precision", queries->dtype());
  const Value keys = for_each_query_head(widened(call[1]), queries);
  const Value values = for_each_query_head(widened(call[2]), queries);
  const double scale = call.real("scale", usual_scale(queries));
  const Value scores =
      ir::cast(mul(ops::matmul(queries, ops::swap_axes(keys, -1, -2)), scale), precision);
  const Value weights =
      modified(call, "prob_mod", ops::softmax(modified(call, "score_mod", scores), {-1}));
  return ir::cast(ops::matmul(ir::cast(weights, values->dtype()), values), call[0]->dtype());
}

/// The state is a matrix [key features, value features] for each head, updated token by token.
Values linear_attention(Call& call) {
  call.ignore({"chunk_size"});
  const std::string_view rule =
      call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (call.has(4) != rule.starts_with("gated") || call.has(5) != rule.ends_with("delta")) {
    fail(ErrorKind::InvalidFile, "the decay and beta inputs do not fit update_rule '{}'", rule);
  }
  check_rank(call[0], 3, 3);
  const auto by_head = [&](int input, std::string_view count) {
    check_rank(call[input], 3, 3);
    check_shape("each sequence", call[input],
                {call[0]->dim(0), call[0]->dim(1), call[input]->dim(2)});
    return split_heads(widened(call[input]), head_count(call, count));
  };
  const Value queries = by_head(0, "q_num_heads");
  const Value keys = by_head(1, "kv_num_heads");
  const Value values = by_head(2, "kv_num_heads");
  const Value decay = call.has(4) ? ops::exp(by_head(4, "kv_num_heads")) : nullptr;
  const Value beta =
      call.has(5) ? ops::broadcast_to(ops::unsqueeze(ops::swap_axes(widened(call[5]), 1, 2), 3),
                                      values->shape())
                  : nullptr;
  const Dims shape = joined(extents(keys, 0, 2), {keys->dim(3), values->dim(3)});
  Value state = call.has(3) ? widened(call[3]) : ir::full(shape, 0, queries->dtype());
  check_shape("past_state", state, shape);

  const int64_t length = decide_value(queries->dim(kSequence));
  check_unrollable(call, length);
  Values outputs;
  for (int64_t step = 0; step < length; ++step) {
    const auto row = [&](const Value& x) { return ops::narrow(x, kSequence, step, 1); };
    if (decay) state = mul(state, ops::broadcast_to(ops::swap_axes(row(decay), 2, 3), shape));
    Value written = row(values);
    if (beta) written = mul(row(beta), sub(written, ops::matmul(row(keys), state)));
    state = ir::materialise(add(state, mul(ops::swap_axes(row(keys), 2, 3), written)));
    outputs.push_back(ops::matmul(row(queries), for_each_query_head(state, queries)));
  }
  const Value y = length == 0 ? for_each_query_head(values, queries)
                              : ir::concat(std::move(outputs), kSequence);
  const double stated = call.real("scale", 0);
  const double scale = stated != 0 ? stated : usual_scale(queries);
  return {ir::cast(join_heads(call, mul(y, scale)), call[0]->dtype()),
          ir::cast(state, call[call.has(3) ? 3 : 0]->dtype())};
}

}  // namespace

OpTable attention_ops() {
  return {
      {"Attention", attention},
      {"LinearAttention", linear_attention, "Unrolled, up to 1,024 steps"},
      {"RotaryEmbedding", rotary_embedding},
      {"ai.onnx.preview.FlexAttention", flex_attention},
  };
}

}  // namespace weft::onnx
