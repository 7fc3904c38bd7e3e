// Sequences and optionals; onnx/sequence.h tells how they are held.
#include "onnx/sequence.h"

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

const Values& runs_of(Call& call) {
  if (is_tensor(call[0]) || call[0] == empty_optional()) {
    fail(ErrorKind::InvalidFile, "input 0 must be a sequence");
  }
  return call[0]->inputs();
}

/// An input, as a run of one element.
Value run_of_one(Call& call, int input) {
  if (!is_tensor(call[input])) fail(ErrorKind::InvalidFile, "input {} must be a tensor", input);
  return ops::unsqueeze(call[input], 0);
}

Dim sequence_length(const Values& runs) {
  Dim length;
  for (const Value& run : runs) length = length + run->dim(0);
  return length;
}

/// The sequence of these runs, of which those that can be are joined.
Value sequence_of(DType dtype, const Values& runs) {
  std::vector<Values> groups;
  for (const Value& run : runs) {
    if (run->dtype() != dtype) {
      fail(ErrorKind::InvalidArgument, "a sequence of {} cannot hold {}", name_of(dtype),
           name_of(run->dtype()));
    }
    if (decide_equal(run->dim(0), 0)) continue;
    if (groups.empty() || extents(groups.back().front(), 1) != extents(run, 1)) {
      groups.emplace_back();
    }
    groups.back().push_back(run);
  }
  Values joined_runs;
  for (const Values& group : groups) joined_runs.push_back(ir::concat(group, 0));
  return make_sequence(dtype, std::move(joined_runs));
}

/// The position in an input, counted from zero, which must be below the length plus `beyond`.
Dim position_in(Call& call, int input, int beyond) {
  const Dim length = sequence_length(runs_of(call));
  const Dim given = call.has(input) ? call.read(call[input]).dim() : length + beyond - 1;
  if (decide_less(given, -length) || !decide_less(given, length + beyond)) {
    fail(ErrorKind::InvalidArgument, "position {} is outside a sequence of {}", given.to_string(),
         length.to_string());
  }
  return decide_less(given, 0) ? given + length : given;
}

/// The sequence, with `count` elements from `position` on replaced by the runs `instead`.
Value spliced(Call& call, Dim position, int count, const Values& instead) {
  Values runs = runs_of(call);
  auto at = runs.begin();
  for (; at != runs.end() && !decide_less(position, (*at)->dim(0)); ++at) {
    position = position - (*at)->dim(0);
  }
  if (at != runs.end()) {
    const Value run = *at;
    *at = ops::narrow(run, 0, position + count, run->dim(0) - position - count);
    at = runs.insert(at, ops::narrow(run, 0, 0, position)) + 1;
  }
  runs.insert(at, instead.begin(), instead.end());
  return sequence_of(call[0]->dtype(), runs);
}

Value sequence_at(Call& call) {
  if (!call.has(1)) fail(ErrorKind::InvalidFile, "input 1 is missing");
  Dim position = position_in(call, 1, 0);
  for (const Value& run : runs_of(call)) {
    if (decide_less(position, run->dim(0))) return entry(run, 0, position);
    position = position - run->dim(0);
  }
  internal_error("a checked position is outside its sequence");
}

Value sequence_construct(Call& call) {
  Values runs;
  for (int i = 0; i < call.input_count(); ++i) runs.push_back(run_of_one(call, i));
  return sequence_of(call[0]->dtype(), runs);
}

Value split_to_sequence(Call& call) {
  const Value& x = call[0];
  const int axis = call.axis(x->rank(), 0);
  const Dim& extent = x->dim(axis);
  // ONNX ignores `keepdims` if there is a length, but PyTorch's `unbind` gives a length of one.
  if (!call.flag("keepdims", true) &&
      (!call.has(1) || (call[1]->rank() == 0 && call.dim(1) == 1))) {
    return sequence_of(x->dtype(), {move_axis(x, axis, 0)});
  }
  Values runs;
  Dim start;
  const auto take = [&](const Dim& count, const Dim& length) {
    if (decide_less(extent, start + count * length)) {
      fail(ErrorKind::InvalidArgument, "the lengths exceed axis {} of {}", axis, ir::type_of(x));
    }
    call.budget().spend_nodes(1);
    const Value part = ops::narrow(x, axis, start, count * length);
    runs.push_back(move_axis(split_axis(part, axis, {count, length}), axis, 0));
    start = start + count * length;
  };
  if (call.has(1) && call[1]->rank() > 0) {
    for (const Dim& length : call.shape(1)) take(1, length);
    if (!decide_equal(start, extent)) {
      fail(ErrorKind::InvalidArgument, "the lengths do not fill axis {} of {}", axis,
           ir::type_of(x));
    }
  } else {
    const Dim length = call.has(1) ? call.dim(1) : 1;
    if (decide_less(length, 1)) fail(ErrorKind::InvalidArgument, "the length is not positive");
    take(extent / length, length);
    if (!decide_equal(start, extent)) take(1, extent - start);
  }
  return sequence_of(x->dtype(), runs);
}

Value concat_from_sequence(Call& call) {
  const Values& runs = runs_of(call);
  if (runs.empty()) fail(ErrorKind::InvalidArgument, "the sequence is empty");
  const bool stacks = call.flag("new_axis");
  const int axis = call.axis(runs.front()->rank() - (stacks ? 0 : 1), std::nullopt);
  Values pieces;
  for (const Value& run : runs) {
    check_rank(run, runs.front()->rank(), runs.front()->rank());
    const Value stacked = move_axis(run, 0, axis);
    pieces.push_back(stacks ? stacked : merge_axes(stacked, axis, axis + 2));
  }
  return ir::concat(std::move(pieces), axis);
}

Value optional_of(Call& call) {
  call.ignore({"type"});
  return call.has(0) ? call[0] : empty_optional();
}

Value optional_element(Call& call) {
  if (call[0] == empty_optional()) fail(ErrorKind::InvalidArgument, "the optional is empty");
  return call[0];
}

}  // namespace

OpTable sequence_ops() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Optional", optional_of},
      {"OptionalGetElement", optional_element},
      {"OptionalHasElement",
       [](Call& call) { return ir::full({}, Scalar(call.has(0) && call[0] != empty_optional())); }},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", sequence_construct},
      {"SequenceEmpty",
       [](Call& call) { return make_sequence(call.dtype("dtype", DType::F32), {}); }},
      {"SequenceErase", [](Call& call) { return spliced(call, position_in(call, 1, 0), 1, {}); }},
      {"SequenceInsert",
       [](Call& call) { return spliced(call, position_in(call, 2, 1), 0, {run_of_one(call, 1)}); }},
      {"SequenceLength", [](Call& call) { return size_value(sequence_length(runs_of(call))); }},
      {"SplitToSequence", split_to_sequence,
       "`keepdims` also holds for a length of one, as PyTorch expects"},
  };
}

}  // namespace weft::onnx
