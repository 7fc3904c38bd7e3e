// The mixers that carry a state of fixed size in place of a KV cache: Qwen3.5's gated delta rule,
// and Mamba's selective scan.
#include <cmath>

#include "base/error.h"
#include "graph/ops/functions.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/recurrent.h"
#include "llm/decoder.h"

namespace weft::llm {
namespace {

using ir::Op;

/// A depthwise convolution over each token and those before it, and then SiLU.
Value causal_convolution(const Layer& layer, const Value& x) {
  constexpr int64_t kMaxTaps = 16;
  const int64_t taps = layer.extent("ssm_conv1d", -1);
  if (taps < 2 || taps > kMaxTaps)
    fail(ErrorKind::Unsupported, "a convolution of {} taps is not supported", taps);
  const Value filters = layer.weights.tensor(layer.weight_name("ssm_conv1d"), {width_of(x), taps});
  const Dim& length = layer.step.length();
  return layer.step.carry({taps - 1, x->dim(2)}, [&](const Value& earlier) {
    const Value all = ir::concat({earlier, x}, 1);
    Value sum;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Value term = ops::mul(ops::narrow(all, 1, tap, length), ops::entry(filters, 1, tap));
      sum = sum ? ops::add(sum, term) : term;
    }
    return std::array{ops::narrow(all, 1, length, taps - 1),
                      ir::materialise(ops::silu(layer.with_bias("ssm_conv1d", sum)))};
  });
}

/// They are negative.
Value decay_rates(const Layer& layer, const Shape& shape) {
  const Value stored = layer.weights.tensor(layer.prefix + "ssm_a", shape);
  return layer.config.stores_log_rates ? ops::unary(Op::Neg, ops::exp(stored)) : stored;
}

Value unit_length(const Value& x) {
  return ops::div(x, ops::sqrt(ops::add(ops::reduce(Op::Add, ops::mul(x, x), {-1}, true), 1e-6)));
}

}  // namespace

Value gated_delta_rule(const Layer& layer, const Value& x) {
  const Config& config = layer.config;
  const int64_t heads = layer.extent("ssm_alpha", 0);
  const int64_t size = layer.extent("ssm_norm", 0);
  const int64_t key_width = config.key_heads * config.key_size;
  if (!layer.step.has_compute())
    fail(ErrorKind::Unsupported, "the gated delta rule needs compute shaders");
  if (config.key_heads == 0 || heads % config.key_heads != 0) {
    fail(ErrorKind::InvalidFile, "{} key heads do not divide {} value heads", config.key_heads,
         heads);
  }
  const Values inputs = layer.linears({{"attn_qkv", 2 * key_width + heads * size},
                                       {"attn_gate", heads * size},
                                       {"ssm_alpha", heads},
                                       {"ssm_beta", heads}},
                                      x);
  const Value qkv = causal_convolution(layer, inputs[0]);
  // The rule takes [sequences * heads, length, features].
  const auto by_head = [](const Value& y) {
    return ops::merge_axes(ops::swap_axes(y, 1, 2), 0, 2);
  };
  const auto key_like = [&](int64_t first) {
    const Value own =
        unit_length(split_heads(ops::narrow(qkv, 2, first, key_width), config.key_size));
    return by_head((config.tiles_value_heads ? ops::tile : ops::repeat_each)(
        own, 2, heads / config.key_heads));
  };
  const Value keys = key_like(key_width);
  const Value values = by_head(split_heads(ops::narrow(qkv, 2, 2 * key_width, heads * size), size));
  const auto for_each = [&](const Value& numbers, const Value& like) {
    return ops::broadcast_to(by_head(ops::unsqueeze(numbers, 3)), like->shape());
  };
  const Value times = ops::softplus(layer.with_bias("ssm_dt", inputs[2]));
  const Dim& length = layer.step.length();
  const Value mixed = layer.step.carry({heads, config.key_size, size}, [&](const Value& state) {
    const Value all = ops::delta_rule({
        .state = ops::merge_axes(state, 0, 2),
        .queries = ops::unsqueeze(ops::mul(key_like(0), 1 / std::sqrt(config.key_size)), 2),
        .keys = keys,
        .decays = for_each(ops::exp(ops::mul(decay_rates(layer, {heads}), times)), keys),
        .values = values,
        .rates = for_each(ops::sigmoid(inputs[3]), values),
    });
    const Value parts = ops::split_axis(all, 0, {layer.step.sequences(), heads});
    return std::array{ops::narrow(parts, 2, length, config.key_size),
                      ops::swap_axes(ops::narrow(parts, 2, 0, length), 1, 2)};
  });
  // This norm's weights have no offset.
  const Value normed = ops::mul(ops::rms_normalise(mixed, {3}, config.epsilon),
                                layer.weights.tensor(layer.weight_name("ssm_norm"), {size}));
  return layer.linear("ssm_out", ops::mul(ops::merge_axes(normed, 2, 4), ops::silu(inputs[1])),
                      width_of(x));
}

Value selective_scan(const Layer& layer, const Value& x) {
  const int64_t inner = layer.extent("ssm_out", -1);
  const int64_t rank = layer.extent("ssm_dt", -1);
  const int64_t size = layer.weights.extent(layer.prefix + "ssm_a", -1);
  const Value both = layer.linear("ssm_in", x, 2 * inner);
  const Value input = causal_convolution(layer, ops::narrow(both, 2, 0, inner));
  const Value selected = layer.linear("ssm_x", input, rank + 2 * size);
  const auto vector_at = [&](int64_t first) {
    return ops::unsqueeze(ops::narrow(selected, 2, first, size), 2);
  };
  // From here on, values are [sequences, length, inner, size].
  const Value times = ops::unsqueeze(
      ops::softplus(layer.linear("ssm_dt", ops::narrow(selected, 2, 0, rank), inner)), 3);
  const Value decays = ops::exp(ops::mul(times, decay_rates(layer, {inner, size})));
  const Value added = ops::mul(ops::mul(times, ops::unsqueeze(input, 3)), vector_at(rank));
  const Value scanned = layer.step.carry({inner, size}, [&](const Value& state) {
    const Value is_first = ops::equal(ir::iota(added->shape(), 1, DType::I32), 0);
    const Value carried = ops::where(is_first, ops::mul(decays, ops::unsqueeze(state, 1)), 0);
    const Value states = ir::recurrence(decays, ops::add(added, carried), 1);
    return std::array{ops::entry(states, 1, layer.step.length() - 1),
                      ops::reduce(Op::Add, ops::mul(states, vector_at(rank + size)), {3}, false)};
  });
  const Value skipped = ops::mul(input, layer.weights.tensor(layer.prefix + "ssm_d", {inner}));
  const Value gates = ops::silu(ops::narrow(both, 2, inner, inner));
  return layer.linear("ssm_out", ops::mul(ops::add(scanned, skipped), gates), width_of(x));
}

}  // namespace weft::llm
