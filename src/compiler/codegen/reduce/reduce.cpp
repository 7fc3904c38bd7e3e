// Reductions over one set of axes, with the elementwise work between and after them: softmax, the
// norms, pooling, depthwise convolution, and GEMV.
#include <algorithm>

#include "compiler/codegen/launch.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/codegen/reduce/geometry.h"
#include "compiler/codegen/templates.h"
#include "graph/ir/primitives.h"

namespace weft::codegen {
namespace {

using Lanes = ReduceGeometry::Lanes;

class ReduceEmitter {
 public:
  explicit ReduceEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        geometry_(choose_reduce_geometry(context.item, context.layouts, builder_.target())),
        blocks_(geometry_.rows / geometry_.rows_per_thread),
        ids_(launch(builder_, geometry_.threads_per_row * geometry_.rows_per_group,
                    {ceil_div(blocks_, geometry_.rows_per_group)})),
        cluster_(builder_, ids_.thread, geometry_.threads_per_row, geometry_.rows_per_group,
                 geometry_.rows_innermost) {}

  std::string emit() {
    builder_.require_indexable(geometry_.rows * kLanes);
    // Threads past the last row repeat it, so that they reach the barriers.
    const Dim block = ids_.group[0] * geometry_.rows_per_group + cluster_.index();
    for (int i = 0; i < geometry_.rows_per_thread; ++i) {
      rows_.push_back({row_coordinates(builder_.clamp(block, blocks_), i)});
    }
    for (const ir::Value& anchor : context_.item.anchors) reduce_rows(anchor);
    for (const Row& row : rows_) write(row, builder_.within(block, blocks_));
    context_.writer.flush();
    return reduce_program_name(context_.item);
  }

 private:
  struct Row {
    Dims start;                    // In the domain.
    std::vector<Element> results;  // Of the anchors so far.
  };

  /// Some of a thread's columns. `inside` is false for those past the row's end.
  using Visit = std::function<void(const Dims& columns, const Expr& inside)>;

  Dims row_coordinates(const Dim& block, int place) const {
    Dims extents = pick(context_.item.domain, geometry_.row_axes);
    const int count = geometry_.rows_per_thread;
    const size_t blocked = geometry_.blocked_axis;
    if (count > 1) extents[blocked] = extents[blocked] / count;
    Dims kept = unflatten(geometry_.lanes == Lanes::Rows ? quad_lanes(block) : block, extents);
    if (count > 1) kept[blocked] = kept[blocked] * count + place;
    return with_axes(Dims(context_.item.domain.size()), geometry_.row_axes, kept);
  }

  Dims point(const Row& row, const Dims& columns) const {
    return with_axes(row.start, geometry_.column_axes, columns);
  }

  void enter(const Row& row) const {
    for (size_t i = 0; i < row.results.size(); ++i) {
      context_.reader.define(context_.item.anchors[i], row.results[i]);
    }
  }

  /// Visits this thread's share of a row.
  void for_each_column(const Visit& visit) const {
    const Dims extents = pick(context_.item.domain, geometry_.column_axes);
    const Dim runs = geometry_.columns / geometry_.run;
    for_each_step(builder_, geometry_.steps(), geometry_.unroll, [&](const Dim& step) {
      const Dim wanted = step * geometry_.threads_per_row + cluster_.member();
      for (int i = 0; i < geometry_.run; ++i) {
        Dim column = builder_.clamp(wanted, runs) * geometry_.run + i;
        if (geometry_.lanes == Lanes::Columns) column = quad_lanes(column);
        visit(unflatten(column, extents), builder_.within(wanted, runs));
      }
    });
  }

  /// All of the thread's rows go through the columns together, and so share what they both load.
  void reduce_rows(const ir::Value& anchor) {
    const ir::Op combiner = anchor->attributes().combiner;
    const Element identity = constant(builder_, ir::identity_of(combiner, anchor->dtype()));
    std::vector<ElementMemory> totals;
    while (totals.size() < rows_.size()) {
      totals.push_back(
          ElementMemory::variable(identity, geometry_.lanes == Lanes::None ? 1 : kLanes));
    }
    for_each_column([&](const Dims& columns, const Expr& inside) {
      for (size_t i = 0; i < rows_.size(); ++i) {
        if (rows_.size() > 1) enter(rows_[i]);
        const Element value = convert(
            context_.reader.read(anchor->input(), point(rows_[i], columns)), anchor->dtype());
        totals[i].assign(compute(combiner, totals[i].load(), select(inside, value, identity)));
      }
    });
    std::vector<Element> partials;
    for (const ElementMemory& total : totals) {
      const Element own = total.load();
      partials.push_back(geometry_.lanes == Lanes::Columns
                             ? reduce_pairwise(combiner, std::array{own[0], own[1], own[2], own[3]})
                             : own);
    }
    reduce_across_threads(combiner, partials);
    enter(rows_.front());
  }

  void reduce_across_threads(ir::Op combiner, const std::vector<Element>& partials) {
    const bool has_lanes = geometry_.lanes == Lanes::Rows;
    if (!has_lanes && rows_.size() == kLanes) {  // As one vector, they wait at one barrier.
      const Element all = cluster_.reduce(
          combiner, kernel::compose({partials[0], partials[1], partials[2], partials[3]}), kLanes);
      for (int i = 0; i < kLanes; ++i) rows_[i].results.push_back(all[i]);
      return;
    }
    for (size_t i = 0; i < rows_.size(); ++i) {
      rows_[i].results.push_back(cluster_.reduce(combiner, partials[i], has_lanes ? kLanes : 1));
    }
  }

  void write(const Row& row, const Expr& has_row) const {
    Writer& writer = context_.writer;
    enter(row);
    if (!std::ranges::all_of(context_.item.outputs, &schedule::Write::per_row)) {
      const bool in_loop = geometry_.steps().bounds().max > geometry_.unroll;
      if (in_loop) writer.flush();
      for_each_column([&](const Dims& columns, const Expr& inside) {
        writer.prepare(point(row, columns), has_row & inside);
        if (in_loop) writer.flush();
      });
    }
    writer.prepare(row.start, has_row & builder_.within(cluster_.member(), 1), true);
  }

  const Context& context_;
  Builder& builder_;
  ReduceGeometry geometry_;
  Dim blocks_;  // Of rows, each for one cluster.
  Launch ids_;
  Cluster cluster_;
  std::vector<Row> rows_;
};

}  // namespace

std::string emit_reduce(const Context& context) { return ReduceEmitter(context).emit(); }

}  // namespace weft::codegen
