// Scatter as a gather: each row of the result looks for its updates. Nothing depends on the order
// in which threads run.
#include "graph/ops/scatter.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/search.h"
#include "graph/ops/sort.h"

namespace weft::ops {
namespace {

/// The combined updates for each row of the data.
struct RowUpdates {
  Value any;    // Bool [B, N]
  Value total;  // [B, N, W]; meaningless where there is none.
};

/// Every row looks at every update.
RowUpdates compare_all(const Value& rows, const Value& updates, const Dim& extent, Op combiner) {
  const Value hits = equal(unsqueeze(rows, 1), ir::iota({extent, 1}, 0, DType::I32));
  const Value last =
      reduce(Op::Max, where(hits, ir::iota({rows->dim(1)}, 0, DType::I32), -1), {2}, false);
  const Value any = less_equal(0, last);
  if (combiner == kReplace) return {any, look_up_in_batches(updates, last)};
  const Value terms =
      where(unsqueeze(hits, 3), unsqueeze(updates, 1), ir::identity_of(combiner, updates->dtype()));
  return {any, reduce(combiner, terms, {2}, false)};
}

/// A scan of `terms` [U, W] that restarts wherever the sorted `segments` [U] change. Each pass
/// multiplies how far back the totals reach. No segment is longer than `span`.
Value segmented_scan(Op combiner, Value terms, const Value& segments, int64_t span) {
  constexpr int64_t kMaxTaps = 8;
  for (int64_t reach = 1; reach < span; reach *= kMaxTaps) {
    const Dims taps{terms->dim(0), std::min(kMaxTaps, ceil_div(span, reach))};
    const Value earlier =
        sub(ir::iota(taps, 0, DType::I32), mul(ir::iota(taps, 1, DType::I32), reach));
    const Value joins = ops::apply(
        Op::And,
        {less_equal(0, earlier), equal(look_up(segments, earlier), unsqueeze(segments, 1))});
    const Value parts = where(unsqueeze(joins, 2), look_up(terms, earlier),
                              ir::identity_of(combiner, terms->dtype()));
    terms = reduce(combiner, parts, {1}, false);
  }
  return terms;
}

/// The stable argsort of `rows` [B, U]. For about a batch's tokens, comparing all pairs takes two
/// kernels and beats a sort's many: one ranks each update, and one finds the update of each rank.
Value order_of_updates(const Value& rows) {
  constexpr double kMaxPairs = 1 << 26;
  const Dim& count = rows->dim(1);
  if (static_cast<double>(rows->element_count().typical()) * static_cast<double>(longest(count)) >
      kMaxPairs) {
    return argsort_rows(rows, SortOrder::Ascending, count);
  }
  const Value other = ir::iota({count}, 0, DType::I32);
  const Value own = unsqueeze(other, 1);
  const Value bound = add(unsqueeze(rows, 2), ir::cast(less(other, own), DType::I32));
  const Value rank =
      reduce(Op::Add, ir::cast(less(unsqueeze(rows, 1), bound), DType::I32), {2}, false);
  return reduce(Op::Max, where(equal(unsqueeze(rank, 1), own), other, 0), {2}, false);
}

/// The updates of all batches, in the order of the rows that they go to.
struct SortedUpdates {
  SortedUpdates(const Value& rows, const Value& updates, const Dim& extent, Op combiner) {
    const Dim& count = rows->dim(1);
    const Dims flat{rows->element_count()};
    const Value first = batch_starts(rows);
    const Value order = ir::materialise(ir::reshape(add(order_of_updates(rows), first), flat));
    own = ir::reshape(ir::iota({rows->dim(0) * extent}, 0, DType::I32), {rows->dim(0), extent});
    targets = ir::materialise(look_up(ir::reshape(add(rows, narrow(own, 1, 0, 1)), flat), order));
    ends = ir::materialise(partition_point(
        broadcast_to(first, own->shape()), add(first, position_value(count)), longest(count),
        [&](const Value& at) { return less_equal(look_up(targets, at), own); }));
    terms =
        look_up(merge_axes(combiner == kReplace ? updates : ir::materialise(updates), 0, 2), order);
  }

