// RNN, GRU and LSTM.
#include <cctype>

#include "base/text.h"
#include "onnx/ops/repeat.h"

namespace weft::onnx {
namespace {

enum Input : uint8_t {
  Sequence,
  InputWeights,
  StateWeights,
  Biases,
  Lengths,
  InitialState,
  Peepholes = 7
};

/// An op that a gate may use as its function, and how many of `alpha` and `beta` it takes.
constexpr std::pair<std::string_view, int> kGateOps[] = {
    {"Relu", 0},     {"Tanh", 0},       {"Sigmoid", 0},         {"Softsign", 0},
    {"Softplus", 0}, {"Elu", 1},        {"ThresholdedRelu", 1}, {"LeakyRelu", 1},
    {"Affine", 2},   {"ScaledTanh", 2}, {"HardSigmoid", 2},
};

struct GateFunction {
  std::string_view op;
  std::vector<proto::Attribute> attributes;
};

/// The functions of all directions, with the node's parameters.
std::vector<GateFunction> gate_functions(Call& call, const proto::Names& defaults, int directions) {
  proto::Names names = call.texts("activations");
  for (int d = 0; d < directions && !call.has("activations"); ++d) {
    names.insert(names.end(), defaults.begin(), defaults.end());
  }
  if (names.size() < defaults.size() * directions) {
    fail(ErrorKind::InvalidArgument, "the activations {} are too few", join(names, ", "));
  }
  std::vector<float> alphas = call.reals("activation_alpha");
  std::vector<float> betas = call.reals("activation_beta");
  std::vector<GateFunction> functions;
  const auto take = [&](std::string_view parameter, std::vector<float>& list) {
    if (list.empty()) return;
    functions.back().attributes.push_back(proto::real_attribute(parameter, list.front()));
    list.erase(list.begin());
  };
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const std::string_view name : names) {
    const auto* found = std::ranges::find_if(kGateOps, [&](const auto& op) {
      return std::ranges::equal(op.first, name, {}, lower, lower);
    });
    if (found == std::end(kGateOps)) {
      fail(ErrorKind::Unsupported, "activation '{}' is not supported", name);
    }
    functions.push_back({found->first});
    if (found->second > 0) take("alpha", alphas);
    if (found->second > 1) take("beta", betas);
  }
  return functions;
}

/// The parameters of one direction. A batch of gates lies side by side, as [batch, gates * hidden].
class Layer {
 public:
  Layer(Call& call, int direction, std::span<const GateFunction> functions)
      : call_(call), direction_(direction), functions_(functions) {
    if (call.has("clip")) clip_ = call.real("clip");
  }

  /// This direction's part of an input.
  Value operator[](int input) const { return entry(call_[input], 0, direction_); }
  bool has(int input) const { return call_.has(input); }
  bool flag(std::string_view name) const { return call_.flag(name); }

  /// `count` gates, of those along the last axis of `x`.
  Value gate(const Value& x, int first, int count = 1) const {
    const Dim& hidden = call_[StateWeights]->dim(-1);
    return ops::narrow(x, -1, hidden * first, hidden * count);
  }

  /// `x` times some gates of the matrix W or R, plus their bias.
  Value project(Value x, Input matrix, int first, int count) const {
    if (call_.op() == "com.microsoft.DynamicQuantizeLSTM") {
      const Values parts = call_.delegate("DynamicQuantizeLinear", {x});
      x = mul(ir::cast(ops::centred(parts[0], parts[2]), x->dtype()), parts[1]);
    }
    const Value all = ops::swap_axes((*this)[matrix], 0, 1);
    Value y = ops::matmul(x, gate(all, first, count));
    if (!has(Biases)) return y;
    const Value biases =
        ops::narrow((*this)[Biases], 0, matrix == InputWeights ? 0 : all->dim(1), all->dim(1));
    return add(y, gate(biases, first, count));
  }

  Value clipped(const Value& x) const { return clip_ ? clamp(x, -*clip_, *clip_) : x; }
  Value activate(int which, const Value& x) const { return apply(which, clipped(x)); }
  Value apply(int which, const Value& x) const {
    const GateFunction& function = functions_[which];
    return call_.delegate(function.op, {x}, function.attributes).front();
  }

