// Flash decoding: attention for so few queries that a tile of them would be mostly empty. A
// workgroup has one query. Each cluster of its threads walks its own keys with an online softmax, a
// vector of features to a thread, and the clusters' sums are combined at the end.
#include <cmath>
#include <limits>

#include "compiler/codegen/attention/workgroup.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/kernel/float_math.h"
#include "compiler/select/key_blocks.h"

namespace weft::codegen {
namespace {

/// Whether any of four keys can have weight, given the row's highest score so far.
Expr may_attend(const AttentionWorkgroup& group, const Dim& first_key, const Expr& row_max) {
  constexpr kernel::Type kVector{Base::F32, kLanes};
  Builder& builder = row_max.builder();
  const Expr mask = group.scores({0, first_key, builder.number(kVector, 0)});
  const Expr highest_weightless =
      select(row_max > selection::kOrdinaryScore, builder.number(kVector, selection::kMaskedScore),
             -HUGE_VAL);
  return reduce_lanes(kernel::operator|, ~((mask <= highest_weightless) & ~is_nan(mask)));
}

}  // namespace

void emit_row_attention(const Context& context, const RowAttentionTiles& tiles) {
  Builder& builder = context.builder;
  const AttentionWorkgroup group(context, 1, tiles.clusters * kLanes,
                                 tiles.clusters * tiles.cluster_size);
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

  const auto attend = [&](const Dim& block) {
    const Dim first = block + own_keys;
    std::array<Expr, kLanes> values;  // Fetched with the keys, so that the waits overlap.
    const Expr partials = kernel::compose_lanes([&](int i) {
      values.at(i) = group.read_values(first + i, own_features);
      return reduce_lanes(kernel::operator+, query * group.read_keys(first + i, own_features));
    });
    const Expr scores = group.scores({0, first, reduce(features, ir::Op::Add, partials)});
    const Expr before = builder.load(row_max);
    const Expr highest = max(before, reduce_lanes(kernel::max, scores));
    const Expr rescale = group.weight(before, highest);
    const Expr weights = group.weight(scores, highest);
    Expr weighted = builder.load(sums) * rescale;
    for (int i = 0; i < kLanes; ++i) weighted = fma(values.at(i), weights[i], weighted);
    builder.assign(row_max, highest);
    builder.assign(total,
                   fma(builder.load(total), rescale, reduce_lanes(kernel::operator+, weights)));
    builder.assign(sums, weighted);
    builder.barrier();
  };
  const ops::Attention& parts = group.parts();
  if (!parts.has_mask() || parts.keys->dim(-2).bounds().max <= int64_t{kLanes} * tiles.clusters) {
    group.for_each_block(attend);
  } else {
    // The threads vote on skipping each block. A summary of the mask would take more dispatches.
    const MemoryRef last_needed = builder.shared({Base::U32}, 1);
    builder.if_then(builder.within(group.thread(), 1),
                    [&] { builder.store(last_needed, 0, builder.literal({Base::U32}, ~0U)); });
    builder.barrier();
    group.for_each_block([&](const Dim& block) {
      const Expr number = builder.value_of(block);
      builder.if_then(may_attend(group, block + own_keys, builder.load(row_max)),
                      [&] { builder.store(last_needed, 0, number); });
      builder.if_then(builder.uniform_load(last_needed, 0) == number, [&] { attend(block); });
    });
  }

  const Expr share =
      group.weight(builder.load(row_max), reduce(across, ir::Op::Max, builder.load(row_max)));
  const Expr all_sums = reduce(across, ir::Op::Add, builder.load(sums) * share);
  const Expr all_weights = reduce(across, ir::Op::Add, builder.load(total) * share);
  builder.return_if(~builder.within(across.member(), 1));
  group.prepare(0, features.member(), group.average(all_sums, all_weights));
  group.flush();
}

}  // namespace weft::codegen
