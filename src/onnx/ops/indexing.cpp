// Ops that choose elements by index.
#include <numeric>

#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

Value gather_at(const Value& data, const Values& coordinates) {
  const Value rows = merge_axes(data, 0, static_cast<int>(coordinates.size()));
  return ir::gather(rows, ops::flat_position(data, coordinates), 0);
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
  // If the index is not provably in range, let the device check it and keep the shape class wide.
  const Dim given = known->front().dim();
  if (!given.constant() && !proves_within(given, data->dim(axis))) return result;
  const Dim index = resolve_index(given, data, axis);
  return ir::reshape(ops::narrow(data, axis, index, 1), result->shape());
}

/// The length of the index tuples along the last axis of `indices`.
int tuple_length(const Value& data, const Value& indices, int64_t batch_axes, int least) {
  check_rank(indices, 1);
  const int64_t length = decide_value(indices->dim(-1));
  if (batch_axes < 0 || batch_axes >= indices->rank() || length < least ||
      length > data->rank() - batch_axes) {
    fail(ErrorKind::InvalidArgument, "indices {} do not fit {}", ir::type_of(indices),
         ir::type_of(data));
  }
  return static_cast<int>(length);
}

Value gather_nd(Call& call) {
  const Value& data = call[0];
  const Value& indices = call[1];
  const int length = tuple_length(data, indices, call.integer("batch_dims", 0), 1);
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
    coordinates.push_back(ops::checked_indices(column, data->dim(batch_axes + i)));
  }
  return gather_at(data, coordinates);
}

/// Scatters the node's updates into its data with `kScatter`, combined as `reduction` says.
template <Value (*kScatter)(Call&, const Value& data, const Value& updates, Op combiner)>
Value scatter_reduced(Call& call) {
  const Value& data = call[0];
  const Value& updates = call[2];
  const std::string_view name =
      call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  for (const Op op : {Op::Add, Op::Mul, Op::Min, Op::Max}) {
    if (ir::info(op).name == name) return kScatter(call, data, updates, op);
  }
  if (name == "none") return kScatter(call, data, updates, ops::kReplace);

  ir::check_domain(Op::Div, data);
  const auto ones = [](const Value& x) { return ir::full(x->shape(), 1, DType::I32); };
  const Value counts = kScatter(call, ones(data), ones(updates), Op::Add);
  const auto sum = [&](const std::function<Value(const Value&)>& term) {
    return kScatter(call, term(data), term(updates), Op::Add);
  };
  if (is_float(data->dtype())) {
    const Value count = ir::cast(counts, widened(data)->dtype());
    const Value mean = div(sum(widened), count);
    // A sum may overflow where the mean does not. Scaling by a power of two is exact.
    constexpr double kScale = 1ULL << 32;
    const Value shrunk = sum([&](const Value& x) { return mul(widened(x), 1 / kScale); });
    const Value is_finite = ops::less(unary(Op::Abs, mean), Scalar::highest(mean->dtype()));
    return ir::cast(where(is_finite, mean, mul(div(shrunk, count), kScale)), data->dtype());
  }
  // Integers are summed in two halves, which cannot overflow. A long division then rounds down.
  const DType wide = is_unsigned(data->dtype()) ? DType::U64 : DType::I64;
  const Value count = ir::cast(counts, wide);
  const Value high =
      sum([&](const Value& x) { return ops::apply(Op::ShiftRight, {ir::cast(x, wide), 32}); });
  const Value low =
      sum([&](const Value& x) { return ops::apply(Op::And, {ir::cast(x, wide), UINT32_MAX}); });
  const Value rest = ops::apply(Op::Rem, {add(ops::apply(Op::Rem, {high, count}), count), count});
  const auto raised = [](const Value& x) { return ops::apply(Op::ShiftLeft, {x, 32}); };
  return ir::cast(add(raised(div(sub(high, rest), count)), div(add(raised(rest), low), count)),
                  data->dtype());
}

Value scatter_along_axis(Call& call, const Value& data, const Value& updates, Op combiner) {
  return ops::scatter_elements(data, call[1], updates, call.axis(data->rank(), 0), combiner);
}

/// With constant indices, ScatterND is one gather from the data and the updates laid end to end.
Value replace_known_rows(Call& call, int length) {
  const Value& data = call[0];
  const std::vector<int64_t> indices = call.integers(1);
  const Value rows = merge_axes(data, 0, length);
  call.budget().spend_elements(decide_value(rows->dim(0)));
  std::vector<int64_t> sources(decide_value(rows->dim(0)));
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t update = 0; update * length < std::ssize(indices); ++update) {
    Dims at;
    for (int axis = 0; axis < length; ++axis) {
      at.push_back(resolve_index(indices[update * length + axis], data, axis));
    }
    sources[decide_value(flatten(at, extents(data, 0, length)))] = std::ssize(sources) + update;
  }
  const Value all_rows = ir::concat({rows, merge_axes(call[2], 0, call[1]->rank() - 1)}, 0);
  return ir::reshape(ir::gather(all_rows, call.constant_list(sources), 0), data->shape());
}

