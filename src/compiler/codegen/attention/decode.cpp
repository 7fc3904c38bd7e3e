// Attention for a few queries, as in decoding, where a tile of them would be mostly empty. A
// workgroup has one query. Each of its teams walks its own keys with a running softmax, a vector of
// features to a thread, and the teams' sums are joined at the end.
#include <limits>

#include "compiler/codegen/attention/frame.h"
#include "compiler/codegen/reduce/team.h"

namespace weft::codegen {

void emit_row_attention(const Context& context, const RowAttentionTiles& tiles) {
  using kernel::Expr;
  kernel::Builder& builder = context.builder;
  const AttentionFrame frame(context, 1, tiles.teams * tiles.team_size);
  const Team features(builder, frame.thread(), tiles.team_size, tiles.teams, false);
  const Team across(builder, frame.thread(), tiles.teams, tiles.team_size, true);
  const auto fold = [](const Team& team, ir::Op combiner, const Expr& own) {
    return team.fold(combiner, {DType::F32, own}, own.type().lanes).value;
  };
  const auto variable = [&](int lanes, double value) {
    return builder.variable(builder.number({kernel::Base::F32, lanes}, value));
  };
  const kernel::MemoryRef peak = variable(1, std::numeric_limits<float>::lowest());
  const kernel::MemoryRef total = variable(1, 0);
  const kernel::MemoryRef sums = variable(kLanes, 0);
  const Dim own_features = kernel::quad_lanes(features.member());
  const Dim own_keys = features.index() * kLanes;
  const Expr query = frame.read_queries(0, own_features);

  const auto needs = [&](const Dim& block) {
    return frame.may_attend(0, block + own_keys, builder.load(peak));
  };
  const auto attend = [&](const Dim& block) {
    const Dim first = block + own_keys;
    std::array<Expr, kLanes> values;  // Fetched with the keys, so that the waits overlap.
    const Expr partials = kernel::compose_lanes([&](int i) {
      values.at(i) = frame.read_values(first + i, own_features);
      return fold_lanes(kernel::operator+, query * frame.read_keys(first + i, own_features));
    });
    const Expr scores = frame.scores(0, first, fold(features, ir::Op::Add, partials));
    const Expr before = builder.load(peak);
    const Expr highest = max(before, fold_lanes(kernel::max, scores));
    const Expr shrink = exp(before - highest);
    const Expr weights = exp(scores - highest);
    Expr weighted = builder.load(sums) * shrink;
    for (int i = 0; i < kLanes; ++i) weighted = fma(values.at(i), weights[i], weighted);
    builder.assign(peak, highest);
    builder.assign(total, fma(builder.load(total), shrink, fold_lanes(kernel::operator+, weights)));
    builder.assign(sums, weighted);
    builder.barrier();
  };
  frame.for_each_block(tiles.teams * kLanes, {.needs = needs, .visit = attend});

  const Expr share = exp(builder.load(peak) - fold(across, ir::Op::Max, builder.load(peak)));
  const Expr all_sums = fold(across, ir::Op::Add, builder.load(sums) * share);
  const Expr all_weights = fold(across, ir::Op::Add, builder.load(total) * share);
  builder.return_if(~builder.within(across.member(), 1));
  frame.prepare(0, features.member(), all_sums, all_weights);
  context.writer.flush();
}

}  // namespace weft::codegen
