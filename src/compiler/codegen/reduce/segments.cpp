// ReduceSegments: a thread for each vector of the result walks its own segment, always in the same
// order. It takes the ragged ends from each level of the pyramid, and the middle from the next.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/reduce/step.h"
#include "graph/ops/scatter.h"

namespace weft::codegen {

std::string emit_segments(const Context& context) {
  constexpr int kFanIn = ops::Segments::kFanIn;
  constexpr size_t kFirstLevel = 3;
  Builder& builder = context.builder;
  const ir::Node& node = *context.anchor();
  const bool vectors = node.dim(1).divisible_by(kLanes) && !context.item.computes_doubles();
  const Dim block = launch_over(builder, node.shape(), vectors ? kLanes : 1);
  const Dims at = unflatten(vectors ? quad_lanes(block) : block, node.shape());

  const auto total = ElementMemory::variable(ReduceStep::start(context), vectors ? kLanes : 1);
  // Two rows are in flight at a time, as each waits first for its index and then for its data.
  const auto walk = [&](const ir::Value& level, const Expr& count, int64_t most,
                        const std::function<Expr(const Expr& step)>& row_at) {
    const Dim steps = builder.bind(count, most + 1);
    for_each_step(builder, steps, 2, [&](const Dim& step) {
      const Expr row = min(row_at(builder.value_of(step)), builder.value_of(level->dim(0) - 1));
      const Element term = context.reader.read(level, {builder.bind(row, level->dim(0)), at[1]});
      const ReduceStep next{node.attributes().combiner, convert(term, node.dtype())};
      total.assign(next.only_if(builder.value_of(step) < count).after(total.load()));
    });
  };
  const auto bound = [&](size_t input) {
    return bitcast(context.reader.read(node.input(input), {at[0]}).value, Base::U32);
  };
  Expr begin = bound(1);
  Expr end = bound(2);
  ir::Value level = node.input(0);
  for (const ir::Value& above : std::span(node.inputs()).subspan(kFirstLevel)) {
    const Expr head_end = min((begin + (kFanIn - 1)) / kFanIn * kFanIn, end);
    const Expr tail = max(end / kFanIn * kFanIn, head_end);
    const Expr head = head_end - begin;
    walk(level, head + (end - tail), int64_t{2} * kFanIn,
         [&](const Expr& step) { return select(step < head, begin + step, tail + (step - head)); });
    begin = head_end / kFanIn;
    end = tail / kFanIn;
    level = above;
  }
  walk(level, end - begin, node.property<ops::Segments>().most_in_last_level,
       [&](const Expr& step) { return begin + step; });
  context.writer.prepare_result(at, total.load());
  context.writer.flush();
  return "segments";
}

}  // namespace weft::codegen
