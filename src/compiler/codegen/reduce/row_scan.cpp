// A prefix scan along the innermost axis. The threads of a row take neighbouring vectors, so that
// loads and stores coalesce, and carry the running total from one such stretch to the next.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/codegen/reduce/step.h"
#include "graph/ir/primitives.h"

namespace weft::codegen {

void emit_row_scan(const Context& context, const std::vector<int>& row_axes, int threads_per_row) {
  constexpr int kFewestThreads = 64;
  Builder& builder = context.builder;
  const ir::Node& anchor = *context.anchor();
  const ir::Op combiner = anchor.attributes().combiner;
  const Dims extents = pick(anchor.shape(), row_axes);
  const int group_rows = std::max(kFewestThreads / threads_per_row, 1);
  const Launch ids =
      launch(builder, threads_per_row * group_rows, {ceil_div(product(extents), group_rows)});
  const Cluster cluster(builder, ids.thread, threads_per_row, group_rows, false);
  // Threads past the last row repeat it, so that they reach the barriers.
  const Dim row = ids.group[0] * group_rows + cluster.index();
  Dims at = with_axes(Dims(anchor.rank()), row_axes,
                      unflatten(builder.clamp(row, product(extents)), extents));

  const Scalar identity = ir::identity_of(combiner, anchor.dtype());
  const auto carry = ElementMemory::variable(ReduceStep::start(context), 1);
  builder.loop(ceil_div(anchor.dim(anchor.axis()), threads_per_row * kLanes), [&](const Dim& step) {
    at[anchor.axis()] = quad_lanes(step * threads_per_row + cluster.member());
    const Element quad = context.reader.read_or(anchor.input(), at, identity);
    std::array running{quad[0], quad[1], quad[2], quad[3]};
    for (size_t i = 1; i < running.size(); ++i) {
      running.at(i) = compute(combiner, running.at(i - 1), running.at(i));
    }
    const auto [before, total] = cluster.scan(combiner, running.back());
    const Element start = compute(combiner, carry.load(), before);
    carry.assign(compute(combiner, carry.load(), total));
    for (Element& each : running) each = compute(combiner, start, each);
    builder.if_then(builder.within(row, product(extents)), [&] {
      context.writer.prepare_result(at, kernel::compose(running));
      context.writer.flush();
    });
    if (!cluster.is_within_subgroup()) builder.barrier();
  });
}

}  // namespace weft::codegen
