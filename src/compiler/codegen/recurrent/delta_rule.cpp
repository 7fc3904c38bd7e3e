// Linear attention. The columns of a head's state do not depend on each other, so a cluster of
// threads keeps one column in its registers through all the steps.
#include "base/math.h"
#include "compiler/codegen/launch.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/codegen/templates.h"
#include "compiler/codegen/tile.h"
#include "graph/ops/recurrent.h"

namespace weft::codegen {

std::string emit_delta_rule(const Context& context) {
  constexpr int kThreads = 64;
  constexpr int kOwnElements = 16;
  Builder& builder = context.builder;
  const ops::DeltaRule parts = ops::DeltaRule::of(*context.anchor());
  const int64_t depth = parts.state->dim(1).offset();
  const Dim& width = parts.state->dim(2);
  const Dim& steps = parts.keys->dim(1);
  const int64_t sharing = parts.queries->dim(2).offset();

  const int peers = power_of_two_within(depth / kOwnElements, kThreads);
  const int columns = kThreads / peers;
  const Launch ids = launch(builder, kThreads, {parts.state->dim(0), ceil_div(width, columns)});
  const Cluster cluster(builder, ids.thread, peers, columns, false);
  const Dim& head = ids.group[0];
  const Dim column = ids.group[1] * columns + cluster.index();

  // A thread's share of a list along K.
  using Quads = std::vector<Expr>;
  const auto own_quad = [&](int64_t i) { return quad_lanes(cluster.member() + i * peers); };
  const auto read_quads = [&](const ir::Value& source, Dims at, size_t axis) {
    Quads quads(ceil_div(depth, int64_t{peers} * kLanes));
    for (int64_t i = 0; i < std::ssize(quads); ++i) {
      at[axis] = own_quad(i);
      quads[i] = splat(context.reader.read_or(source, at, 0.0F).value, kLanes);
    }
    return quads;
  };
  const auto dot = [&](const Quads& a, const Quads& b) {
    Expr sum = a[0] * b[0];
    for (size_t i = 1; i < a.size(); ++i) sum = fma(a[i], b[i], sum);
    return cluster.reduce(ir::Op::Add, {DType::F32, sum[0] + sum[1] + (sum[2] + sum[3])}, 1).value;
  };
  const auto write = [&](const Dim& row, const Expr& value) {
    context.writer.prepare_result({head, row, column}, {DType::F32, value});
    context.writer.flush();
  };

  const Variables carried(builder, read_quads(parts.state, {head, 0, column}, 1));
  builder.loop(steps, [&](const Dim& step) {
    const auto read_own = [&](const ir::Value& source) {
      return context.reader.read_or(source, {head, step, column}, 0.0F).value;
    };
    const Quads keys = read_quads(parts.keys, {head, step, 0}, 2);
    const Quads decays = read_quads(parts.decays, {head, step, 0}, 2);
    Quads state = carried.get();
    for (size_t i = 0; i < state.size(); ++i) state[i] = state[i] * decays[i];
    Expr written = read_own(parts.values);
    if (parts.rates) written = read_own(parts.rates) * (written - dot(keys, state));
    for (size_t i = 0; i < state.size(); ++i) state[i] = fma(keys[i], written, state[i]);
    carried.set(state);
    for (int64_t query = 0; query < sharing; ++query) {
      const Expr output = dot(read_quads(parts.queries, {head, step, query, 0}, 3), state);
      builder.if_then(builder.within(cluster.member(), 1),
                      [&] { write(step * sharing + query, output); });
    }
    if (!cluster.is_within_subgroup()) builder.barrier();
  });
  const Quads state = carried.get();
  for (int64_t i = 0; i < std::ssize(state); ++i) write(steps * sharing + own_quad(i), state[i]);
  return "delta_rule";
}

}  // namespace weft::codegen
