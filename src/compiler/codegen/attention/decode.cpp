// Flash decoding: attention for so few queries that a tile of them would be mostly empty. A
// workgroup has one query. Each cluster of its threads walks its own keys with an online softmax, a
// vector of features to a thread, and the clusters' sums are combined at the end.
#include <limits>

#include "compiler/codegen/attention/workgroup.h"
#include "compiler/codegen/reduce/cluster.h"

namespace weft::codegen {

void emit_row_attention(const Context& context, const RowAttentionTiles& tiles) {
  Builder& builder = context.builder;
  const AttentionWorkgroup group(context, 1, tiles.clusters * tiles.cluster_size);
  const Cluster features(builder, group.thread(), tiles.cluster_size, tiles.clusters, false);
  const Cluster across(builder, group.thread(), tiles.clusters, tiles.cluster_size, true);
  const auto reduce = [](const Cluster& cluster, ir::Op combiner, const Expr& own) {
    return cluster.reduce(combiner, {DType::F32, own}, own.type().lanes).value;
  };
  const auto variable = [&](int lanes, double value) {
    return builder.variable(builder.number({Base::F32, lanes}, value));
  };
  const MemoryRef row_max = variable(1, std::numeric_limits<float>::lowest());
  const MemoryRef total = variable(1, 0);
  const MemoryRef sums = variable(kLanes, 0);
  const Dim own_features = quad_lanes(features.member());
  const Dim own_keys = features.index() * kLanes;
  const Expr query = group.read_queries(0, own_features);

  const auto needs = [&](const Dim& block) {
    return group.may_attend(0, block + own_keys, builder.load(row_max));
  };
  const auto attend = [&](const Dim& block) {
    const Dim first = block + own_keys;
    std::array<Expr, kLanes> values;  // Fetched with the keys, so that the waits overlap.
    const Expr partials = kernel::compose_lanes([&](int i) {
      values.at(i) = group.read_values(first + i, own_features);
      return reduce_lanes(kernel::operator+, query * group.read_keys(first + i, own_features));
    });
    const Expr scores = group.scores(0, first, reduce(features, ir::Op::Add, partials));
    const Expr before = builder.load(row_max);
    const Expr highest = max(before, reduce_lanes(kernel::max, scores));
    const Expr rescale = exp(before - highest);
    const Expr weights = exp(scores - highest);
    Expr weighted = builder.load(sums) * rescale;
    for (int i = 0; i < kLanes; ++i) weighted = fma(values.at(i), weights[i], weighted);
    builder.assign(row_max, highest);
    builder.assign(total,
                   fma(builder.load(total), rescale, reduce_lanes(kernel::operator+, weights)));
    builder.assign(sums, weighted);
    builder.barrier();
  };
  group.for_each_block(tiles.clusters * kLanes, {.needs = needs, .visit = attend});

  const Expr share =
      exp(builder.load(row_max) - reduce(across, ir::Op::Max, builder.load(row_max)));
  const Expr all_sums = reduce(across, ir::Op::Add, builder.load(sums) * share);
  const Expr all_weights = reduce(across, ir::Op::Add, builder.load(total) * share);
  builder.return_if(~builder.within(across.member(), 1));
  group.prepare(0, features.member(), all_sums, all_weights);
  group.flush();
}

}  // namespace weft::codegen
