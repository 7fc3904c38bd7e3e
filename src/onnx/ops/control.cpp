// Control flow is resolved at import: a branch is chosen, and a loop is unrolled.
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

Values branch(Call& call) {
  call.ignore({"then_branch", "else_branch"});
  return call.inline_graph(call.scalar(0).as_bool() ? "then_branch" : "else_branch");
}

/// The values that a loop carries, and what each of its steps has emitted.
class Unrolling {
 public:
  Unrolling(Call& call, Values state) : call_(call), state_(std::move(state)) {}

  const Values& state() const { return state_; }

  /// Imports the body, whose first results are the next state.
  void step(const Values& arguments) {
    check_unrollable(++steps_);
    const Values results = emit(arguments);
    // Stored, or each step's kernel would compute all the steps before it again.
    for (size_t i = 0; i < state_.size(); ++i) state_[i] = ir::materialise(results[i]);
  }

  /// Imports the body without advancing: with no steps, only this tells the emitted shapes.
  Values emit(const Values& arguments) {
    Values results = call_.inline_graph("body", arguments);
    if (results.size() < state_.size()) {
      fail(ErrorKind::InvalidFile, "the body has too few outputs");
    }
    emitted_.resize(results.size() - state_.size());
    for (size_t i = 0; i < emitted_.size(); ++i) {
      emitted_[i].push_back(ops::unsqueeze(results[state_.size() + i], 0));
    }
    return results;
  }

  /// The state, and then each emitted value with a first axis for the steps.
  Values results() const {
    Values results = state_;
    for (const Values& pieces : emitted_) {
      results.push_back(ops::narrow(ir::concat(pieces, 0), 0, 0, steps_));
    }
    return results;
  }

 private:
  Call& call_;
  Values state_;
  std::vector<Values> emitted_;
  int64_t steps_ = 0;
};

Values loop(Call& call) {
  const int64_t limit = call.has(0) ? call.scalar(0).as_int() : INT64_MAX;
  Values initial{call.has(1) ? call[1] : ir::full({}, Scalar(true))};
  for (int i = 2; i < call.input_count(); ++i) initial.push_back(call[i]);
  Unrolling body(call, std::move(initial));
  const auto arguments = [&](int64_t step) {
    Values all = body.state();
    all.insert(all.begin(), ir::full({}, Scalar(step)));
    return all;
  };
  int64_t step = 0;
  while (step < limit && (!call.has(1) || call.holds(body.state().front()))) {
    body.step(arguments(step++));
  }
  if (step == 0) body.emit(arguments(0));
  Values results = body.results();
  results.erase(results.begin());  // The condition.
  return results;
}

/// An attribute with a value for each of `count` sequences; zeros if it is left out.
std::vector<int64_t> for_each_sequence(Call& call, std::string_view name, size_t count) {
  std::vector<int64_t> values = call.integers(name);
  if (values.empty()) values.resize(count);
  check_count(name, values.size(), count);
  return values;
}

/// `inputs` are the initial state, and then `count` sequences.
Values scan_once(Call& call, const Values& inputs, size_t count) {
  const size_t carried = inputs.size() - count;
  const auto axes = for_each_sequence(call, "scan_input_axes", count);
  const auto backwards =
      for_each_sequence(call, call.opset() < 9 ? "directions" : "scan_input_directions", count);
  Values sequences;
  for (size_t i = 0; i < count; ++i) {
    const Value& x = inputs[carried + i];
    const Value steps = move_axis(x, ops::normalise_axis("scan_input_axes", axes[i], x->rank()), 0);
    sequences.push_back(backwards[i] != 0 ? flip(steps, 0) : steps);
    if (!decide_equal(steps->dim(0), sequences.front()->dim(0))) {
      fail(ErrorKind::InvalidArgument, "the sequences differ in length");
    }
  }

  Values initial = inputs;
  initial.resize(carried);
  Unrolling body(call, std::move(initial));
  const int64_t length = decide_value(sequences.front()->dim(0));
  const auto arguments = [&](int64_t step) {
    Values all = body.state();
    for (const Value& x : sequences) {
      all.push_back(length == 0 ? ir::full(extents(x, 1), 0, x->dtype()) : entry(x, 0, step));
    }
    return all;
  };
  for (int64_t step = 0; step < length; ++step) body.step(arguments(step));
  if (length == 0) body.emit(arguments(0));

  Values results = body.results();
  const size_t emitted = results.size() - carried;
  const auto places = for_each_sequence(call, "scan_output_axes", emitted);
  const auto prepended = for_each_sequence(call, "scan_output_directions", emitted);
  for (size_t i = 0; i < emitted; ++i) {
    Value& y = results[carried + i];
    const int axis = ops::normalise_axis("scan_output_axes", places[i], y->rank());
    y = move_axis(prepended[i] != 0 ? flip(y, 0) : y, 0, axis);
  }
  return results;
}

/// Opset 8 scans each entry of a batch, for as many steps as its first input says.
Values scan_batch(Call& call, size_t count) {
  const Value& last = call[call.input_count() - 1];
  check_rank(last, 2);
  const int64_t batch = decide_value(last->dim(0));
  if (batch == 0) fail(ErrorKind::Unsupported, "an empty batch is not supported");
  const Dims lengths = call.has(0) ? call.shape(0) : Dims(batch, last->dim(1));
  check_count("sequence_lens", lengths.size(), batch);
  const size_t carried = call.input_count() - 1 - count;
  std::vector<Values> pieces;
  for (int64_t b = 0; b < batch; ++b) {
    Values inputs;
    for (int i = 1; i < call.input_count(); ++i) {
      const Value x = entry(call[i], 0, b);
      inputs.push_back(inputs.size() < carried ? x : ops::narrow(x, 0, 0, lengths[b]));
    }
    const Values results = scan_once(call, inputs, count);
    pieces.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Value y = i < carried ? results[i] : ops::pad_to(results[i], 0, last->dim(1), 0);
      pieces[i].push_back(ops::unsqueeze(y, 0));
    }
  }
  Values results;
  for (const Values& entries : pieces) results.push_back(ir::concat(entries, 0));
  return results;
}

Values scan(Call& call) {
  const bool batched = call.opset() < 9;
  const int64_t count = call.integer("num_scan_inputs");
  if (count < 1 || count > call.input_count() - (batched ? 1 : 0)) {
    fail(ErrorKind::InvalidFile, "num_scan_inputs {} is out of range", count);
  }
  return batched ? scan_batch(call, count) : scan_once(call, call.inputs(), count);
}

}  // namespace

OpTable control_ops() { return {{"If", branch}, {"Loop", loop}, {"Scan", scan}}; }

}  // namespace weft::onnx
