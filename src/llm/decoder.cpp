#include "llm/decoder.h"

#include <cmath>

#include "base/error_context.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/experts.h"
#include "graph/ops/functions.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/sort.h"

namespace weft::llm {
namespace {

using ir::Op;

/// `heads` is [sequences, length, heads, size].
Value rotate(const Layer& layer, const Value& heads, size_t which) {
  const Rope& rope = layer.config.ropes.at(which);
  const int64_t pairs = std::ssize(rope.frequencies);
  Value frequencies = layer.weights.table(fmt::format("#rope{}", which),
                                          Array({pairs}, rope.frequencies).astype(DType::F32));
  // GGUF stores Llama 3's scaling as a tensor.
  if (const std::string divisors = "rope_freqs.weight"; layer.weights.has(divisors)) {
    frequencies = ops::div(frequencies, layer.weights.tensor(divisors, {pairs}));
  }
  const Value positions = ir::cast(layer.step.positions(), DType::F32);
  const Value angles = ops::mul(ops::unsqueeze(ops::unsqueeze(positions, 2), 3), frequencies);
  const auto wave = [&](Op op) {
    return ir::materialise(ops::mul(ops::unary(op, angles), rope.amplitude));
  };
  return ops::rotary(heads, pairs, wave(Op::Cos), wave(Op::Sin), layer.config.rotary_layout);
}

Value self_attention(const Layer& layer, const Config::Layer& own, const Value& x) {
  const Config& config = layer.config;
  const int64_t size = config.head_size;
  const int64_t query_size = config.gates_attention ? 2 * size : size;
  const Values qkv = layer.linears({{"attn_q", config.heads * query_size},
                                    {"attn_k", config.cached_heads * size},
                                    {"attn_v", config.cached_heads * size}},
                                   x);
  const Value gated_queries = split_heads(qkv[0], query_size);
  const auto placed = [&](std::string_view norm, const Value& heads) {
    const Value normed = layer.optional_norm(norm, heads);
    return own.rope ? rotate(layer, normed, *own.rope) : normed;
  };
  const auto [keys, values] =
      layer.step.cache(placed("attn_k_norm", split_heads(qkv[1], size)), split_heads(qkv[2], size));
  const Value queries = placed("attn_q_norm", ops::narrow(gated_queries, 3, 0, size));
  Value mixed = ops::swap_axes(ops::attention({.queries = ops::swap_axes(queries, 1, 2),
                                               .keys = keys,
                                               .values = values,
                                               .keep = layer.step.visible_keys(own.window),
                                               .scale = config.attention_scale,
                                               .has_grouped_heads = true}),
                               1, 2);
  if (config.gates_attention)
    mixed = ops::mul(mixed, ops::sigmoid(ops::narrow(gated_queries, 3, size, size)));
  return layer.linear("attn_output", ops::merge_axes(mixed, 2, 4), width_of(x));
}

Value gate(const Config& config, const Value& gates, const Value& x) {
  return ops::mul(config.uses_gelu ? ops::gelu_tanh(gates) : ops::silu(gates), x);
}

Value feed_forward(const Layer& layer, const Value& x) {
  const int64_t inner = layer.extent("ffn_gate", 0);
  const Values both = layer.linears({{"ffn_gate", inner}, {"ffn_up", inner}}, x);
  return layer.linear("ffn_down", gate(layer.config, both[0], both[1]), width_of(x));
}

Value mixture_of_experts(const Layer& layer, const Value& x) {
  const Config& config = layer.config;
  const Value tokens = ops::merge_axes(x, 0, 2);
  const Value logits = layer.linear("ffn_gate_inp", tokens);
  const int64_t experts = width_of(logits);
  if (config.chosen_experts < 1 || config.chosen_experts > experts) {
    fail(ErrorKind::InvalidFile, "a token cannot take {} of {} experts", config.chosen_experts,
         experts);
  }
  const auto [best, chosen] =
      ops::sort(logits, 1, ops::SortOrder::Descending, config.chosen_experts);
  const Value shares = config.normalises_routing
                           ? ops::softmax(best, {1})
                           : ops::exp(ops::sub(best, ops::log_sum_exp(logits, {1})));
  const auto network = [&](const Value& rows, const Value& expert_of_tile) {
    const auto through = [&](std::string_view name, const Value& operand) {
      if (layer.extent(name, 0) != experts)
        fail(ErrorKind::InvalidFile, "{} lacks some of the experts", name);
      return project(operand, take(layer.weights.matrix(layer.weight_name(name), width_of(operand)),
                                   expert_of_tile));
    };
    const auto input = [&](std::string_view name, int half) {
      if (!layer.has("ffn_gate_up_exps")) return through(name, rows);
      return ops::entry(ops::split_groups(through("ffn_gate_up_exps", rows), 2, 2), 2, half);
    };
    const Value gates = input("ffn_gate_exps", 0);
    return through("ffn_down_exps", gate(config, gates, input("ffn_up_exps", 1)));
  };
  return ir::reshape(ops::mix_experts(tokens, {chosen, shares}, experts, network), x->shape());
}

Value residual_layer(const Layer& layer, const Config::Layer& own, Value x) {
  const Value input = layer.norm("attn_norm", x);
  if (layer.config.heads == 0) return ops::add(x, selective_scan(layer, input));
  const Value mixed =
      layer.has("ssm_alpha") ? gated_delta_rule(layer, input) : self_attention(layer, own, input);
  x = ops::add(x, layer.optional_norm("post_attention_norm", mixed));
  const Value fed = (layer.has("ffn_gate_inp") ? mixture_of_experts : feed_forward)(
      layer, layer.norm("ffn_norm", x));
  return ops::add(x, layer.optional_norm("post_ffw_norm", fed));
}

}  // namespace

Value decoder_logits(const Config& config, Weights& weights, Step& step) {
  const Layer ends{config, weights, step, ""};
  const int64_t width = ends.extent("token_embd", -1);
  const bool is_tied = !ends.has("output");
  const std::string name = ends.weight_name("token_embd");
  const Value embedding = is_tied ? weights.matrix(name, width) : weights.lookup_table(name, width);
  Value x = ir::materialise(take(embedding, step.tokens()));
  if (config.scales_embedding) x = ops::mul(x, std::sqrt(width));
  for (size_t i = 0; i < config.layers.size(); ++i) {
    const Layer layer{config, weights, step, fmt::format("blk.{}.", i)};
    x = with_context(fmt::format("layer {}", i),
                     [&] { return residual_layer(layer, config.layers[i], x); });
  }
  x = ops::narrow(x, 1, step.length() - step.scored(), step.scored());
  x = ends.norm("output_norm", ops::merge_axes(x, 0, 2));
  const Value logits =
      is_tied ? project(x, embedding) : ends.linear("output", x, ends.extent("token_embd", 0));
  const double cap = config.logit_softcap;
  return cap > 0 ? ops::mul(ops::unary(Op::Tanh, ops::div(logits, cap)), cap) : logits;
}

}  // namespace weft::llm
