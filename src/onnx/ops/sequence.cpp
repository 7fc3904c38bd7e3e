// Sequences and optionals. onnx/sequence.h describes their representation.
#include "onnx/sequence.h"

#include "onnx/ops/repeat.h"

namespace weft::onnx {
namespace {

bool is_sequence(const Value& value) { return !is_tensor(value) && value != empty_optional(); }

const Values& chunks_of(Call& call) {
  if (!is_sequence(call[0])) {
    fail(ErrorKind::InvalidFile, "input 0 must be a sequence");
  }
  return call[0]->inputs();
}

/// An input, as a chunk of one element.
Value chunk_of_one(Call& call, int input) {
  if (!is_tensor(call[input])) fail(ErrorKind::InvalidFile, "input {} must be a tensor", input);
  return ops::unsqueeze(call[input], 0);
}

Dim sequence_length(const Values& chunks) {
  Dim length;
  for (const Value& chunk : chunks) length = length + chunk->dim(0);
  return length;
}

/// The sequence of these chunks. Neighbouring chunks with one element shape are concatenated.
Value sequence_of(DType dtype, const Values& chunks) {
  std::vector<Values> groups;
  for (const Value& chunk : chunks) {
    if (chunk->dtype() != dtype) {
      fail(ErrorKind::InvalidArgument, "a sequence of {} cannot hold {}", name_of(dtype),
           name_of(chunk->dtype()));
    }
    if (decide_equal(chunk->dim(0), 0)) continue;
    if (groups.empty() || extents(groups.back().front(), 1) != extents(chunk, 1)) {
      groups.emplace_back();
    }
    groups.back().push_back(chunk);
  }
  Values joined_chunks;
  for (const Values& group : groups) joined_chunks.push_back(ir::concat(group, 0));
  return make_sequence(dtype, std::move(joined_chunks));
}

/// The position in an input, counted from zero, which must be below the length plus `beyond`.
Dim position_in(Call& call, int input, int beyond) {
  const Dim length = sequence_length(chunks_of(call));
  const Dim given = call.has(input) ? call.read(call[input]).dim() : length + beyond - 1;
  if (decide_less(given, -length) || !decide_less(given, length + beyond)) {
    fail(ErrorKind::InvalidArgument, "position {} is outside a sequence of {}", given.to_string(),
         length.to_string());
  }
  return decide_less(given, 0) ? given + length : given;
}

/// The sequence, with `count` elements from `position` on replaced by the chunks `instead`.
Value spliced(Call& call, Dim position, int count, const Values& instead) {
  Values chunks = chunks_of(call);
  auto at = chunks.begin();
  for (; at != chunks.end() && !decide_less(position, (*at)->dim(0)); ++at) {
    position = position - (*at)->dim(0);
  }
  if (at != chunks.end()) {
    const Value chunk = *at;
    *at = ops::narrow(chunk, 0, position + count, chunk->dim(0) - position - count);
    at = chunks.insert(at, ops::narrow(chunk, 0, 0, position)) + 1;
  }
  chunks.insert(at, instead.begin(), instead.end());
  return sequence_of(call[0]->dtype(), chunks);
}

Value element_at(const Values& chunks, Dim position) {
  for (const Value& chunk : chunks) {
    if (decide_less(position, chunk->dim(0))) return entry(chunk, 0, position);
    position = position - chunk->dim(0);
  }
  internal_error("a checked position is outside its sequence");
}

Value sequence_at(Call& call) {
  if (!call.has(1)) fail(ErrorKind::InvalidFile, "input 1 is missing");
  return element_at(chunks_of(call), position_in(call, 1, 0));
}

/// A loop that appends each of the body's results to a sequence.
Values sequence_map(Call& call) {
  const Dim length = sequence_length(chunks_of(call));
  for (const Value& input : call.inputs()) {
    if (is_sequence(input) && !decide_equal(sequence_length(input->inputs()), length)) {
      fail(ErrorKind::InvalidArgument, "the sequences differ in length");
    }
  }
  Trips start;
  for (const Declaration& output : call.graph("body").outputs) {
    start.state.push_back(make_sequence(output.dtype.value_or(call[0]->dtype()), {}));
  }
  const auto append = [&](const Dim& trip, Values sequences) {
    Values arguments = call.inputs();
    for (Value& x : arguments) x = is_sequence(x) ? element_at(x->inputs(), trip) : x;
    for (size_t i = 0; const Value& result : call.inline_graph("body", arguments)) {
      if (!is_tensor(result)) fail(ErrorKind::InvalidFile, "a loop can only emit tensors");
      Values chunks = sequences[i]->inputs();
      chunks.push_back(ops::unsqueeze(result, 0));
      sequences[i++] = sequence_of(result->dtype(), chunks);
    }
    return Trips{std::move(sequences)};
  };
  return repeat(call, length, start, append).state;
}

Value sequence_construct(Call& call) {
  Values chunks;
  for (int i = 0; i < call.input_count(); ++i) chunks.push_back(chunk_of_one(call, i));
  return sequence_of(call[0]->dtype(), chunks);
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
  Values chunks;
  Dim start;
  const auto take = [&](const Dim& count, const Dim& length) {
    if (decide_less(extent, start + count * length)) {
      fail(ErrorKind::InvalidArgument, "the lengths exceed axis {} of {}", axis, ir::type_of(x));
    }
    call.budget().spend_nodes(1);
    const Value part = ops::narrow(x, axis, start, count * length);
    chunks.push_back(move_axis(split_axis(part, axis, {count, length}), axis, 0));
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
  return sequence_of(x->dtype(), chunks);
}

Value concat_from_sequence(Call& call) {
  const Values& chunks = chunks_of(call);
  if (chunks.empty()) fail(ErrorKind::InvalidArgument, "the sequence is empty");
  const bool stacks = call.flag("new_axis");
  const int axis = call.axis(chunks.front()->rank() - (stacks ? 0 : 1), std::nullopt);
  Values pieces;
  for (const Value& chunk : chunks) {
    check_rank(chunk, chunks.front()->rank(), chunks.front()->rank());
    const Value stacked = move_axis(chunk, 0, axis);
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
       [](Call& call) {
         return spliced(call, position_in(call, 2, 1), 0, {chunk_of_one(call, 1)});
       }},
      {"SequenceLength", [](Call& call) { return size_value(sequence_length(chunks_of(call))); }},
      {"SequenceMap", sequence_map},
      {"SplitToSequence", split_to_sequence,
       "`keepdims` also holds for a length of one, as PyTorch expects"},
  };
}

}  // namespace weft::onnx
