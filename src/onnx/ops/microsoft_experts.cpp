// ONNX Runtime's mixtures of experts, MoE and QMoE.
#include "graph/ops/experts.h"
#include "graph/ops/sort.h"
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

using ops::Routes;

/// Phi-3.5-MoE's router. A share is a softmax over the experts not yet chosen whose logits are
/// within 2% of the chosen one's.
Value sparse_mixer_shares(const Value& sorted_logits, int64_t k) {
  const Value all = ops::unsqueeze(sorted_logits, 1);
  const Value chosen = ops::unsqueeze(ops::narrow(sorted_logits, 1, 0, k), 2);
  const Value gap = sub(chosen, all);
  const Value is_near = ops::less_equal(gap, mul(maximum(unary(Op::Abs, all), chosen), 0.02));
  const Value terms = where(is_near, ops::exp(unary(Op::Neg, gap)), 0);
  return div(1, ops::reduce(Op::Add, ops::triangle(terms, ops::Triangle::Upper, 0), {2}, false));
}

/// If `stated` is not null, it has the routing weights of all experts, and the logits only choose.
Routes route_tokens(Call& call, const Value& logits, const Value& stated, bool always_normalises) {
  const Dim& count = logits->dim(1);
  const int64_t k = call.integer("k", 1);
  if (k < 1 || decide_less(count, k)) {
    fail(ErrorKind::InvalidArgument, "k {} does not fit {} experts", k, count.to_string());
  }
  const bool normalises = call.flag("normalize_routing_weights");
  const bool is_sparse = call.flag("use_sparse_mixer");
  // Flipped, since ONNX Runtime gives a tie to the later expert.
  const auto [best, places] =
      ops::sort(flip(logits, 1), 1, ops::SortOrder::Descending, is_sparse ? count : k);
  const Value experts = sub(size_value(count - 1), ops::narrow(places, 1, 0, k));
  if (stated) {
    check_shape("router_weights", stated, logits->shape());
    const Value shares = gather_elements(widened(stated), experts, 1);
    const Value total = ir::reduce(Op::Add, shares, {1});
    return {experts, normalises ? where(ops::equal(total, 0), 0, div(shares, total)) : shares};
  }
  if (is_sparse) return {experts, sparse_mixer_shares(best, k)};
  if (normalises || always_normalises) return {experts, ops::softmax(best, {1})};
  return {experts, ops::exp(sub(best, ops::log_sum_exp(logits, {1})))};
}

/// One of the linear layers fc1, fc2 and fc3, for all experts. An absent part is null.
struct ExpertLayer {
  Value weights;
  Value bias;
  Value scales;
  Value zero_points;
  int64_t bits = 0;
  int64_t block_size = 0;  // Zero if each row has one scale.

  /// `x` [tiles, rows, inputs] through each tile's expert.
  Value operator()(const Value& x, const Value& expert_of_tile, const Dim& experts) const {
    const Dim& inputs = x->dim(2);
    const auto chosen = [&](const Value& all) { return ops::look_up(all, expert_of_tile); };
    for (const Value& part : {weights, bias, scales, zero_points}) {
      if (!part) continue;
      check_rank(part, 2, 3);
      check_shape("a tensor of all experts", part, joined({experts}, extents(part, 1)));
    }
    // Older files state the shape transposed, but order the elements alike.
    const Dim row = scales ? inputs / ops::codes_per_byte(bits) : inputs;
    const Dim outputs = weights->element_count() / max(experts * row, 1);
    Value matrices = chosen(ir::reshape(weights, {experts, outputs, row}));
    if (scales) {
      const Dim blocks = scales->rank() == 3 ? max(scales->dim(2), 1) : 1;
      const int64_t block = block_size > 0 ? block_size : decide_value(ceil_div(inputs, blocks));
      const auto width = static_cast<int>(bits);
      Value zeros = zero_points ? chosen(zero_points) : nullptr;
      if (zeros && zeros->rank() == 2) {
        zeros = ir::cast(ops::unpack_codes(zeros, width, outputs), scales->dtype());
      }
      matrices = ops::dequantise_blocks(matrices, chosen(scales), zeros, width, block, inputs);
    }
    const Value y = ops::matmul(x, ops::swap_axes(ir::cast(matrices, x->dtype()), 1, 2));
    if (!bias) return widened(y);
    check_shape("a bias", bias, {experts, outputs});
    return add(widened(y), widened(ops::unsqueeze(chosen(bias), 1)));
  }
};