 private:
  Call& call_;
  int direction_;
  std::span<const GateFunction> functions_;
  std::optional<double> clip_;
};

struct Cell {
  int gates;
  int states;
  proto::Names activations;
  /// The next state, whose first part is the output, from the projected input and the last state.
  Values (*step)(const Layer& layer, const Value& input, const Values& state);
  std::string_view option;  // An attribute that the other cells lack.
};

Values rnn_step(const Layer& layer, const Value& input, const Values& state) {
  return {layer.activate(0, add(input, layer.project(state[0], StateWeights, 0, 1)))};
}

Values gru_step(const Layer& layer, const Value& input, const Values& state) {
  const Value& h = state[0];
  const Value gates =
      layer.activate(0, add(layer.gate(input, 0, 2), layer.project(h, StateWeights, 0, 2)));
  const Value update = layer.gate(gates, 0);
  const Value reset = layer.gate(gates, 1);
  const Value recalled = layer.flag("linear_before_reset")
                             ? mul(reset, layer.project(h, StateWeights, 2, 1))
                             : layer.project(mul(reset, h), StateWeights, 2, 1);
  const Value candidate = layer.activate(1, add(layer.gate(input, 2), recalled));
  return {add(mul(sub(1, update), candidate), mul(update, h))};
}

Values lstm_step(const Layer& layer, const Value& input, const Values& state) {
  enum Gate : uint8_t { InGate, OutGate, ForgetGate, CandidateGate };
  const Value gates = add(input, layer.project(state[0], StateWeights, 0, 4));
  const auto opening = [&](Gate which, const Value& memory) {
    Value x = layer.gate(gates, which);
    if (layer.has(Peepholes)) x = add(x, mul(layer.gate(layer[Peepholes], which), memory));
    return layer.activate(0, x);
  };
  const Value in = opening(InGate, state[1]);
  const Value forget = layer.flag("input_forget") ? sub(1, in) : opening(ForgetGate, state[1]);
  const Value memory =
      add(mul(forget, state[1]), mul(in, layer.activate(1, layer.gate(gates, CandidateGate))));
  return {mul(opening(OutGate, memory), layer.apply(2, memory)), memory};
}

/// The outputs of every step, as [steps, batch, hidden], and then the final state.
Values run_layer(Call& call, const Cell& cell, const Layer& layer, const Value& x,
                 const Values& initial, bool backwards) {
  const Value projected = call.keep({layer.project(x, InputWeights, 0, cell.gates)}).front();
  const Dim& steps = projected->dim(0);
  Trips end = repeat(call, steps, {initial}, [&](const Dim& trip, const Values& state) {
    const Dim t = backwards ? steps - 1 - trip : trip;
    Values next = cell.step(layer, entry(projected, 0, t), state);
    Value output = next.front();
    if (call.has(Lengths)) {
      const Value lengths = along_axis(ir::cast(call[Lengths], DType::I64), 0, 2);
      const Value running = ops::less(size_value(t), lengths);
      output = where(running, output, 0);
      for (int k = 0; k < cell.states; ++k) next[k] = where(running, next[k], state[k]);
    }
    return Trips{std::move(next), call.wants_output(0) ? Values{output} : Values()};
  });
  const Value outputs = end.emitted.empty()
                            ? ir::full(joined({steps}, initial[0]->shape()), 0, x->dtype())
                            : end.emitted.front();
  end.state.insert(end.state.begin(), backwards ? flip(outputs, 0) : outputs);
  return end.state;
}

Values recur(Call& call, const Cell& cell) {
  call.ignore({"hidden_size", "output_sequence"});  // The shapes imply both.
  const std::string_view direction =
      call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = call.flag("layout");
  const auto time_first = [&](int input) {
    check_rank(call[input], 3, 3);
    return batch_first ? ops::swap_axes(call[input], 0, 1) : call[input];
  };
  const Value x = time_first(Sequence);
  check_rank(call[StateWeights], 3, 3);
  const Dim& hidden = call[StateWeights]->dim(2);
  const Dim width = hidden * cell.gates;
  check_shape("W", call[InputWeights], {directions, width, x->dim(2)});
  check_shape("R", call[StateWeights], {directions, width, hidden});
  if (call.has(Biases)) check_shape("B", call[Biases], {directions, width * 2});
  if (cell.states == 2 && call.has(Peepholes)) {
    check_shape("P", call[Peepholes], {directions, hidden * 3});
  }
  const Dims state_shape{x->dim(1), hidden};
  const std::vector<GateFunction> functions = gate_functions(call, cell.activations, directions);
  call.ignore({cell.option});  // Only a step reads it.

  std::vector<Values> results(1 + cell.states);
  for (int d = 0; d < directions; ++d) {
    const Layer layer(call, d, std::span(functions).subspan(d * cell.activations.size()));
    Values state;
    for (int input = InitialState; input < InitialState + cell.states; ++input) {
      const Dims shape = joined({directions}, state_shape);
      const Value initial = call.has(input) ? time_first(input) : nullptr;
      if (initial) check_shape("an initial state", initial, shape);
      state.push_back(initial ? entry(initial, 0, d) : ir::full(state_shape, 0, x->dtype()));
    }
    const Values parts = run_layer(call, cell, layer, x, state, d == 1 || direction == "reverse");
    for (size_t i = 0; i < parts.size(); ++i) results[i].push_back(ops::unsqueeze(parts[i], -3));
  }
  Values outputs;
  for (const Values& parts : results) {
    const int rank = parts.front()->rank();
    const Value output = ir::concat(parts, rank - 3);
    outputs.push_back(batch_first ? move_axis(output, rank - 2, 0) : output);
  }
  return outputs;
}

}  // namespace

OpTable recurrent_ops() {
  return {
      {"GRU",
       [](Call& call) {
         return recur(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step, "linear_before_reset"});
       }},
      {"LSTM",
       [](Call& call) {
         return recur(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step, "input_forget"});
       },
       "`clip` bounds the gates but not the cell, as in ONNX Runtime"},
      {"RNN", [](Call& call) { return recur(call, {1, 1, {"Tanh"}, rnn_step}); }},
  };
}

}  // namespace weft::onnx
