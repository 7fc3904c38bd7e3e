#include "graph/ops/recurrent.h"
#include "onnx/ops/heads.h"

namespace weft::onnx {
namespace {

/// Takes the heads out of the last axis of a 3D input. `count` names the attribute that has them.
Value split_input(Call& call, int input, std::string_view count) {
  call.ignore({count});
  return call[input]->rank() == 4 ? call[input] : split_heads(call[input], call.positive(count));
}

/// Pads a mask that is shorter than the keys, so that it hides the rest.
Value covering(const Value& mask, const Dim& keys, const Scalar& hidden) {
  check_rank(mask, 1, 4);
  if (decide_equal(mask->dim(-1), keys)) return mask;
  if (decide_less(keys, mask->dim(-1))) {
    fail(ErrorKind::InvalidArgument, "the mask {} is longer than the {} keys", ir::type_of(mask),
         keys.to_string());
  }
  return ops::pad_to(mask, -1, keys, hidden);
}

/// How far a query sees to one side, if the attribute sets a limit.
std::optional<int64_t> window_size(Call& call, std::string_view name) {
  const int64_t size = call.integer(name, -1);
  if (size < -1) fail(ErrorKind::InvalidArgument, "{} {} is below -1", name, size);
  return size == -1 ? std::nullopt : std::optional(std::min<int64_t>(size, INT32_MAX));
}

/// Returns whether each query sees any key, or null if all of them must.
Value add_masks(Call& call, ops::Attention& parts) {
  const Dim& queries = parts.queries->dim(kSequence);
  const Dim& keys = parts.keys->dim(kSequence);
  const auto keep_only = [&](const Value& mask) {
    parts.keep = parts.keep ? both(parts.keep, mask) : mask;
  };
  const DType dtype = parts.queries->dtype();
  if (call.has(3) && call[3]->dtype() == DType::Bool) {
    keep_only(covering(call[3], keys, false));
  } else if (call.has(3)) {
    parts.bias = covering(ir::cast(call[3], dtype), keys, Scalar::lowest(dtype));
  }

  // The queries are the newest tokens of a KV cache: the node's own past, or an external cache that
  // is filled up to `nonpad_kv_seqlen`.
  const Value key = ir::iota({queries, keys}, 1, DType::I64);
  Value offset = size_value(call.has(4) ? call[4]->dim(kSequence) : 0);
  if (call.has(6)) {
    if (call.has(4)) fail(ErrorKind::InvalidFile, "nonpad_kv_seqlen and a past are both given");
    const Value filled = along_axis(call[6], 0, 4);
    keep_only(ops::less(ir::iota({keys}, 0, DType::I64), filled));
    offset = sub(filled, size_value(queries));
  }
  const Value place = add(ir::iota({queries, keys}, 0, DType::I64), offset);
  const std::optional<int64_t> left = window_size(call, "left_window_size");
  const std::optional<int64_t> right = window_size(call, "right_window_size");
  if (call.flag("is_causal")) keep_only(ops::less_equal(key, place));
  if (left) keep_only(ops::less_equal(sub(place, *left), key));
  if (right) keep_only(ops::less_equal(key, add(place, *right)));

  if (!call.has(3) && !call.has(6) && !left) return nullptr;
  Value seen = parts.keep;
  if (parts.bias) {
    const Value is_open = unary(Op::Not, ops::equal(parts.bias, Scalar::lowest(dtype)));
    seen = seen ? both(seen, is_open) : is_open;
  }
  return ops::reduce(Op::Max, seen, {-1}, true);
}

Values attention(Call& call) {
  if (!is_float(call.dtype("softmax_precision", DType::F32))) {
    fail(ErrorKind::InvalidArgument, "softmax_precision is not a float type");
  }
  const Value queries = split_input(call, 0, "q_num_heads");
  const Value keys = with_past(call.optional(4), split_input(call, 1, "kv_num_heads"));
  const Value values = with_past(call.optional(5), split_input(call, 2, "kv_num_heads"));
  // The values have a type of their own, which may be the wider one.
  const bool mixed = values->dtype() != queries->dtype();
  const DType common = mixed && values->dtype() == DType::F64 ? DType::F64
                       : mixed                                ? widened(queries)->dtype()
                                                              : queries->dtype();
  ops::Attention parts{ir::cast(queries, common), mixed ? ir::cast(keys, common) : keys,
                       ir::cast(values, common)};
  parts.has_grouped_heads = true;
  parts.softcap = call.real("softcap", 0);
  parts.scale = call.has("scale") ? call.real("scale") : default_scale(queries);
  const Value sees_a_key = add_masks(call, parts);
  const auto guarded = [&](const Value& x) { return sees_a_key ? where(sees_a_key, x, 0) : x; };

  const ops::AttentionScores scores = ops::attention_scores(parts);
  const Values stages{scores.scaled, scores.capped, scores.masked, guarded(scores.weights)};
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) {
    fail(ErrorKind::Unsupported, "qk_matmul_output_mode {} is not supported", stage);
  }
  return {ir::cast(join_heads(call, guarded(ops::attention(parts))), queries->dtype()), keys,
          values, ir::cast(stages[stage], queries->dtype())};
}

Value rotary_embedding(Call& call) {
  const Value x = split_input(call, 0, "num_heads");
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Dim rotated = stated == 0 ? x->dim(-1) : stated;
  const auto cache = [&](int input) {
    const Value rows = call.has(3) ? ir::gather(call[input], call[3], 0) : call[input];
    check_rank(rows, 3, 3);
    check_fits("the rotation", rotated / 2, rows->dim(2));
    return ops::narrow(rows, 2, 0, rotated / 2);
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
  const Value keys = ops::repeat_heads(widened(call[1]), queries);
  const Value values = ops::repeat_heads(widened(call[2]), queries);
  const double scale = call.real("scale", default_scale(queries));
  const Value scores =
      ir::cast(mul(ops::matmul(queries, ops::swap_axes(keys, -1, -2)), scale), precision);
  const Value weights =
      modified(call, "prob_mod", ops::softmax(modified(call, "score_mod", scores), {-1}));
  return ir::cast(ops::matmul(ir::cast(weights, values->dtype()), values), call[0]->dtype());
}

/// The outputs and the last state. All operands and both results begin with [batch, heads].
std::pair<Value, Value> run_delta_rule(const ops::DeltaRule& given) {
  const auto flat = [](const Value& x) { return x ? merge_axes(x, 0, 2) : nullptr; };
  const Dims heads = extents(given.state, 0, 2);
  const Dim& steps = given.keys->dim(kSequence);
  const int64_t sharing = decide_value(given.queries->dim(1) / heads[1]);
  const Value decays = given.decays ? ops::broadcast_to(given.decays, given.keys->shape())
                                    : ir::full_like(given.keys, 1);
  const Value queries = ops::swap_axes(split_axis(given.queries, 1, {heads[1], sharing}), 2, 3);
  const Value rows =
      split_axis(ops::delta_rule({flat(given.state), flat(queries), flat(given.keys), flat(decays),
                                  flat(given.values), flat(given.rates)}),
                 0, heads);
  const Value outputs = split_axis(ops::narrow(rows, 2, 0, steps * sharing), 2, {steps, sharing});
  return {merge_axes(ops::swap_axes(outputs, 2, 3), 1, 3),
          ops::narrow(rows, 2, steps * sharing, given.state->dim(2))};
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
  const auto by_head = [&](int input, int64_t heads) {
    check_rank(call[input], 3, 3);
    check_shape("each sequence", call[input],
                {call[0]->dim(0), call[0]->dim(1), call[input]->dim(2)});
    return split_heads(widened(call[input]), heads);
  };
  // Either several heads of queries share a state, or several states share their queries and keys.
  const int64_t key_heads = call.positive("kv_num_heads");
  const bool has_value_heads = call.integer("v_num_heads", 0) != 0;
  const int64_t value_heads = has_value_heads ? call.positive("v_num_heads") : key_heads;
  const Value values = by_head(2, value_heads);
  const Value keys = ops::repeat_heads(by_head(1, key_heads), values);
  Value queries = by_head(0, call.positive("q_num_heads"));
  if (has_value_heads) queries = ops::repeat_heads(queries, values);
  const Value decay = call.has(4) ? ops::exp(by_head(4, value_heads)) : nullptr;
  const Value beta =
      call.has(5) ? ops::broadcast_to(ops::unsqueeze(ops::swap_axes(widened(call[5]), 1, 2), 3),
                                      values->shape())
                  : nullptr;
  const Dims shape = joined(extents(keys, 0, 2), {keys->dim(3), values->dim(3)});
  Value state = call.has(3) ? widened(call[3]) : ir::full(shape, 0, queries->dtype());
  check_shape("past_state", state, shape);

  const DType state_type = call[call.has(3) ? 3 : 0]->dtype();
  const auto finish = [&](const Value& y) {
    return ir::cast(join_heads(call, mul(y, scale_attribute(call, queries))), call[0]->dtype());
  };
  constexpr int64_t kLargestKey = 1024;
  if (call.can_loop_on_device() && !call.wants_output(2) && state->dtype() == DType::F32 &&
      keys->dim(3).constant() > 0 && keys->dim(3).constant() <= kLargestKey &&
      decide_equal(queries->dim(3), keys->dim(3)) && !decide_equal(keys->dim(kSequence), 0)) {
    ops::repeat_heads(values, queries);  // It checks that the heads divide.
    const auto [y, last] = run_delta_rule({state, queries, keys, decay, values, beta});
    return {finish(y), ir::cast(last, state_type)};
  }

  const int64_t length = decide_value(queries->dim(kSequence));
  check_unrollable(call, length);
  Values outputs;
  Values states;
  for (int64_t step = 0; step < length; ++step) {
    const auto row = [&](const Value& x) { return ops::narrow(x, kSequence, step, 1); };
    if (decay) state = mul(state, ops::broadcast_to(ops::swap_axes(row(decay), 2, 3), shape));
    Value written = row(values);
    if (beta) written = mul(row(beta), sub(written, ops::matmul(row(keys), state)));
    state = ir::materialise(add(state, mul(ops::swap_axes(row(keys), 2, 3), written)));
    outputs.push_back(ops::matmul(row(queries), ops::repeat_heads(state, queries)));
    states.push_back(ops::unsqueeze(state, 1));
  }
  const Value y =
      length == 0 ? ops::repeat_heads(values, queries) : ir::concat(std::move(outputs), kSequence);
  const Value history = length == 0 ? ops::narrow(ops::unsqueeze(state, 1), 1, 0, 0)
                                    : ir::concat(std::move(states), 1);
  return {finish(y), ir::cast(state, state_type), ir::cast(history, state_type)};
}

}  // namespace

OpTable attention_ops() {
  return {
      {"Attention", attention},
      {"LinearAttention", rare(linear_attention),
       "With its third output, in float64 or on WebGL2: unrolled, up to 1,024 steps"},
      {"RotaryEmbedding", rotary_embedding},
      {"ai.onnx.preview.FlexAttention", rare(flex_attention)},
  };
}

}  // namespace weft::onnx
