// Gradients of Gather and Scatter: each op is the other's derivative.
#include <algorithm>

#include "graph/ops/gradient/rules.h"
#include "graph/ops/scatter.h"
#include "graph/ops/search.h"

namespace weft::ops::gradient {
namespace {

Value scatter_into_zeros(const Dim& extent, const Value& rows, const Value& updates) {
  return scatter_rows(zeros({updates->dim(0), extent, updates->dim(2)}, updates->dtype()), rows,
                      updates, Op::Add);
}

/// Positions in a flattened matrix, each confined to a row or column (a line) that is evident from
/// the graph. `take_along_axis` and sorts gather in this way.
struct LinePositions {
  Value along;   // Within the line.
  Dims lines;    // The positions' shape, with extent one on the axes that stay in one line.
  bool in_rows;  // Else the lines are columns.
};

/// `index * lines + line`, or `line * length + index` as `look_up_in_rows` spells it.
std::optional<LinePositions> parse_lines(const Value& gather) {
  const Value& data = gather->input(0);
  Value sum = gather->input(1);
  if (ir::is_unchecked_gather(*gather) && sum->op() == Op::Min)
    sum = strip_broadcasts(sum->input(0));
  if (data->rank() != 1 || sum->op() != Op::Add || sum->shape() != gather->shape()) return {};
  const Value scaled = ir::unbroadcast(sum->input(0));
  const Value line = ir::unbroadcast(sum->input(1));
  if (scaled->op() != Op::Mul || !scaled->input(1)->constant()) return {};
  const int64_t factor = scaled->input(1)->constant()->as_int();
  if (sum->dtype() == DType::I64 && factor > 0 && line->element_count() == factor &&
      data->dim(0).divisible_by(factor) &&
      line == ir::reshape(ir::iota({factor}, 0, DType::I64), line->shape())) {
    const Value along = broadcast_to(scaled->input(0), sum->shape());
    return LinePositions{checked_indices(along, data->dim(0) / factor), line->shape(), false};
  }
  if (sum->rank() == 2 && data->dim(0) == sum->dim(0) * factor &&
      Interval{0, factor - 1}.contains(sum->input(1)->range()) &&
      scaled->input(0) == ir::iota(sum->shape(), 0, sum->dtype())) {
    return LinePositions{sum->input(1), {sum->dim(0), 1}, true};
  }
  return {};
}

/// A scatter for each line. With one position a line, as for a label, that is elementwise work.
Value scatter_in_lines(const LinePositions& positions, const Value& g, const Dim& size) {
  std::vector<int> order = axis_range(0, g->rank());
  std::ranges::stable_partition(order, [&](int axis) { return positions.lines[axis] != 1; });
  const Dim lines = product(positions.lines);
  const auto by_line = [&](const Value& x) {
    return ir::reshape(ir::permute(x, order), {lines, x->element_count() / lines});
  };
  const Value matrix = squeeze(
      scatter_into_zeros(size / lines, by_line(positions.along), unsqueeze(by_line(g), 2)), {2});
  return ir::reshape(positions.in_rows ? matrix : transposed(matrix), {size});
}

InputGrads replacement_vjp(const Value& data, const Value& rows, const Value& updates,
                           const Value& g) {
  const Value number = ir::iota({rows->dim(0), rows->dim(1), 1}, 1, DType::I32);
  const Value none = ir::full({data->dim(0), data->dim(1), 1}, Scalar(-1).to(DType::I32));
  const Value last = scatter_rows(none, rows, number, kReplace);
  return {{data, where(less(last, 0), g, 0)},
          {updates,
           where(equal(look_up_in_batches(last, rows), number), look_up_in_batches(g, rows), 0)}};
}

/// Each factor gets the product of the others. Zeros are counted rather than divided by.
InputGrads product_vjp(const Value& data, const Value& rows, const Value& updates, const Value& g) {
  const Value is_zero = equal(updates, 0);
  const Value nonzero = where(is_zero, 1, updates);
  const auto sum_of_others = [&](const Value& x) {
    return sub(look_up_in_batches(scatter_into_zeros(data->dim(1), rows, x), rows), x);
  };
  const Value zero_count = sum_of_others(ir::cast(is_zero, DType::I32));
  // A lone zero among the others stays a variable, for the second derivative.
  const Value lone = where(equal(zero_count, 1), sum_of_others(where(is_zero, updates, 0)), 0);
  const Value rest =
      div(look_up_in_batches(mul(g, scatter_rows(data, rows, nonzero, Op::Mul)), rows), nonzero);
  return {{data, mul(g, scatter_rows(ir::full_like(data, 1), rows, updates, Op::Mul))},
          {updates, mul(rest, where(equal(zero_count, 0), 1, lone))}};
}

}  // namespace

InputGrads gather_vjp(const Value& y, const Value& g) {
  const Value& data = y->input(0);
  if (const std::optional<LinePositions> positions = parse_lines(y)) {
    return {{data, scatter_in_lines(*positions, g, data->dim(0))}};
  }
  const std::span<const Dim> shape = data->shape();
  const Dim& extent = shape[y->axis()];
  const Dims updates{product(shape.first(y->axis())), y->input(1)->element_count(),
                     product(shape.subspan(y->axis() + 1))};
  const Value rows =
      ir::is_unchecked_gather(*y) ? y->input(1) : checked_indices(y->input(1), extent);
  // The axes that are not indexed form one wide row, so the indices are sorted only once.
  const Value wide = ir::reshape(swap_axes(ir::reshape(g, updates), 0, 1),
                                 {1, updates[1], updates[0] * updates[2]});
  const Value sums = scatter_into_zeros(extent, ir::reshape(rows, {1, updates[1]}), wide);
  const Value restored = swap_axes(ir::reshape(sums, {extent, updates[0], updates[2]}), 0, 1);
  return {{data, ir::reshape(restored, data->shape())}};
}

InputGrads scatter_vjp(const Value& y, const Value& g) {
  const Value& data = y->input(0);
  const Value& rows = y->input(1);
  const Value& updates = y->input(2);
  switch (y->attributes().combiner) {
    case Op::Add: return {{data, g}, {updates, look_up_in_batches(g, rows)}};
    case Op::Mul: return product_vjp(data, rows, updates, g);
    case kReplace: return replacement_vjp(data, rows, updates, g);
    default: break;
  }
  // The elements that equal the minimum or maximum share its cotangent.
  const Value data_wins = equal(data, y);
  const Value update_wins = equal(updates, look_up_in_batches(y, rows));
  const Value count = scatter_rows(ir::cast(data_wins, DType::I32), rows,
                                   ir::cast(update_wins, DType::I32), Op::Add);
  const Value grad = div(g, ir::cast(count, g->dtype()));
  return {{data, where(data_wins, grad, 0)},
          {updates, where(update_wins, look_up_in_batches(grad, rows), 0)}};
}

}  // namespace weft::ops::gradient
