// Reductions over one set of axes, with the work between and after them. This is softmax, the
// norms, pooling, depthwise convolution, and a matrix times a vector.
#include <algorithm>

#include "codegen/launch.h"
#include "codegen/reduce_geometry.h"
#include "codegen/templates.h"
#include "ir/primitives.h"

namespace weft::codegen {
namespace {

using kernel::Element;
using kernel::ElementMemory;
using kernel::Expr;
using kernel::kLanes;
using Lanes = ReduceGeometry::Lanes;

class ReduceEmitter {
 public:
  explicit ReduceEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        geometry_(choose_reduce_geometry(context.item, context.layouts, builder_.target())) {}

  std::string emit() {
    const int positions = geometry_.positions_per_thread;
    const int per_row = geometry_.threads_per_row;
    const int group_rows = geometry_.rows_per_group;
    const Dim rows = geometry_.rows / positions;
    builder_.require_indexable(geometry_.rows * kLanes);
    const Launch ids = launch(builder_, per_row * group_rows, {ceil_div(rows, group_rows)});
    local_row_ = geometry_.rows_innermost ? ids.thread % group_rows : ids.thread / per_row;
    peer_ = geometry_.rows_innermost ? ids.thread / group_rows : ids.thread % per_row;
    // Threads past the last row repeat it, so that they reach the barriers.
    const Dim row = ids.group[0] * group_rows + local_row_;
    has_row_ = builder_.within(row, rows);
    for (int position = 0; position < positions; ++position) {
      emit_row(row_coordinates(builder_.clamp(row, rows), position));
    }
    context_.writer.flush();
    return reduce_program_name(context_.item);
  }

 private:
  /// The start of a row in the frame.
  Dims row_coordinates(const Dim& row, int position) const {
    Dims extents = pick(context_.item.frame, geometry_.row_axes);
    const int positions = geometry_.positions_per_thread;
    const size_t blocked = extents.size() - 2;
    if (positions > 1) extents[blocked] = extents[blocked] / positions;
    Dims kept = unflatten(geometry_.lanes == Lanes::Rows ? kernel::quad_lanes(row) : row, extents);
    if (positions > 1) kept[blocked] = kept[blocked] * positions + position;
    return with_axes(Dims(context_.item.frame.size()), geometry_.row_axes, kept);
  }

  static Dims with_axes(Dims at, const std::vector<int>& axes, const Dims& values) {
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = values[i];
    return at;
  }

  /// Visits this thread's share of the row. `inside` is false for the steps past its end.
  void for_each_column(const Dims& row,
                       const std::function<void(const Dims& at, const Expr& inside)>& visit) {
    const Dims extents = pick(context_.item.frame, geometry_.column_axes);
    const Dim steps = ceil_div(geometry_.columns, geometry_.threads_per_row);
    for_each_step(builder_, steps, geometry_.unroll, [&](const Dim& step) {
      const Dim wanted = step * geometry_.threads_per_row + peer_;
      Dim column = builder_.clamp(wanted, geometry_.columns);
      if (geometry_.lanes == Lanes::Columns) column = kernel::quad_lanes(column);
      visit(with_axes(row, geometry_.column_axes, unflatten(column, extents)),
            builder_.within(wanted, geometry_.columns));
    });
  }

  /// Folds the partial results of a row's threads as far as they share a subgroup. Gives how many
  /// neighbouring peers then hold the same result.
  int fold_within_subgroups(ir::Op combiner, Element& partial) const {
    const Target& target = builder_.target();
    const int threads = geometry_.threads_per_row * geometry_.rows_per_group;
    if (target.subgroup_size == 0 || threads % target.max_subgroup_size != 0) return 1;
    const int stride = geometry_.rows_innermost ? geometry_.rows_per_group : 1;
    int folded = 1;
    for (; folded < geometry_.threads_per_row && folded * stride < target.subgroup_size;
         folded *= 2) {
      partial = compute(combiner, partial, shuffle_xor(partial, folded * stride));
    }
    return folded;
  }

  /// Folds the partial results of a row's threads, so that each of them has the whole.
  Element fold_across_threads(ir::Op combiner, Element partial) {
    constexpr int kRadix = 16;
    const int lanes = geometry_.lanes == Lanes::Rows ? kLanes : 1;
    const int alike = fold_within_subgroups(combiner, partial);
    const Dim team = peer_ / alike;
    for (int count = geometry_.threads_per_row / alike; count > 1;) {
      const auto shared =
          ElementMemory::shared(builder_, partial.dtype, lanes, count * geometry_.rows_per_group);
      const auto slot = [&](const Dim& peer) {
        return geometry_.rows_innermost ? peer * geometry_.rows_per_group + local_row_
                                        : local_row_ * count + peer;
      };
      builder_.if_then(builder_.within(team, count) & builder_.within(peer_ % alike, 1),
                       [&] { shared.store(slot(team % count), partial); });
      builder_.barrier();
      const int fan_in =
          count <= kRadix ? count : (count > kRadix * kRadix / 2 ? kRadix : kRadix / 2);
      const int left = count / fan_in;
      std::vector<Element> parts;
      parts.reserve(fan_in);
      for (int i = 0; i < fan_in; ++i) parts.push_back(shared.load(slot(team % left + i * left)));
      partial = fold_pairwise(combiner, parts);
      count = left;
    }
    return partial;
  }

  static Element fold_pairwise(ir::Op combiner, std::span<const Element> parts) {
    if (parts.size() == 1) return parts.front();
    const Element first = fold_pairwise(combiner, parts.first(parts.size() / 2));
    return compute(combiner, first, fold_pairwise(combiner, parts.subspan(parts.size() / 2)));
  }

  Element reduce_row(const ir::Value& anchor, const Dims& row) {
    const ir::Op combiner = anchor->attributes().combiner;
    const Element identity = constant(builder_, ir::identity_of(combiner, anchor->dtype()));
    const auto total =
        ElementMemory::variable(identity, geometry_.lanes == Lanes::None ? 1 : kLanes);
    for_each_column(row, [&](const Dims& at, const Expr& inside) {
      const Element value = convert(context_.reader.read(anchor->input(), at), anchor->dtype());
      total.assign(compute(combiner, total.load(), select(inside, value, identity)));
    });
    Element partial = total.load();
    if (geometry_.lanes == Lanes::Columns) {
      partial = fold_pairwise(combiner, std::array{partial[0], partial[1], partial[2], partial[3]});
    }
    return fold_across_threads(combiner, partial);
  }

  void emit_row(const Dims& row) {
    for (const ir::Value& anchor : context_.item.anchors) {
      context_.reader.define(anchor, reduce_row(anchor, row));
    }
    Writer& writer = context_.writer;
    if (!std::ranges::all_of(context_.item.outputs, &schedule::Write::per_row)) {
      const bool in_loop =
          ceil_div(geometry_.columns, geometry_.threads_per_row).bounds().max > geometry_.unroll;
      for_each_column(row, [&](const Dims& at, const Expr& inside) {
        writer.prepare(at, has_row_ & inside);
        if (in_loop) writer.flush();
      });
    }
    writer.prepare(row, has_row_ & builder_.within(peer_, 1), true);
  }

  const Context& context_;
  kernel::Builder& builder_;
  ReduceGeometry geometry_;
  Dim local_row_;  // Within the workgroup.
  Dim peer_;       // Among the threads of the row.
  Expr has_row_;
};

}  // namespace

std::string emit_reduce(const Context& context) { return ReduceEmitter(context).emit(); }

}  // namespace weft::codegen