/// The activation of fc1's result `x`. `linear` is fc3's result, or null.
Value activate_experts(Call& call, Value x, Value linear) {
  const std::string_view name =
      call.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
  const double alpha = call.real("activation_alpha", 1);
  const double beta = call.real("activation_beta", 0);
  const double limit = call.real("swiglu_limit", HUGE_VAL);
  const bool in_halves = call.integer("swiglu_fusion", 0) == 2;
  if (name == "relu") x = ops::relu(x);
  if (name == "gelu") x = ops::gelu_tanh(x);
  if (name == "silu") x = silu(x);
  if (name != "swiglu") return linear ? mul(x, linear) : x;
  if (!linear) {
    const Dim half = x->dim(2) / 2;
    const Value pairs = split_axis(x, 2, in_halves ? Dims{2, half} : Dims{half, 2});
    x = entry(pairs, in_halves ? 2 : 3, 0);
    linear = entry(pairs, in_halves ? 2 : 3, 1);
  }
  return mul(silu(minimum(x, limit), alpha), add(clamp(linear, -limit, limit), beta));
}

Value mix_experts(Call& call, const std::array<ExpertLayer, 3>& layers, const Value& shares) {
  check_rank(call[0], 2, 3);
  check_rank(call[1], 2, 2);
  const Value tokens = merge_axes(call[0], 0, call[0]->rank() - 1);
  const Dim& experts = call[1]->dim(1);
  check_shape("router_probs", call[1], {tokens->dim(0), experts});
  const Routes routes = route_tokens(call, widened(call[1]), shares, layers[0].scales != nullptr);
  const auto network = [&](const Value& x, const Value& expert_of_tile) {
    const auto through = [&](const ExpertLayer& layer, const Value& operand) {
      return layer.weights ? layer(operand, expert_of_tile, experts) : nullptr;
    };
    const Value inner = activate_experts(call, through(layers[0], x), through(layers[2], x));
    return through(layers[1], ir::cast(inner, x->dtype()));
  };
  const Value sum = ops::mix_experts(tokens, routes, experts, network);
  return ir::reshape(ir::cast(sum, tokens->dtype()), call[0]->shape());
}

Value float_experts(Call& call) {
  return mix_experts(call,
                     {{{call[2], call.optional(3)},
                       {call[4], call.optional(5)},
                       {call.optional(6), call.optional(7)}}},
                     nullptr);
}

Value quantised_experts(Call& call) {
  call.choice("quant_type", {"int"});
  call.refuse_inputs(15);
  call.ignore({"accuracy_level"});  // It permits less accuracy, but does not ask for it.
  if (call.integer("weights_prepacked", 0) > 0) {
    fail(ErrorKind::Unsupported, "weights_prepacked is not supported");
  }
  std::array<ExpertLayer, 3> layers;
  for (int i = 0; i < 3; ++i) {
    const int first = 2 + 3 * i;
    const int64_t bits = call.integer(fmt::format("fc{}_expert_weight_bits", i + 1),
                                      call.integer("expert_weight_bits", 4));
    if (i == 2 && !call.has(first)) break;
    layers[i] = {call[first], call.optional(first + 2),     call[first + 1], call.optional(11 + i),
                 bits,        call.integer("block_size", 0)};
  }
  return mix_experts(call, layers, call.optional(14));
}

}  // namespace

OpTable microsoft_expert_ops() {
  return {
      {"com.microsoft.MoE", float_experts,
       "`use_sparse_mixer` routes as on CUDA; ONNX Runtime's CPU provider ignores it"},
      {"com.microsoft.QMoE", quantised_experts,
       "As MoE, with integer weights of 2, 4 or 8 bits. Without `router_weights`, a token's "
       "routing weights always sum to one, as on ONNX Runtime's CPU provider. Refuses prepacked "
       "weights"},
  };
}

}  // namespace weft::onnx
