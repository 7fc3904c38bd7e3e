// A running fold along one axis. A workgroup takes a row, and each of its threads a stretch of it:
// first to total the stretch, and then, knowing the totals before it, to write it.
#include <algorithm>
#include <bit>

#include "codegen/launch.h"
#include "codegen/templates.h"
#include "ir/primitives.h"

namespace weft::codegen {

using kernel::Element;
using kernel::ElementMemory;

std::string emit_scan(const Context& context) {
  kernel::Builder& builder = context.builder;
  const ir::Value& anchor = context.item.anchors.front();
  const ir::Op combiner = anchor->attributes().combiner;
  const Scalar identity = ir::identity_of(combiner, anchor->dtype());
  const Dim& length = anchor->dim(anchor->axis());
  Dims rows = anchor->shape();
  rows[anchor->axis()] = 1;

  constexpr int64_t kShortestStretch = 16;
  const int64_t useful =
      std::min(length.typical() / kShortestStretch,
               threads_to_fill(builder.target()) / std::max<int64_t>(product(rows).typical(), 1));
  const auto threads = static_cast<int>(std::bit_floor(static_cast<uint64_t>(
      std::clamp<int64_t>(useful, 1, std::min(256, builder.target().max_workgroup_threads)))));
  const Launch ids = threads > 1 ? launch(builder, threads, rows)
                                 : Launch{0, unflatten(launch_over(builder, rows, 1), rows)};

  const Dim stretch = ceil_div(length, threads);
  const auto running = ElementMemory::variable(constant(builder, identity), 1);
  const auto advance = [&](const Dim& step) {
    Dims at = ids.group;
    at[anchor->axis()] = ids.thread * stretch + step;
    running.assign(
        compute(combiner, running.load(), context.reader.read_or(anchor->input(), at, identity)));
    return at;
  };
  if (threads > 1) {
    builder.loop(stretch, advance);
    const auto totals = ElementMemory::shared(builder, anchor->dtype(), 1, threads);
    totals.store(ids.thread, running.load());
    builder.barrier();
    running.assign(constant(builder, identity));
    builder.loop(threads, [&](const Dim& other) {
      const Element so_far = running.load();
      running.assign(select(builder.value_of(other) < builder.value_of(ids.thread),
                            compute(combiner, so_far, totals.load(other)), so_far));
    });
  }
  builder.loop(stretch, [&](const Dim& step) {
    const Dims at = advance(step);
    context.writer.prepare_result(at, running.load());
    context.writer.flush();
  });
  return "scan";
}

}  // namespace weft::codegen
