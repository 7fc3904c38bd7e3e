// Sorting without scattered writes or shared memory: each pass works out, for every place in its
// result, which element belongs there.
#include "graph/ops/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/search.h"

namespace weft::ops {
namespace {

/// Whether `a` sorts ahead of `b`, or equal to it.
Value in_order(const Value& a, const Value& b, SortOrder order) {
  if (order == SortOrder::Descending) return in_order(b, a, SortOrder::Ascending);
  return is_float(a->dtype()) ? ops::apply(Op::Or, {less_equal(a, b), unary(Op::IsNan, b)})
                              : less_equal(a, b);
}

/// Materialised, so that all passes see the same bits, and as whole words, so types share shaders.
Value stored_keys(const Value& x) {
  if (size_of(x->dtype()) >= 4) return ir::materialise(x);
  return ir::materialise(ir::cast(x, is_float(x->dtype()) ? DType::F32 : DType::I32));
}

/// [rows, blocks, size]. The padding precedes nothing, so a stable sort leaves it at the end.
Value cut_into_blocks(const Value& keys, int64_t size, SortOrder order) {
  const DType dtype = keys->dtype();
  const Scalar greatest =
      is_float(dtype) ? Scalar(std::numeric_limits<double>::quiet_NaN()) : Scalar::highest(dtype);
  const Scalar last = order == SortOrder::Ascending ? greatest : Scalar::lowest(dtype);
  const Dim blocks = ceil_div(keys->dim(1), size);
  return ir::reshape(pad_to(keys, 1, blocks * size, last), {keys->dim(0), blocks, size});
}

/// The key that sorts first along the last axis, which stays with extent one.
Value first_key(const Value& keys, SortOrder order) {
  if (order == SortOrder::Descending) return reduce(Op::Max, keys, {-1}, true);
  if (!is_float(keys->dtype())) return reduce(Op::Min, keys, {-1}, true);
  const Value missing = unary(Op::IsNan, keys);
  const Value least =
      reduce(Op::Min, where(missing, Scalar::highest(keys->dtype()), keys), {-1}, true);
  return where(reduce(Op::Min, missing, {-1}, true), std::numeric_limits<double>::quiet_NaN(),
               least);
}

Value position_of_first(const Value& keys, SortOrder order) {
  const Value leads = in_order(keys, first_key(keys, order), order);
  return reduce(Op::Min, where(leads, ir::iota(keys->shape(), 1, DType::I32), INT32_MAX), {1},
                true);
}

/// Along the last axis, in two kernels of quadratic work: an element's rank is the number of those
/// ahead of it, and each place looks for the element of its rank.
Value rank_sort(const Value& keys, SortOrder order, const Dim& count) {
  const Dim& length = keys->dim(-1);
  const Value own = unsqueeze(keys, -1);
  const Value other = unsqueeze(keys, -2);
  const Value position = ir::iota({length}, 0, DType::I32);
  const Value is_earlier = less(position, unsqueeze(position, 1));
  const Value stays = in_order(where(is_earlier, other, own), where(is_earlier, own, other), order);
  const Value ahead = equal(is_earlier, stays);
  const Value rank = reduce(Op::Add, ir::cast(ahead, DType::I32), {-1}, false);
  const Value belongs = equal(unsqueeze(rank, -2), ir::iota({count, 1}, 0, DType::I32));
  return reduce(Op::Max, where(belongs, position, 0), {-1}, false);
}

/// `sorted` lists flat positions in `keys`, in sorted runs of `width` within each row. Merges pairs
/// of runs by merge path: each output searches for how many earlier ones are from the left run.
Value merge_runs(const Value& keys, const Value& sorted, int64_t width, SortOrder order) {
  const Dims& shape = keys->shape();
  const Dims flat{keys->element_count()};
  const Value positions = ir::materialise(ir::reshape(sorted, flat));
  const Value runs = ir::materialise(look_up(ir::reshape(keys, flat), positions));

  const Value length = position_value(shape[1]);
  const Value row_start = mul(ir::iota(shape, 0, DType::I32), length);
  const Value row_end = add(row_start, length);
  const Value column = ir::iota(shape, 1, DType::I32);
  const Value place = ops::apply(Op::And, {column, 2 * width - 1});
  const Value left = add(row_start, sub(column, place));
  const Value right = add(left, minimum(sub(row_end, left), width));
  const Value right_length = minimum(sub(row_end, right), width);
  // The heads of the two runs always add up to this.
  const Value diagonal = add(add(left, right), place);

  const auto left_goes_first = [&](const Value& in_left, const Value& in_right) {
    return in_order(look_up(runs, in_left), look_up(runs, in_right), order);
  };
  const Value left_head = partition_point(
      add(left, maximum(sub(place, right_length), 0)), minimum(add(left, place), right), width,
      [&](const Value& at) { return left_goes_first(at, sub(sub(diagonal, 1), at)); });
  const Value right_head = sub(diagonal, left_head);
  const Value takes_left = where(
      less(right_head, add(right, right_length)),
      ops::apply(Op::And, {less(left_head, right), left_goes_first(left_head, right_head)}), true);
  return look_up(positions, where(takes_left, left_head, right_head));
}

/// Rank-sorts runs of `run` elements, then merges them: O(n log² n) work in O(log n) passes.
Value merge_sort(const Value& keys, SortOrder order, int64_t run) {
  const Dim& length = keys->dim(1);
  const Value blocks = cut_into_blocks(keys, run, order);
  const Value within_rows =
      add(rank_sort(blocks, order, run), mul(ir::iota(blocks->shape(), 1, DType::I32), run));
  const Value row_start = mul(ir::iota(keys->shape(), 0, DType::I32), position_value(length));
  Value sorted = add(narrow(merge_axes(within_rows, 1, 3), 1, 0, length), row_start);
  for (int64_t width = run; width < longest(length); width *= 2) {
    sorted = merge_runs(keys, sorted, width, order);
  }
  return ir::materialise(sub(sorted, row_start));
}

/// The first `count` elements lie in the `count` blocks with the best first keys. One pass over the
/// keys leaves two short sorts: of those first keys, and of the chosen blocks' elements.
Value top_k_by_blocks(const Value& keys, SortOrder order, const Dim& count, int64_t size) {
  const Value blocks = cut_into_blocks(keys, size, order);
  const Value best = argsort_rows(squeeze(first_key(blocks, order), {2}), order, count);
  // Back in their original order, so that ties still go to the lower position.
  const Value chosen = look_up_in_rows(best, argsort_rows(best, SortOrder::Ascending, count));
  const Value columns =
      merge_axes(add(mul(unsqueeze(chosen, 2), size), ir::iota({size}, 0, DType::I32)), 1, 3);
  const Value candidates = look_up_in_rows(merge_axes(blocks, 1, 3), columns);
  return look_up_in_rows(columns, argsort_rows(candidates, order, count));
}

int64_t power_of_two_below(double value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}

}  // namespace

Value argsort_rows(const Value& matrix, SortOrder order, const Dim& count) {
  return ir::Node::make(Op::ArgSort, DType::I32, {matrix->dim(0), count}, {matrix},
                        {.property = ir::Property::of(order)});
}

Sorted sort(const Value& x, int axis, SortOrder order, const Dim& count) {
  const Value lanes = move_axis(x, normalise_axis("sort", axis, x->rank()), -1);
  if (decide_less(count, 0) || decide_less(lanes->dim(-1), count)) {
    fail(ErrorKind::InvalidArgument, "sort: axis {} of {} does not have {} elements", axis,
         ir::type_of(x), count.to_string());
  }
  Dims shape = lanes->shape();
  shape.back() = count;
  const Value matrix = merge_axes(lanes, 0, lanes->rank() - 1);
  const auto restore = [&](const Value& rows) {
    return move_axis(ir::reshape(rows, shape), -1, axis);
  };
  const Value positions = argsort_rows(matrix, order, count);
  return {restore(look_up_in_rows(matrix, positions)), restore(ir::cast(positions, DType::I64))};
}

std::vector<Decomposition> argsort_decompositions(const ir::Node& node) {
  constexpr int64_t kShortestRun = 32;
  constexpr int64_t kSmallestBlock = 4;
  const SortOrder order = node.property<SortOrder>();
  const Dim& count = node.dim(1);
  const Dim& length = node.input()->dim(1);
  if (longest(length) <= 1 || node.element_count() == 0) {
    return {{"nothing", [&node] { return ir::full(node.shape(), Scalar(0).to(DType::I32)); }}};
  }
  const Value keys = stored_keys(node.input());
  if (count == 1) return {{"reduction", [=] { return position_of_first(keys, order); }}};

  const auto elements = static_cast<double>(keys->element_count().typical());
  const int64_t run =
      std::max(kShortestRun, power_of_two_below(kFewPairs / std::max(elements, 1.0)));
  if (longest(length) <= 2 * run)
    return {{"rank sort", [=] { return rank_sort(keys, order, count); }}};
  std::vector<Decomposition> all;
  // With blocks of this size, the two sorts that remain are about equally long.
  const int64_t block =
      power_of_two_below(std::sqrt(2 * std::max<int64_t>(length.bounds().min, 0) / longest(count)));
  if (block >= kSmallestBlock) {
    all.push_back({"best blocks", [=] { return top_k_by_blocks(keys, order, count, block); }});
  }
  all.push_back({"merge sort", [=] { return narrow(merge_sort(keys, order, run), 1, 0, count); }});
  return all;
}

}  // namespace weft::ops
