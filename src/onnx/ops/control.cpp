// If, Loop and Scan. A condition that the device must compute causes a graph break.
#include "onnx/ops/repeat.h"

namespace weft::onnx {
namespace {

Values branch(Call& call) {
  call.ignore({"then_branch", "else_branch"});
  return call.inline_graph(call.scalar(0).as_bool() ? "then_branch" : "else_branch");
}

/// The body's results: `carried` values for the next trip, and then those that it emits.
Trips run_body(Call& call, const Values& arguments, size_t carried) {
  const Values results = call.inline_graph("body", arguments);
  const auto emitted = results.begin() + static_cast<ptrdiff_t>(carried);
  return {{results.begin(), emitted}, {emitted, results.end()}};
}

/// The body's outputs that are not carried to the next trip.
std::span<const Declaration> emitted_by_body(Call& call, size_t carried) {
  const std::vector<Declaration>& outputs = call.graph("body").outputs;
  if (outputs.size() < carried) fail(ErrorKind::InvalidFile, "the body has too few outputs");
  return std::span(outputs).subspan(carried);
}

/// The empty scan outputs of a loop with no trips. Their shapes come from importing the body. If
/// the body is invalid for these arguments, the shapes that the file declares are used instead.
Values nothing_emitted(Call& call, const Values& arguments, size_t carried) {
  Values results;
  try {
    for (const Value& value : run_body(call, arguments, carried).emitted) {
      results.push_back(ir::full(joined({0}, value->shape()), 0, value->dtype()));
    }
  } catch (const UndecidedSize&) {
    throw;
  } catch (const Error& error) {
    for (const Declaration& declared : emitted_by_body(call, carried)) {
      if (!declared.dtype || error.kind() != ErrorKind::InvalidArgument) throw;
      Dims shape{0};
      for (const AxisInfo& axis : declared.axes.value_or(std::vector<AxisInfo>())) {
        shape.emplace_back(axis.size.value_or(0));
      }
      results.push_back(ir::full(std::move(shape), 0, *declared.dtype));
    }
  }
  return results;
}

/// Whether a loop's body gives back the condition that it is given.
bool passes_on_condition(const proto::Graph& body) {
  if (body.inputs.size() < 2 || body.outputs.empty()) return false;
  std::string_view source = body.outputs.front().name;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    const bool copies = node->op == "Identity" && !node->inputs.empty() && !node->outputs.empty();
    if (copies && node->outputs.front() == source) source = node->inputs.front();
  }
  return source == body.inputs[1].name;
}

/// The counter and the condition have one element, in as many axes as the body declares.
Dims declared_shape(const proto::Graph& body, size_t input, int absent) {
  const bool is_declared = input < body.inputs.size() && body.inputs[input].axes;
  return Dims(is_declared ? body.inputs[input].axes->size() : absent, 1);
}

Values loop(Call& call) {
  const proto::Graph& body = call.graph("body");
  const std::optional<Dim> limit =
      call.has(0) ? std::optional(call.read(call[0]).dim()) : std::nullopt;
  Trips start{.again = call.optional(1)};
  // ONNX ignores the body's condition if the node has none. But exporters write a `break` that way,
  // and ONNX Runtime honours it.
  if (!start.again && !passes_on_condition(body)) start.again = ir::full({}, Scalar(true));
  for (int i = 2; i < call.input_count(); ++i) start.state.push_back(call[i]);
  const size_t carried = 1 + start.state.size();
  const bool emits = !emitted_by_body(call, carried).empty();
  const auto arguments = [&](const Dim& trip, Values state) {
    const Dims condition = declared_shape(body, 1, call.has(1) ? call[1]->rank() : 0);
    state.insert(state.begin(), {ir::full(declared_shape(body, 0, 0), trip, DType::I64),
                                 ir::full(condition, Scalar(true))});
    return state;
  };
  Trips end = repeat(call, limit, start, [&](const Dim& trip, const Values& state) {
    Trips after = run_body(call, arguments(trip, state), carried);
    if (start.again) after.again = after.state.front();
    after.state.erase(after.state.begin());
    return after;
  });
  if (emits && end.emitted.empty()) {
    end.emitted = nothing_emitted(call, arguments(0, end.state), carried);
  }
  end.state.insert(end.state.end(), end.emitted.begin(), end.emitted.end());
  return end.state;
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
  const bool emits = !emitted_by_body(call, carried).empty();
  const auto arguments = [&](const std::optional<Dim>& trip, Values state) {
    for (const Value& x : sequences) {
      state.push_back(trip ? entry(x, 0, *trip) : ir::full(extents(x, 1), 0, x->dtype()));
    }
    return state;
  };
  Trips end =
      repeat(call, sequences.front()->dim(0), {initial}, [&](const Dim& trip, const Values& state) {
        return run_body(call, arguments(trip, state), carried);
      });
  if (emits && end.emitted.empty()) {
    end.emitted = nothing_emitted(call, arguments(std::nullopt, end.state), carried);
  }

  Values results = end.state;
  results.insert(results.end(), end.emitted.begin(), end.emitted.end());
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
  check_unrollable(call, batch);
  const Dims lengths = call.has(0) ? call.shape(0) : Dims(batch, last->dim(1));
  check_count("sequence_lens", lengths.size(), batch);
  const size_t carried = call.input_count() - 1 - count;
  std::vector<Values> pieces;
  for (int64_t b = 0; b < batch; ++b) {
    Values inputs;
    for (int i = 1; i < call.input_count(); ++i) {
      check_rank(call[i], inputs.size() < carried ? 1 : 2);
      check_fits("the batch", batch, call[i]->dim(0));
      const Value x = entry(call[i], 0, b);
      if (inputs.size() >= carried) check_fits("a sequence", lengths[b], x->dim(0));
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

OpTable control_ops() {
  return {{"If", branch},
          {"Loop", rare(loop), "Up to 1,000,000 trips"},
          {"Scan", rare(scan), "Up to 1,000,000 steps"}};
}

}  // namespace weft::onnx
