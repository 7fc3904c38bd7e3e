// Flash decoding: attention for so few queries that a tile of them would be mostly empty. A
// workgroup has up to four, and one part of the keys. Each cluster of its threads walks its own
// keys with an online softmax, a few features to a thread, and the clusters' sums are combined at
// the end.
#include <cmath>
#include <limits>

#include "compiler/codegen/attention/workgroup.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/codegen/tile.h"
#include "compiler/kernel/float_math.h"
#include "compiler/select/key_blocks.h"

namespace weft::codegen {
namespace {

class RowAttentionEmitter {
 public:
  RowAttentionEmitter(const Context& context, const RowAttentionTiles& tiles)
      : builder_(context.builder),
        tiles_(tiles),
        group_(context, tiles.queries, tiles.keys(), tiles.threads()),
        cluster_(builder_, group_.thread(), tiles.cluster_size, tiles.clusters, false),
        maxima_(variables(tiles.queries, 1, std::numeric_limits<float>::lowest())),
        totals_(variables(tiles.queries, 1, 0)),
        sums_(variables(tiles.queries * tiles.quads, kLanes, 0)) {
    for (int i = 0; i < tiles.queries * tiles.quads; ++i) {
      queries_.push_back(group_.read_queries(i / tiles.quads, own_features(i % tiles.quads)));
    }
  }

  void emit() const {
    const ops::Attention& parts = group_.parts();
    if (!parts.has_mask() || parts.keys->dim(-2).bounds().max <= tiles_.keys()) {
      group_.for_each_block([&](const Dim& block) { attend(block); });
    } else {
      attend_to_needed_blocks();
    }
    combine_clusters();
  }

 private:
  static constexpr kernel::Type kVector{Base::F32, kLanes};

  Variables variables(int count, int lanes, double value) const {
    return {builder_, std::vector(count, builder_.number({Base::F32, lanes}, value))};
  }
  Dim own_features(int quad) const { return quad_lanes(cluster_.member() * tiles_.quads + quad); }
  Dim first_key(const Dim& block) const { return block + cluster_.index() * kLanes; }

  void attend(const Dim& block) const {
    const Dim first = first_key(block);
    // The values are fetched with the keys, so that the waits overlap.
    std::vector<Expr> keys;
    std::vector<Expr> values;
    for (int i = 0; i < kLanes * tiles_.quads; ++i) {
      keys.push_back(group_.read_keys(first + i / tiles_.quads, own_features(i % tiles_.quads)));
      values.push_back(
          group_.read_values(first + i / tiles_.quads, own_features(i % tiles_.quads)));
    }
    for (int query = 0; query < tiles_.queries; ++query) {
      const Expr partials = kernel::compose_lanes([&](int key) {
        Expr sum = builder_.number({Base::F32}, 0);
        for (int i = 0; i < kLanes * tiles_.quads; ++i) {
          sum = fma(queries_[query * tiles_.quads + i / kLanes][i % kLanes],
                    keys[key * tiles_.quads + i / kLanes][i % kLanes], sum);
        }
        return sum;
      });
      const Expr products = cluster_.reduce(ir::Op::Add, {DType::F32, partials}, kLanes).value;
      accumulate(query, group_.scores({query, first, products}), values);
    }
    if (!cluster_.is_within_subgroup()) builder_.barrier();
  }

  void accumulate(int query, const Expr& scores, const std::vector<Expr>& values) const {
    const Expr before = builder_.load(maxima_[query]);
    const Expr highest = max(before, reduce_lanes(kernel::max, scores));
    const Expr rescale = group_.weight(before, highest);
    const Expr weights = group_.weight(scores, highest);
    builder_.assign(maxima_[query], highest);
    builder_.assign(totals_[query], fma(builder_.load(totals_[query]), rescale,
                                        reduce_lanes(kernel::operator+, weights)));
    for (int quad = 0; quad < tiles_.quads; ++quad) {
      const MemoryRef sums = sums_[query * tiles_.quads + quad];
      Expr weighted = builder_.load(sums) * rescale;
      for (int key = 0; key < kLanes; ++key) {
        weighted = fma(values[key * tiles_.quads + quad], weights[key], weighted);
      }
      builder_.assign(sums, weighted);
    }
  }

  /// Whether any of the cluster's keys can have weight, given each row's highest score so far.
  Expr may_attend(const Dim& block) const {
    Expr any = builder_.boolean(false);
    for (int query = 0; query < tiles_.queries; ++query) {
      const Expr mask = group_.scores({query, first_key(block), builder_.number(kVector, 0)});
      const Expr highest_weightless =
          select(builder_.load(maxima_[query]) > selection::kOrdinaryScore,
                 builder_.number(kVector, selection::kMaskedScore), -HUGE_VAL);
      any = any | reduce_lanes(kernel::operator|, ~((mask <= highest_weightless) & ~is_nan(mask)));
    }
    return any;
  }