Value scatter_tuples(Call& call, const Value& data, const Value& updates, Op combiner) {
  const Value& indices = call[1];
  const int length = tuple_length(data, indices, 0, 0);
  const Dims list = extents(indices, 0, indices->rank() - 1);
  const Dims expected = joined(list, extents(data, length));
  if (!std::ranges::equal(updates->shape(), expected, decide_equal)) {
    fail(ErrorKind::InvalidArgument, "the updates must have shape {}, but are {}",
         to_string(expected), ir::type_of(updates));
  }
  constexpr int64_t kLongestTable = 1 << 22;
  const std::optional<int64_t> row_count = product(extents(data, 0, length)).constant();
  if (combiner == ops::kReplace && length > 0 && row_count && *row_count <= kLongestTable &&
      call.is_constant(1) && call.budget().has_elements(*row_count)) {
    return replace_known_rows(call, length);
  }
  const Dim count = product(list);
  Values coordinates;
  for (int axis = 0; axis < length; ++axis) {
    const Value column = ir::reshape(ops::narrow(indices, -1, axis, 1), {1, count});
    coordinates.push_back(ops::checked_indices(column, data->dim(axis), ir::Lookup::Scatter));
  }
  const Dim width = product(extents(data, length));
  const Value rows = ir::reshape(data, {1, product(extents(data, 0, length)), width});
  // An empty tuple names the whole tensor.
  const Value places =
      length == 0 ? ir::full({1, count}, 0, DType::I64) : ops::flat_position(data, coordinates);
  return ir::reshape(
      ops::scatter_rows(rows, places, ir::reshape(updates, {1, count, width}), combiner),
      data->shape());
}

/// Writes a run of positions into each sequence of a cache.
Value tensor_scatter(Call& call) {
  const int axis = call.axis(call[0]->rank(), -2);
  if (axis == 0 || call[1]->rank() != call[0]->rank()) {
    fail(ErrorKind::InvalidArgument, "{} cannot update axis {} of {}", ir::type_of(call[1]), axis,
         ir::type_of(call[0]));
  }
  const Value cache = move_axis(call[0], axis, 1);
  const Value update = move_axis(call[1], axis, 1);
  if (!std::ranges::equal(extents(cache, 2), extents(update, 2), decide_equal)) {
    fail(ErrorKind::InvalidArgument, "{} and {} may differ only along axis {}",
         ir::type_of(call[0]), ir::type_of(call[1]), axis);
  }
  Value places = ir::iota(extents(update, 0, 2), 1, DType::I64);
  if (call.has(2)) places = add(places, along_axis(call[2], 0, 2));
  if (call.choice("mode", {"linear", "circular"}) == "circular") {
    places = ops::apply(Op::Rem, {places, size_value(cache->dim(1))});
  }
  const auto as_rows = [](const Value& x) { return merge_axes(x, 2, x->rank()); };
  const Value rows = ops::scatter_rows(
      as_rows(cache), ops::checked_indices(places, cache->dim(1), ir::Lookup::Scatter),
      as_rows(update), ops::kReplace);
  return move_axis(ir::reshape(rows, cache->shape()), 1, axis);
}

Values top_k(Call& call) {
  const Value& x = call[0];
  const int axis = call.axis(x->rank(), -1);
  const Dim count = call.opset() < 10 ? Dim(call.integer("k")) : call.dim(1);
  const auto order =
      call.flag("largest", true) ? ops::SortOrder::Descending : ops::SortOrder::Ascending;
  call.ignore({"sorted"});  // Sorted results are right either way.
  const ops::Sorted best = ops::sort(x, axis, order, count);
  return {best.values, best.positions};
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
  const auto kept = call.flag("upper", true) ? ops::Triangle::Upper : ops::Triangle::Lower;
  return ops::triangle(call[0], kept, call.has(1) ? ops::Operand(ir::reshape(call[1], {})) : 0);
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
    coordinates.push_back(i == axis ? ops::checked_indices(indices, data->dim(i))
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
      {"OneHot", rare(one_hot)},
      {"ReverseSequence", rare(reverse_sequence)},
      {"Scatter", rare(scatter_reduced<scatter_along_axis>)},
      {"ScatterElements", rare(scatter_reduced<scatter_along_axis>),
       "Without a `reduction`, the last update of a repeated index wins"},
      {"ScatterND", scatter_reduced<scatter_tuples>, "As ScatterElements"},
      {"TensorScatter", rare(tensor_scatter)},
      {"TopK", top_k, "Always sorted. Ties go to the lower index, and NaN is the largest value"},
      {"Trilu", triangle},
  };
}

}  // namespace weft::onnx
