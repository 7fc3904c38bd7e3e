// Ops that choose elements by index.
#include <numeric>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

/// `indices` as int64 from zero up to `extent`. Once they are folded into a flat position, one that
/// is out of range would reach a neighbouring row; looking it up first makes it the error it is.
Value checked_indices(const Value& indices, const Dim& extent) {
  const Interval& range = indices->range();
  if (is_integer(indices->dtype()) && range.min >= 0 && range.max < extent.bounds().min) {
    return ir::cast(indices, DType::I64);
  }
  return ir::gather(ir::iota({extent}, 0, DType::I64), indices, 0);
}

/// Looks up `coordinates`, which broadcast, in as many leading axes of `data`.
Value gather_at(const Value& data, const Values& coordinates) {
  const auto count = static_cast<int>(coordinates.size());
  Value position = coordinates.front();
  for (int axis = 1; axis < count; ++axis) {
    position = add(mul(position, size_value(data->dim(axis))), coordinates[axis]);
  }
  return ir::gather(merge_axes(data, 0, count), position, 0);
}

Dim resolve_index(const Dim& index, const Value& data, int axis) {
  const Dim& extent = data->dim(axis);
  if (decide_less(index, -extent) || !decide_less(index, extent)) {
    fail(ErrorKind::InvalidArgument, "index {} is out of range for axis {} of {}",
         index.to_string(), axis, ir::type_of(data));
  }
  return decide_less(index, 0) ? index + extent : index;
}

Value gather(Call& call) {
  const Value& data = call[0];
  const int axis = call.axis(data->rank(), 0);
  Value result = ir::gather(data, call[1], axis);
  const Elements* known = call.known(1);
  if (!known || known->size() != 1) return result;
  const Dim index = resolve_index(known->front().dim(), data, axis);
  return ir::reshape(ops::narrow(data, axis, index, 1), result->shape());
}

/// The length of the index tuples along the last axis of `indices`.
int tuple_length(const Value& data, const Value& indices, int64_t batch_axes) {
  check_rank(indices, 1);
  const int64_t length = decide_value(indices->dim(-1));
  if (batch_axes < 0 || batch_axes >= indices->rank() || length < 1 ||
      length > data->rank() - batch_axes) {
    fail(ErrorKind::InvalidArgument, "indices {} do not fit {}", ir::type_of(indices),
         ir::type_of(data));
  }
  return static_cast<int>(length);
}

Value gather_nd(Call& call) {
  const Value& data = call[0];
  const Value& indices = call[1];
  const int length = tuple_length(data, indices, call.integer("batch_dims", 0));
  const auto batch_axes = static_cast<int>(call.integer("batch_dims", 0));
  const Dims shape = extents(indices, 0, indices->rank() - 1);
  Values coordinates;
  for (int axis = 0; axis < batch_axes; ++axis) {
    if (!decide_equal(data->dim(axis), shape[axis])) {
      fail(ErrorKind::InvalidArgument, "the batch axes of {} and {} differ", ir::type_of(data),
           ir::type_of(indices));
    }
    coordinates.push_back(ir::iota(shape, axis, DType::I64));
  }
  for (int i = 0; i < length; ++i) {
    const Value column = ir::reshape(ops::narrow(indices, -1, i, 1), shape);
    coordinates.push_back(checked_indices(column, data->dim(batch_axes + i)));
  }
  return gather_at(data, coordinates);
}

/// With its indices known, this is a gather from the data and the updates laid end to end.
Value scatter_nd(Call& call) {
  call.choice("reduction", {"none"});
  const Value& data = call[0];
  const Value& updates = call[2];
  const int length = tuple_length(data, call[1], 0);
  const int list_axes = call[1]->rank() - 1;
  const std::vector<int64_t> indices = call.integers(1);
  const Dims expected = joined(extents(call[1], 0, list_axes), extents(data, length));
  if (!std::ranges::equal(updates->shape(), expected, decide_equal)) {
    fail(ErrorKind::InvalidArgument, "the updates must have shape {}, but are {}",
         to_string(expected), ir::type_of(updates));
  }
  const Value rows = merge_axes(data, 0, length);
  std::vector<int64_t> sources(decide_value(rows->dim(0)));
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t update = 0; update * length < std::ssize(indices); ++update) {
    Dims at;
    for (int axis = 0; axis < length; ++axis) {
      at.push_back(resolve_index(indices[update * length + axis], data, axis));
    }
    sources[decide_value(flatten(at, extents(data, 0, length)))] = std::ssize(sources) + update;
  }
  const Value all_rows = ir::concat({rows, merge_axes(updates, 0, list_axes)}, 0);
  const Value table = call.constant(Array({std::ssize(sources)}, sources));
  return ir::reshape(ir::gather(all_rows, table, 0), data->shape());
}

Value one_hot(Call& call) {
  const int axis = call.axis(call[0]->rank() + 1, -1);
  const Dim depth = is_float(call[1]->dtype()) ? call.scalar(1).as_int() : call.dim(1);
  if (decide_less(depth, 1))
    fail(ErrorKind::InvalidArgument, "depth {} is not positive", depth.to_string());
  Value indices = ops::unsqueeze(ir::cast(call[0], DType::I64), axis);
  if (call.opset() >= 11) {
    indices = where(ops::less(indices, 0), add(indices, size_value(depth)), indices);
  }
  const Value classes = along_axis(ir::iota({depth}, 0, DType::I64), axis, indices->rank());
  const Value values = ir::reshape(call[2], {2});
  return where(ops::equal(indices, classes), ops::narrow(values, 0, 1, 1),
               ops::narrow(values, 0, 0, 1));
}

Value triangle(Call& call) {
  const Value& x = call[0];
  check_rank(x, 2);
  const Dims matrix = extents(x, x->rank() - 2);
  const Value column = ir::iota(matrix, 1, DType::I64);
  Value diagonal = ir::iota(matrix, 0, DType::I64);
  if (call.has(1)) diagonal = add(diagonal, ir::reshape(call[1], {}));
  const bool upper = call.flag("upper", true);
  return where(upper ? ops::less_equal(diagonal, column) : ops::less_equal(column, diagonal), x, 0);
}

Value reverse_sequence(Call& call) {
  const Value& x = call[0];
  const int batch = ops::normalise_axis("batch_axis", call.integer("batch_axis", 1), x->rank());
  const int time = ops::normalise_axis("time_axis", call.integer("time_axis", 0), x->rank());
  const Value step = ir::iota(x->shape(), time, DType::I64);
  const Value length = along_axis(call[1], batch, x->rank());
  return gather_elements(x, where(ops::less(step, length), sub(sub(length, 1), step), step), time);
}

}  // namespace

Value gather_elements(const Value& data, const Value& indices, int axis) {
  Values coordinates;
  for (int i = 0; i < data->rank(); ++i) {
    if (indices->rank() != data->rank() ||
        (i != axis && decide_less(data->dim(i), indices->dim(i)))) {
      fail(ErrorKind::InvalidArgument, "indices {} do not fit {}", ir::type_of(indices),
           ir::type_of(data));
    }
    coordinates.push_back(i == axis ? checked_indices(indices, data->dim(i))
                                    : ir::iota(indices->shape(), i, DType::I64));
  }
  return gather_at(data, coordinates);
}

OpTable indexing_ops() {
  return {
      {"Gather", gather},
      {"GatherElements",
       [](Call& call) { return gather_elements(call[0], call[1], call.axis(call[0]->rank(), 0)); }},
      {"GatherND", gather_nd},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
      {"ScatterND", scatter_nd},
      {"Trilu", triangle},
  };
}

}  // namespace weft::onnx
