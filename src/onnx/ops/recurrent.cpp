// RNN, GRU and LSTM, unrolled over the length of the sequence.
#include "base/text.h"
#include "onnx/ops/common.h"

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

/// The parameters of one direction. A batch of gates lies side by side, as [batch, gates * hidden].
class Layer {
 public:
  Layer(Call& call, int direction, proto::Names activations)
      : call_(call), direction_(direction), activations_(std::move(activations)) {}

  /// This direction's part of an input.
  Value operator[](int input) const {
    return ops::squeeze(ops::narrow(call_[input], 0, direction_, 1), {0});
  }
  bool has(int input) const { return call_.has(input); }
  bool flag(std::string_view name) const { return call_.flag(name); }

  /// `count` gates, of those along the last axis of `x`.
  Value gate(const Value& x, int first, int count = 1) const {
    const Dim& hidden = call_[StateWeights]->dim(-1);
    return ops::narrow(x, -1, hidden * first, hidden * count);
  }

  /// `x` times some gates of the matrix W or R, plus their bias.
  Value project(const Value& x, Input matrix, int first, int count) const {
    const Value all = ops::swap_axes((*this)[matrix], 0, 1);
    Value y = ops::matmul(x, gate(all, first, count));
    if (!has(Biases)) return y;
    const Value biases =
        ops::narrow((*this)[Biases], 0, matrix == InputWeights ? 0 : all->dim(1), all->dim(1));
    return add(y, gate(biases, first, count));
  }

  Value activate(int which, const Value& x) const {
    const std::string_view name = activations_[which];
    if (name == "Sigmoid") return ops::sigmoid(x);
    if (name == "Tanh") return unary(Op::Tanh, x);
    if (name == "Relu") return ops::relu(x);
    fail(ErrorKind::Unsupported, "activation '{}' is not supported, only Sigmoid, Tanh, Relu",
         name);
  }

 private:
  Call& call_;
  int direction_;
  proto::Names activations_;
};

struct Cell {
  int gates;
  int states;
  proto::Names activations;
  /// The next state, whose first part is the output, from the projected input and the last state.
  Values (*step)(const Layer& layer, const Value& input, const Values& state);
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
  return {mul(opening(OutGate, memory), layer.activate(2, memory)), memory};
}

/// The outputs of every step, as [steps, batch, hidden], and then the final state.
Values unroll(Call& call, const Cell& cell, const Layer& layer, const Value& x, Values state,
              bool backwards) {
  const int64_t steps = decide_value(x->dim(0));
  const Value projected = layer.project(x, InputWeights, 0, cell.gates);
  Values outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t t = backwards ? steps - 1 - i : i;
    Values next = cell.step(layer, ops::squeeze(ops::narrow(projected, 0, t, 1), {0}), state);
    Value output = next.front();
    if (call.has(Lengths)) {
      const Value running = ops::less(t, along_axis(call[Lengths], 0, 2));
      output = where(running, output, 0);
      for (int k = 0; k < cell.states; ++k) next[k] = where(running, next[k], state[k]);
    }
    outputs[t] = ops::unsqueeze(output, 0);
    state = std::move(next);
  }
  state.insert(state.begin(), ir::concat(std::move(outputs), 0));
  return state;
}

Values recur(Call& call, const Cell& cell) {
  call.ignore({"hidden_size", "output_sequence"});  // The shapes tell both.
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
  const Dims state_shape{x->dim(1), call[StateWeights]->dim(2)};
  const proto::Names named = call.texts("activations");
  const auto each = std::ssize(cell.activations);
  if (!named.empty() && std::ssize(named) < each * directions) {
    fail(ErrorKind::InvalidArgument, "the activations {} are too few", join(named, ", "));
  }

  std::vector<Values> results(1 + cell.states);
  for (int d = 0; d < directions; ++d) {
    const Layer layer(
        call, d,
        named.empty() ? cell.activations : proto::Names(named.begin() + d * each, named.end()));
    Values state;
    for (int input = InitialState; input < InitialState + cell.states; ++input) {
      state.push_back(call.has(input)
                          ? ir::reshape(ops::narrow(time_first(input), 0, d, 1), state_shape)
                          : ir::full(state_shape, 0, x->dtype()));
    }
    const Values parts = unroll(call, cell, layer, x, state, d == 1 || direction == "reverse");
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
      {"GRU", [](Call& call) { return recur(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); }},
      {"LSTM",
       [](Call& call) { return recur(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }},
      {"RNN", [](Call& call) { return recur(call, {1, 1, {"Tanh"}, rnn_step}); }},
  };
}

}  // namespace weft::onnx
