// RNN, GRU and LSTM.
#include <cctype>

#include "base/text.h"
#include "graph/ops/recurrent.h"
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

  /// One of the gates along the last axis of `x`.
  Value gate(const Value& x, int which) const {
    const Dim& hidden = call_[StateWeights]->dim(-1);
    return ops::narrow(x, -1, hidden * which, hidden);
  }

  /// Zeros if the node has no biases.
  Value bias(Input matrix) const {
    const Dim& width = call_[StateWeights]->dim(1);
    if (!has(Biases)) return ir::full({width}, 0, call_[Sequence]->dtype());
    return ops::narrow((*this)[Biases], 0, matrix == InputWeights ? 0 : width, width);
  }

  bool quantises() const { return call_.op() == "com.microsoft.DynamicQuantizeLSTM"; }

  /// `x` times the matrix W or R, for all gates.
  Value project(Value x, Input matrix) const {
    if (quantises()) {
      const Values parts = call_.delegate("DynamicQuantizeLinear", {x});
      x = mul(ir::cast(ops::centred(parts[0], parts[2]), x->dtype()), parts[1]);
    }
    return ops::matmul(x, ops::swap_axes((*this)[matrix], 0, 1));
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

/// What a cell reads in one step: for a whole batch if the loop is the importer's, and for one unit
/// if it is a kernel's.
struct Step {
  /// The step's part of a value that broadcasts to [steps, batch, hidden].
  std::function<Value(const Value& all)> operand;
  /// `x`, which is most often the first state, times a gate of R.
  std::function<Value(int gate, const Value& x)> recall;
  Value projected;  // The inputs of all steps times W, plus the biases that can be added early.
};

struct Cell {
  int gates;
  int states;
  proto::Names activations;
  /// The next state, whose first part is the output.
  Values (*step)(const Layer& layer, const Step& step, const Values& state);
  std::string_view option;  // An attribute that the other cells lack.
};

Value gate_input(const Layer& layer, const Step& step, int gate, const Value& x) {
  return add(step.operand(layer.gate(step.projected, gate)), step.recall(gate, x));
}

Values rnn_step(const Layer& layer, const Step& step, const Values& state) {
  return {layer.activate(0, gate_input(layer, step, 0, state[0]))};
}

enum GruGate : uint8_t { UpdateGate, ResetGate, HiddenGate };

Values gru_step(const Layer& layer, const Step& step, const Values& state) {
  const Value& h = state[0];
  const Value update = layer.activate(0, gate_input(layer, step, UpdateGate, h));
  const Value reset = layer.activate(0, gate_input(layer, step, ResetGate, h));
  Value candidate;
  if (layer.flag("linear_before_reset")) {
    const Value bias = step.operand(layer.gate(layer.bias(StateWeights), HiddenGate));
    candidate = add(step.operand(layer.gate(step.projected, HiddenGate)),
                    mul(reset, add(step.recall(HiddenGate, h), bias)));
  } else {
    candidate = gate_input(layer, step, HiddenGate, mul(reset, h));
  }
  return {add(mul(sub(1, update), layer.activate(1, candidate)), mul(update, h))};
}

Values lstm_step(const Layer& layer, const Step& step, const Values& state) {
  enum Gate : uint8_t { InGate, OutGate, ForgetGate, CandidateGate };
  Values gates;
  for (int gate = InGate; gate <= CandidateGate; ++gate) {
    gates.push_back(gate_input(layer, step, gate, state[0]));
  }
  const auto opening = [&](Gate which, const Value& memory) {
    Value x = gates[which];
    if (layer.has(Peepholes)) {
      x = add(x, mul(step.operand(layer.gate(layer[Peepholes], which)), memory));
    }
    return layer.activate(0, x);
  };
  const Value in = opening(InGate, state[1]);
  const Value forget = layer.flag("input_forget") ? sub(1, in) : opening(ForgetGate, state[1]);
  const Value memory = add(mul(forget, state[1]), mul(in, layer.activate(1, gates[CandidateGate])));
  return {mul(opening(OutGate, memory), layer.apply(2, memory)), memory};
}

/// One direction of a layer.
struct Pass {
  Layer layer;
  Values initial;  // Each state, as [batch, hidden].
  bool is_backwards;
  Value projected;  // As in Step.
  Value running;    // Bool [steps, batch, 1], or null if no sequence is shorter than the others.

  /// A sequence that has ended keeps its state.
  Values advance(const Cell& cell, const Step& step, const Values& state) const {
    Values next = cell.step(layer, step, state);
    if (!running) return next;
    const Value goes_on = ops::less(0, step.operand(ir::cast(running, projected->dtype())));
    for (size_t k = 0; k < next.size(); ++k) next[k] = where(goes_on, next[k], state[k]);
    return next;
  }

  Value in_order(const Value& steps) const { return is_backwards ? flip(steps, 0) : steps; }
};

Value projected_inputs(const Cell& cell, const Layer& layer, const Value& x) {
  Value projected = layer.project(x, InputWeights);
  if (!layer.has(Biases)) return projected;
  Value recurrent = layer.bias(StateWeights);
  // That cell adds the last gate's bias itself, before the reset gate scales it.
  if (cell.step == gru_step && layer.flag("linear_before_reset")) {
    const Dim& width = recurrent->dim(0);
    recurrent =
        ops::pad_to(ops::narrow(recurrent, 0, 0, width / cell.gates * HiddenGate), 0, width, 0);
  }
  return add(projected, add(layer.bias(InputWeights), recurrent));
}

// Both ways to run a pass give the first state after every step, as [steps, batch, hidden] in the
// order of the steps, and then each final state.

Values run_on_host(Call& call, const Cell& cell, Pass pass) {
  pass.projected = call.keep({pass.projected}).front();
  const Dims& shape = pass.initial[0]->shape();
  const Dim& steps = pass.projected->dim(0);
  Trips end = repeat(call, steps, {pass.initial}, [&](const Dim& trip, const Values& state) {
    const Dim t = pass.is_backwards ? steps - 1 - trip : trip;
    const Step step{[&](const Value& all) { return all->rank() == 3 ? entry(all, 0, t) : all; },
                    [&](int gate, const Value& x) {
                      return pass.layer.gate(pass.layer.project(x, StateWeights), gate);
                    },
                    pass.projected};
    const Values next = pass.advance(cell, step, state);
    return Trips{next, call.wants_output(0) ? Values{next.front()} : Values()};
  });
  end.state.insert(end.state.begin(), end.emitted.empty() ? ir::full(joined({steps}, shape), 0,
                                                                     pass.projected->dtype())
                                                          : end.emitted.front());
  return end.state;
}

/// A pass as the operands of an Rnn node of one layer.
struct KernelPass {
  KernelPass(const Cell& cell, const Pass& pass) {
    const auto leaf = [](int index) { return ir::input(index, DType::F32, {}); };
    const Dims shape = joined({pass.projected->dim(0)}, pass.initial[0]->shape());
    // If the reset gate comes before the product, a step needs two products in turn. It is then two
    // steps of the kernel, which multiplies the first of three states: h, or h after that gate.
    has_half_steps = cell.step == gru_step && !pass.layer.flag("linear_before_reset");
    const int states = has_half_steps ? 3 : cell.states;
    Values state;
    for (int k = 0; k < states; ++k) state.push_back(leaf(ops::RnnCell::kMaxGates + k));
    Values rows;
    const auto operand = [&](const Value& all) {
      rows.push_back(ops::unsqueeze(pass.in_order(ops::broadcast_to(widened(all), shape)), 2));
      return leaf(ops::RnnCell::kMaxGates + states + static_cast<int>(rows.size()) - 1);
    };
    Value after_reset;
    const auto recall = [&](int gate, const Value& x) {
      if (gate == HiddenGate) after_reset = x;
      return has_half_steps && gate == UpdateGate ? state[2] : leaf(gate);
    };
    next.next = pass.advance(cell, {operand, recall, pass.projected},
                             has_half_steps ? Values{state[1]} : state);
    operands = ir::concat(rows, 2);
    Values first = pass.initial;
    if (has_half_steps) {
      const Value is_second =
          ops::less(0, leaf(ops::RnnCell::kMaxGates + states + operands->dim(2).offset()));
      const Value h = next.next.front();
      next.next = {where(is_second, h, after_reset), where(is_second, h, state[1]),
                   leaf(UpdateGate)};
      operands = ops::repeat_each(operands, 0, 2);
      Dims one_row = operands->shape();
      one_row[2] = 1;
      const Value parity = ops::apply(Op::And, {ir::iota(one_row, 0, DType::I32), 1});
      operands = ir::concat({operands, ir::cast(parity, DType::F32)}, 2);
      first.resize(states, first.front());
    }
    for (Value& each : first) each = ops::unsqueeze(widened(each), 1);
    initial = ir::concat(first, 1);
  }

  ops::RnnCell next;
  Value operands;
  Value initial;
  bool has_half_steps;
};

/// The passes are the layers of one node if their cells are the same, so that they run side by
/// side.
std::vector<Values> run_on_device(const Cell& cell, std::span<const Pass> passes) {
  std::vector<KernelPass> kernels;
  Values operands;
  Values weights;
  Values initial;
  for (const Pass& pass : passes) {
    const KernelPass& kernel = kernels.emplace_back(cell, pass);
    if (kernel.next != kernels.front().next) {
      return {run_on_device(cell, passes.first(1))[0], run_on_device(cell, passes.last(1))[0]};
    }
    operands.push_back(ops::unsqueeze(kernel.operands, 1));
    weights.push_back(
        ops::unsqueeze(ops::split_groups(pass.layer[StateWeights], 0, cell.gates), 0));
    initial.push_back(ops::unsqueeze(kernel.initial, 0));
  }
  Value states = ops::rnn(ir::concat(operands, 1), widened(ir::concat(weights, 0)),
                          ir::concat(initial, 0), kernels.front().next);
  if (kernels.front().has_half_steps) states = ops::narrow(states, 0, 1, states->dim(0) / 2, 2);
  std::vector<Values> results;
  for (int d = 0; d < std::ssize(passes); ++d) {
    const auto state = [&](int k) { return entry(entry(states, 1, d), 2, k); };
    Values& own = results.emplace_back(Values{state(0)});
    for (int k = 0; k < cell.states; ++k) own.push_back(entry(state(k), 0, states->dim(0) - 1));
    for (Value& each : own) each = ir::cast(each, passes[d].projected->dtype());
  }
  return results;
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

  Value running;
  if (call.has(Lengths)) {
    running = ops::less(ir::iota({x->dim(0), 1, 1}, 0, DType::I64),
                        along_axis(ir::cast(call[Lengths], DType::I64), 1, 3));
  }
  std::vector<Pass> passes;
  for (int d = 0; d < directions; ++d) {
    const Layer layer(call, d, std::span(functions).subspan(d * cell.activations.size()));
    Values state;
    for (int input = InitialState; input < InitialState + cell.states; ++input) {
      const Dims shape = joined({directions}, state_shape);
      const Value initial = call.has(input) ? time_first(input) : nullptr;
      if (initial) check_shape("an initial state", initial, shape);
      state.push_back(initial ? entry(initial, 0, d) : ir::full(state_shape, 0, x->dtype()));
    }
    passes.push_back({layer, state, d == 1 || direction == "reverse",
                      projected_inputs(cell, layer, x), running});
  }

  const bool is_on_device = call.can_loop_on_device() && is_computed_as_float32(x->dtype()) &&
                            !passes.front().layer.quantises() && hidden.constant() > 0 &&
                            !decide_equal(x->dim(0), 0);
  std::vector<Values> of_passes =
      is_on_device ? run_on_device(cell, passes) : std::vector<Values>();
  std::vector<Values> results(1 + cell.states);
  for (int d = 0; d < directions; ++d) {
    Values parts = is_on_device ? of_passes[d] : run_on_host(call, cell, passes[d]);
    parts[0] = passes[d].in_order(parts[0]);
    if (running) parts[0] = where(running, parts[0], 0);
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