  Value own;      // [B, N]: rows are numbered across the batches, so no segment spans two.
  Value targets;  // [B * U]: the row of each update.
  Value terms;    // [B * U, W]
  Value ends;     // [B, N]: where each row's updates end, found by binary search.
};

/// Each row takes the running total at its last update.
RowUpdates sort_and_search(const Value& rows, const Value& updates, const Dim& extent,
                           Op combiner) {
  auto [own, targets, totals, ends] = SortedUpdates(rows, updates, extent, combiner);
  if (combiner != kReplace) {
    totals = segmented_scan(combiner, totals, targets, longest(rows->dim(1)));
  }
  const Value last = sub(ends, 1);
  return {equal(look_up(targets, last), own), look_up(totals, last)};
}

Value reduce_segments(Op combiner, Values inputs, int64_t most) {
  const Value matrix = inputs.front();
  const Dims shape{inputs[1]->dim(0), matrix->dim(1)};
  return ir::Node::make(Op::ReduceSegments, matrix->dtype(), shape, std::move(inputs),
                        {.combiner = combiner, .property = ir::Property::of(Segments{most})});
}

/// Each row walks its own updates.
RowUpdates sort_and_reduce(const Value& rows, const Value& updates, const Dim& extent,
                           Op combiner) {
  constexpr int64_t kLongestWalk = 1024;
  constexpr int kFanIn = Segments::kFanIn;
  const SortedUpdates sorted(rows, updates, extent, combiner);
  const Value ends = merge_axes(sorted.ends, 0, 2);
  const Value begins = narrow(ir::pad(ends, {1}, {0}, 0), 0, 0, ends->dim(0));
  Values inputs{sorted.terms, begins, ends};
  Value level = sorted.terms;
  int64_t most = longest(rows->dim(1));
  for (int64_t span = kFanIn; most > kLongestWalk; span *= kFanIn, most /= kFanIn) {
    const Value chunk = ir::iota({ceil_div(level->dim(0), kFanIn)}, 0, DType::I32);
    const Value is_in_one = equal(look_up(sorted.targets, mul(chunk, span)),
                                  look_up(sorted.targets, add(mul(chunk, span), span - 1)));
    const Value first = mul(chunk, kFanIn);
    const Value end = minimum(add(first, kFanIn), position_value(level->dim(0)));
    level = reduce_segments(combiner, {level, first, where(is_in_one, end, first)}, kFanIn);
    inputs.push_back(level);
  }
  const Value totals = reduce_segments(combiner, std::move(inputs), most);
  return {ir::reshape(less(begins, ends), sorted.own->shape()),
          split_axis(totals, 0, sorted.own->shape())};
}

Value scatter_with(const ir::Node& node, decltype(&compare_all) gather_updates) {
  const Op combiner = node.attributes().combiner;
  // Stored, so that one small kernel checks the indices.
  const Value rows = ir::materialise(node.input(1));
  return in_float32(node.input(0), [&](const Value& data) {
    const Value updates = ir::cast(node.input(2), data->dtype());
    const auto [any, total] = gather_updates(rows, updates, node.dim(1), combiner);
    return where(unsqueeze(any, 2),
                 combiner == kReplace ? total : ops::apply(combiner, {data, total}), data);
  });
}

constexpr int64_t kFewUpdates = 32;

}  // namespace

Op combiner_for(DType dtype, Op combiner) {
  if (dtype == DType::Bool && combiner == Op::Add) return Op::Max;
  return dtype == DType::Bool && combiner == Op::Mul ? Op::Min : combiner;
}

Value checked_indices(const Value& indices, const Dim& extent, ir::Lookup lookup) {
  const Interval& range = indices->range();
  if (is_integer(indices->dtype()) && range.min >= 0 && range.max < extent.bounds().min) {
    return ir::cast(indices, DType::I64);
  }
  return ir::gather(ir::iota({extent}, 0, DType::I64), indices, 0, lookup);
}

Value flat_position(const Value& data, const Values& coordinates) {
  Value position = coordinates.front();
  for (int axis = 1; axis < std::ssize(coordinates); ++axis) {
    position = add(mul(position, ir::full({}, data->dim(axis), DType::I64)), coordinates[axis]);
  }
  return position;
}

Value scatter_rows(const Value& data, const Value& rows, const Value& updates, Op combiner) {
  const Dims expected{data->dim(0), rows->dim(1), data->dim(2)};
  if (updates->dtype() != data->dtype() || !decide_equal(rows->dim(0), data->dim(0)) ||
      !std::ranges::equal(updates->shape(), expected, decide_equal)) {
    fail(ErrorKind::InvalidArgument, "scatter: updates {} at {} do not fit {}",
         ir::type_of(updates), ir::type_of(rows), ir::type_of(data));
  }
  if (updates->element_count() == 0) return data;
  return ir::Node::make(Op::Scatter, data->dtype(), data->shape(),
                        {data, ir::cast(rows, DType::I32), updates},
                        {.combiner = combiner_for(data->dtype(), combiner)});
}

Value scatter_elements(const Value& data, const Value& indices, const Value& updates, int axis,
                       Op combiner) {
  axis = normalise_axis("scatter", axis, data->rank());
  bool fits = is_integer(indices->dtype()) && updates->dtype() == data->dtype() &&
              indices->rank() == data->rank() &&
              std::ranges::equal(indices->shape(), updates->shape(), decide_equal);
  for (int i = 0; fits && i < data->rank(); ++i) {
    fits = i == axis || !decide_less(data->dim(i), indices->dim(i));
  }
  if (!fits) {
    fail(ErrorKind::InvalidArgument, "scatter: updates {} at indices {} do not fit {}",
         ir::type_of(updates), ir::type_of(indices), ir::type_of(data));
  }
  // Where the indices cover only part of another axis, the rest of it stays as it is.
  for (int i = 0; i < data->rank(); ++i) {
    const Dim& covered = indices->dim(i);
    if (i == axis || decide_equal(covered, data->dim(i))) continue;
    return ir::concat(
        {scatter_elements(narrow(data, i, 0, covered), indices, updates, axis, combiner),
         narrow(data, i, covered, data->dim(i) - covered)},
        i);
  }
  const Dims shape = move_axis(data, axis, -1)->shape();
  const Dim lanes = product(std::span(shape).first(shape.size() - 1));
  const auto as_rows = [&](const Value& x) {
    return ir::reshape(move_axis(x, axis, -1), {lanes, x->dim(axis), 1});
  };
  const Value rows =
      checked_indices(squeeze(as_rows(indices), {2}), data->dim(axis), ir::Lookup::Scatter);
  const Value result = scatter_rows(as_rows(data), rows, as_rows(updates), combiner);
  return move_axis(ir::reshape(result, shape), -1, axis);
}

bool has_few_updates(const ir::Node& scatter) {
  const Dim& count = scatter.input(1)->dim(1);
  const Dim searchers = scatter.attributes().combiner == kReplace ? scatter.dim(0) * scatter.dim(1)
                                                                  : scatter.element_count();
  return count.typical() <= kFewUpdates ||
         static_cast<double>(searchers.typical()) * static_cast<double>(count.typical()) <=
             kFewPairs;
}

Value scatter_by_segments(const ir::Node& node) { return scatter_with(node, sort_and_reduce); }

std::vector<Decomposition> scatter_decompositions(const ir::Node& node) {
  const auto with = [&node](decltype(&compare_all) gather_updates) {
    return [&node, gather_updates] { return scatter_with(node, gather_updates); };
  };
  const Decomposition sorting{"sort and search", with(sort_and_search)};
  if (!has_few_updates(node)) return {sorting};
  const Decomposition comparing{"compare all", with(compare_all)};
  return longest(node.input(1)->dim(1)) > kFewUpdates ? std::vector{comparing, sorting}
                                                      : std::vector{comparing};
}

}  // namespace weft::ops