  /// The threads vote on skipping each block. A summary of the mask would take more dispatches.
  void attend_to_needed_blocks() const {
    const MemoryRef last_needed = builder_.shared({Base::U32}, 1);
    builder_.if_then(builder_.within(group_.thread(), 1),
                     [&] { builder_.store(last_needed, 0, builder_.literal({Base::U32}, ~0U)); });
    builder_.barrier();
    group_.for_each_block([&](const Dim& block) {
      const Expr number = builder_.value_of(block);
      builder_.if_then(may_attend(block), [&] { builder_.store(last_needed, 0, number); });
      builder_.if_then(builder_.uniform_load(last_needed, 0) == number, [&] { attend(block); });
    });
  }

  /// The clusters agree on each row's maximum and total. Their sums then pass through shared
  /// memory, and each thread adds up a few vectors.
  void combine_clusters() const {
    const Cluster across(builder_, group_.thread(), tiles_.clusters, tiles_.cluster_size, true);
    const auto by_query = [&](const Variables& own) {
      return kernel::compose_lanes([&](int i) { return builder_.load(own[i % tiles_.queries]); });
    };
    const Expr own_maxima = by_query(maxima_);
    const Expr highest = across.reduce(ir::Op::Max, {DType::F32, own_maxima}, kLanes).value;
    const Expr shares = group_.weight(own_maxima, highest);
    const int vectors = tiles_.queries * tiles_.quads * tiles_.cluster_size;
    const MemoryRef shared = builder_.shared(kVector, tiles_.clusters * vectors);
    for (int i = 0; i < tiles_.queries * tiles_.quads; ++i) {
      builder_.store(shared,
                     cluster_.index() * vectors + i * tiles_.cluster_size + cluster_.member(),
                     builder_.load(sums_[i]) * shares[i / tiles_.quads]);
    }
    const Expr totals =
        across.reduce(ir::Op::Add, {DType::F32, by_query(totals_) * shares}, kLanes).value;
    if (across.is_within_subgroup()) builder_.barrier();
    builder_.rolled_loop(ceil_div(vectors, tiles_.threads()), [&](const Dim& turn) {
      const Dim place = turn * tiles_.threads() + group_.thread();
      const Dim vector = builder_.clamp(place, vectors);
      const Dims at = unflatten(vector, Dims{tiles_.queries, tiles_.quads, tiles_.cluster_size});
      const auto of_query = [&](const Expr& all) {
        Expr own = all[0];
        for (int i = 1; i < tiles_.queries; ++i)
          own = select(builder_.value_of(at[0]) == i, all[i], own);
        return own;
      };
      builder_.if_then(builder_.within(place, vectors), [&] {
        const MemoryRef sums = builder_.variable(builder_.number(kVector, 0));
        builder_.loop(tiles_.clusters, [&](const Dim& cluster) {
          builder_.assign(sums,
                          builder_.load(sums) + builder_.load(shared, cluster * vectors + vector));
        });
        write(at[0], at[2] * tiles_.quads + at[1], builder_.load(sums), of_query(highest),
              of_query(totals));
      });
    });
  }

  void write(const Dim& query, const Dim& quad, const Expr& sums, const Expr& highest,
             const Expr& total) const {
    const auto store = [&](const Dim& place, const Expr& result) {
      group_.prepare(query, place, result);
      group_.flush();
    };
    if (tiles_.max_parts == 1) return store(quad, group_.average(sums, total));
    const Dim quads = group_.parts().values->dim(-1) / kLanes;
    const Dim first = group_.part() * (quads + 1);
    const Expr zero = builder_.number({Base::F32}, 0);
    builder_.if_then(builder_.within(quad, quads), [&] { store(first + quad, sums); });
    builder_.if_then(builder_.within(quad, 1),
                     [&] { store(first + quads, kernel::compose({highest, total, zero, zero})); });
  }

  Builder& builder_;
  RowAttentionTiles tiles_;
  AttentionWorkgroup group_;
  Cluster cluster_;
  Variables maxima_;
  Variables totals_;
  Variables sums_;  // By query, and then by quad of features; so are the queries.
  std::vector<Expr> queries_;
};

}  // namespace

void emit_row_attention(const Context& context, const RowAttentionTiles& tiles) {
  RowAttentionEmitter(context, tiles).emit();
}

}  // namespace weft::codegen
