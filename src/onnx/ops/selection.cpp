// Ops with data-dependent output shapes. Each op counts its results on the device, reads the count
// back, and then finds the source of every result by binary search.
#include "graph/ops/sort.h"
#include "onnx/ops/repeat.h"

namespace weft::onnx {
namespace {

using ops::look_up;
using ops::look_up_in_rows;

Value negation(const Value& x) { return unary(Op::Not, x); }
Value as_row(const Value& x) { return ir::reshape(x, {1, x->element_count()}); }
Value as_list(const Value& x) { return ir::reshape(x, {x->element_count()}); }

/// The inclusive prefix sum along each row of a Bool matrix.
Value running_count(const Value& marks) {
  return ir::materialise(ir::scan(Op::Add, ir::cast(marks, DType::I32), 1));
}

/// Int32 [rows, count]: the columns of each row's first marks, and then the row's length.
Value columns_of_marks(const Value& running, const Dim& count) {
  const Dims shape{running->dim(0), count};
  const Value wanted = ir::iota(shape, 1, DType::I32);
  return ir::materialise(ops::partition_point(
      ir::full(shape, 0, DType::I32), position_value(running->dim(1)),
      ops::longest(running->dim(1)),
      [&](const Value& at) { return ops::less_equal(look_up_in_rows(running, at), wanted); }));
}

/// The int32 row-major positions of the true elements.
Value find_marks(Call& call, const Value& marks) {
  const Value running = call.keep({running_count(as_row(marks))}).front();
  const Dim& length = running->dim(1);
  const Dim count = decide_equal(length, 0) ? 0 : call.count(entry(running, 1, length - 1));
  return count == 0 ? ir::full({0}, 0, DType::I32) : as_list(columns_of_marks(running, count));
}

/// Int64 [rank, count]: the coordinates in `shape` of a list of positions.
Value coordinates_in(const Dims& shape, Value positions) {
  Values rows(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Value extent = position_value(shape[axis]);
    rows[axis] = as_row(axis == 0 ? positions : ops::apply(Op::Rem, {positions, extent}));
    positions = div(positions, extent);
  }
  return ir::cast(ir::concat(std::move(rows), 0), DType::I64);
}

Value non_zero(Call& call) {
  const Value positions = find_marks(call, ir::cast(call[0], DType::Bool));
  if (call[0]->rank() == 0) return ir::full({0, positions->dim(0)}, 0, DType::I64);
  return coordinates_in(call[0]->shape(), positions);
}

Value compress(Call& call) {
  const Value data = call.has("axis") ? call[0] : as_list(call[0]);
  const int axis = call.axis(data->rank(), 0);
  check_rank(call[1], 1, 1);
  return ir::gather(data, find_marks(call, ir::cast(call[1], DType::Bool)), axis);
}

Value ascending_order(const Value& list) {
  return as_list(ops::argsort_rows(as_row(list), ops::SortOrder::Ascending, list->dim(0)));
}

/// The stable lexicographic order of a matrix's rows: one sort for each column, the last first.
Value order_of_rows(Call& call, const Value& rows) {
  const Dim& width = rows->dim(1);
  const Trips start{{ir::iota({rows->dim(0)}, 0, DType::I32)}};
  return repeat(call, width, start,
                [&](const Dim& trip, const Values& state) {
                  const Value keys = look_up(entry(rows, 1, width - 1 - trip), state[0]);
                  return Trips{{look_up(state[0], ascending_order(keys))}};
                })
      .state[0];
}

Values unique(Call& call) {
  const bool is_sorted = call.flag("sorted", true);
  const Value x = call.has("axis") ? call[0] : as_list(call[0]);
  const int axis = call.axis(x->rank(), 0);
  const Value entries = move_axis(x, axis, 0);
  const Dim& length = entries->dim(0);
  if (decide_equal(length, 0)) {
    const Value none = ir::full({0}, 0, DType::I64);
    return {x, none, none, none};
  }
  const Value rows = merge_axes(entries, 1, entries->rank());
  const Value order = order_of_rows(call, rows);

  const Value place = ir::iota({length}, 0, DType::I32);
  const Value differs =
      negation(ops::equal(look_up(rows, order), look_up(rows, look_up(order, sub(place, 1)))));
  const Value starts_group =
      where(ops::equal(place, 0), true, ops::reduce(Op::Max, differs, {1}, false));
  const Value running = call.keep({running_count(as_row(starts_group))}).front();
  const Dim count = call.count(entry(running, 1, length - 1));

  const Value bounds = as_list(columns_of_marks(running, count + 1));
  const Value starts = ops::narrow(bounds, 0, 0, count);
  Value firsts = look_up(order, starts);
  Value sizes = sub(ops::narrow(bounds, 0, 1, count), starts);
  Value groups = sub(look_up(as_list(running), ascending_order(order)), 1);
  if (!is_sorted) {
    const Value by_arrival = ascending_order(firsts);
    firsts = look_up(firsts, by_arrival);
    sizes = look_up(sizes, by_arrival);
    groups = look_up(ascending_order(by_arrival), groups);
  }
  return {move_axis(look_up(entries, firsts), 0, axis), ir::cast(firsts, DType::I64),
          ir::cast(groups, DType::I64), ir::cast(sizes, DType::I64)};
}

/// Boxes as the two low coordinates and then the two high ones, along the last axis.
Value corners_of(const Value& boxes, bool from_centres) {
  const Value a = ops::narrow(boxes, -1, 0, 2);
  const Value b = ops::narrow(boxes, -1, 2, 2);
  const Values ends = from_centres ? Values{sub(a, mul(b, 0.5)), add(a, mul(b, 0.5))}
                                   : Values{minimum(a, b), maximum(a, b)};
  return ir::concat(ends, boxes->rank() - 1);
}

/// [rows, m, n]: whether each of [rows, m, 4] overlaps each of [rows, n, 4] by more than `limit`.
Value overlaps(const Value& these, const Value& those, const Value& limit) {
  const auto side = [](const Value& low, const Value& high) { return maximum(sub(high, low), 0); };
  Values a;
  Values b;
  for (int i = 0; i < 4; ++i) {
    a.push_back(ops::unsqueeze(entry(these, 2, i), 2));
    b.push_back(ops::unsqueeze(entry(those, 2, i), 1));
  }
  const auto area = [&](const Values& x) { return mul(side(x[0], x[2]), side(x[1], x[3])); };
  const Value shared =
      area({maximum(a[0], b[0]), maximum(a[1], b[1]), minimum(a[2], b[2]), minimum(a[3], b[3])});
  return both(ops::less(0, shared),
              ops::less(limit, div(shared, sub(add(area(a), area(b)), shared))));
}

enum BoxState : int32_t { Dropped, Undecided, Selected };

/// One round over [rows, n] boxes in order of score. Each row takes its best undecided boxes, and
/// selects those that no better one among them overlaps, which are always at least one.
Value suppress_once(const Value& states, const Value& boxes, const Value& overlap_limit,
                    const Value& most) {
  constexpr int64_t kMaxCandidates = 64;
  const Dim& length = states->dim(1);
  const Dim candidates = std::min(kMaxCandidates, ops::longest(length));
  const Value is_open = ops::equal(states, int32_t{Undecided});
  const Value running = running_count(is_open);
  const Value columns = columns_of_marks(running, candidates);
  const Value row_starts = mul(ir::iota(columns->shape(), 0, DType::I32), position_value(length));
  const Value best = ir::materialise(look_up(merge_axes(boxes, 0, 2), add(row_starts, columns)));

  const auto beaten = [&](const Value& targets, const Value& target_columns, const Value& active) {
    const Value is_better = ops::less(ops::unsqueeze(columns, 2), target_columns);
    const Value hits =
        both(both(ops::unsqueeze(active, 2), is_better), overlaps(best, targets, overlap_limit));
    return ops::less(0, ops::reduce(Op::Max, ir::cast(hits, DType::I32), {1}, false));
  };
  const Value exists = ops::less(columns, position_value(length));
  const Value wins = ir::materialise(ir::cast(
      both(exists, negation(beaten(best, ops::unsqueeze(columns, 1), exists))), DType::I32));
  const Value has_won = both(both(is_open, ops::less_equal(running, position_value(candidates))),
                             ops::less(0, look_up_in_rows(wins, sub(running, 1))));
  const Value updated = ir::materialise(where(has_won, int32_t{Selected}, states));

  const Value is_selected = ops::equal(updated, int32_t{Selected});
  const Value earlier = sub(running_count(is_selected), ir::cast(is_selected, DType::I32));
  const Value has_lost = beaten(boxes, ir::iota({length}, 0, DType::I32), ops::less(0, wins));
  return where(both(ops::less(earlier, most), negation(has_lost)), updated, int32_t{Dropped});
}

Value non_max_suppression(Call& call) {
  call.accept_inputs(5);
  const bool from_centres = call.flag("center_point_box");
  check_rank(call[1], 3, 3);
  const Dim& classes = call[1]->dim(1);
  const Dim& length = call[1]->dim(2);
  check_shape("boxes", call[0], {call[1]->dim(0), length, 4});
  Value nothing = ir::full({0, 3}, 0, DType::I64);
  if (!call.has(2) || decide_equal(call[1]->element_count(), 0)) return nothing;
  const auto number = [&](int input) { return widened(ir::reshape(call[input], {})); };
  const Value most = ir::cast(clamp(number(2), 0, INT32_MAX), DType::I32);
  const Value overlap_limit = call.has(3) ? number(3) : ir::full({}, Scalar(0.0F));

  // A row is one class of one picture. Only the boxes that pass the threshold need sorting.
  const auto passes = [&](const Value& scores) {
    return call.has(4) ? ops::less(number(4), scores) : negation(unary(Op::IsNan, scores));
  };
  Value scores = merge_axes(widened(call[1]), 0, 2);
  const Dim rows = scores->dim(0);
  Dim candidates = length;
  if (call.has(4)) {
    const Value passing = ops::reduce(Op::Add, ir::cast(passes(scores), DType::I32), {1}, false);
    candidates = call.count(ops::reduce(Op::Max, passing, {0}, false));
    if (candidates == 0) return nothing;
  }
  scores = where(unary(Op::IsNan, scores), Scalar::lowest(scores->dtype()), scores);
  const Value ranking = ops::argsort_rows(scores, ops::SortOrder::Descending, candidates);
  const Value picture = div(ir::iota({rows, 1}, 0, DType::I32), position_value(classes));
  const Value corners = merge_axes(corners_of(widened(call[0]), from_centres), 0, 2);
  const Values sorted = call.keep(
      {ranking,
       ir::materialise(look_up(corners, add(mul(picture, position_value(length)), ranking)))});

  const Value is_candidate = passes(look_up_in_rows(merge_axes(widened(call[1]), 0, 2), ranking));
  const Trips start{{ir::cast(is_candidate, DType::I32)}, {}, ir::full({}, Scalar(true))};
  const Trips end = repeat(call, std::nullopt, start, [&](const Dim&, const Values& state) {
    const Value states = suppress_once(state[0], sorted[1], overlap_limit, most);
    const Value open = ir::cast(ops::equal(states, int32_t{Undecided}), DType::I32);
    return Trips{{states}, {}, ops::less(0, ops::reduce(Op::Max, open, {0, 1}, false))};
  });

  const Value chosen = find_marks(call, ops::equal(end.state[0], int32_t{Selected}));
  if (chosen->dim(0) == 0) return nothing;
  const Value row = div(chosen, position_value(sorted[0]->dim(1)));
  const Value box = ir::cast(look_up(as_list(sorted[0]), chosen), DType::I64);
  return ops::swap_axes(
      ir::concat({coordinates_in({call[1]->dim(0), classes}, row), as_row(box)}, 0), 0, 1);
}

}  // namespace

OpTable selection_ops() {
  return {
      {"Compress", compress},
      {"NonMaxSuppression", non_max_suppression,
       "Equal scores go by index; a NaN score is never selected"},
      {"NonZero", non_zero},
      {"Unique", unique, "Each NaN is distinct"},
  };
}

}  // namespace weft::onnx
