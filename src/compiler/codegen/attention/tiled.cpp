// Flash attention without tensor cores. An online softmax keeps each row's running maximum and sum,
// and rescales its accumulators when the maximum rises, so the scores never leave the workgroup.
#include <bit>
#include <limits>

#include "base/math.h"
#include "base/os/platform.h"
#include "compiler/codegen/attention/workgroup.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {
namespace {

using ops::AttentionResult;

class AttentionEmitter {
 public:
  AttentionEmitter(const Context& context, const AttentionTiles& tiles)
      : builder_(context.builder),
        tiles_(tiles),
        tiling_(tiles_.tiling),
        group_(context, tiling_.queries(), tiling_.keys(), tiling_.threads()),
        value_quads_(tiles_.values.width / kLanes),
        value_threads_(std::min(tiling_.thread_columns,
                                static_cast<int>(std::bit_ceil<unsigned>(value_quads_)))),
        shared_(builder_.shared({Base::F32, kLanes}, tiles_.shared_size())),
        maxima_(builder_.variable(vector_of(std::numeric_limits<float>::lowest()))),
        sums_(builder_.variable(vector_of(0))) {
    std::tie(thread_row_, thread_column_) =
        thread_position(group_.thread(), tiling_.thread_rows, tiling_.thread_columns);
  }

  void emit() const {
    if (tiling_.depth == 0) {
      const Tile queries = tile(tiles_.queries, 0);
      queries.stage(queries.fetch([&](const Dim& query, const Dim& feature) {
        return group_.read_queries(query, feature);
      }));
    }
    const Accumulators results(builder_, 1,
                               static_cast<int>(ceil_div(value_quads_, value_threads_)));
    group_.for_each_block([&](const Dim& first_key) { attend(first_key, results); });
    write(results);
  }

 private:
  using Fetched = std::array<std::vector<Expr>, 2>;

  bool gives(AttentionResult result) const {
    // Only gradients ask for anything but the average.
    return kIsBrowser ? result == AttentionResult::Average : group_.parts().result == result;
  }
  bool has_given_maxima() const {
    return gives(AttentionResult::WeightedSum) || gives(AttentionResult::SlopeSum);
  }

  Expr vector_of(double value) const { return builder_.number({Base::F32, kLanes}, value); }
  Dim row(int i) const { return thread_row_ * kLanes + i; }

  // Where a row of threads is wider than the values, it splits into slices that share the keys.
  int slices() const { return tiling_.thread_columns / value_threads_; }
  Dim slice() const { return thread_column_ / value_threads_; }
  Dim value_quad(int j) const { return thread_column_ % value_threads_ + j * value_threads_; }

  Tile tile(const TileShape& shape, int base) const {
    return {builder_, shape, shared_, base, group_.thread(), tiling_.threads()};
  }

  /// Reduces a vector, with a lane for each query, over the threads of a row. Has a barrier.
  Expr reduce_rows(Combiner combine, const Expr& own) const {
    const Dim first = thread_row_ * tiles_.statistics_pitch() + tiles_.statistics_base();
    builder_.store(shared_, first + thread_column_, own);
    builder_.barrier();
    Expr all = builder_.load(shared_, first);
    for (int column = 1; column < tiling_.thread_columns; ++column) {
      all = combine(all, builder_.load(shared_, first + column));
    }
    return all;
  }

  /// Adds the product of this thread's rows of `left` with `right`, over `count` quads of depth
  /// from the `firsts` of each. The loop is unrolled by a few quads.
  void multiply(const Accumulators& sums, const Tile& left, const Tile& right,
                const std::function<Dim(int)>& column_quad, const std::array<Dim, 2>& firsts,
                int count) const {
    int run = std::min(count, 8);
    while (count % run != 0) --run;
    builder_.loop(count / run, [&](const Dim& step) {
      sums.multiply_add(
          [&](int /*quad*/, int k) {
            return left.fragment(thread_row_, firsts[kLeft] + step * run + k);
          },
          [&](int j, int k) {
            return right.fragment(column_quad(j), firsts[kRight] + step * run + k);
          },
          run);
    });
  }

  /// The steps of a product whose first tiles are staged. Each prefetches those of the next.
  void in_steps(const Dim& steps, const std::function<Fetched(const Dim& step)>& fetch,
                const std::function<void(const Fetched&)>& stage,
                const std::function<void(const Dim& step)>& multiply_tiles) const {
    builder_.barrier();
    builder_.rolled_loop(steps - 1, [&](const Dim& step) {
      const Fetched next = fetch(step + 1);
      multiply_tiles(step);
      builder_.barrier();
      stage(next);
      builder_.barrier();
    });
    multiply_tiles(steps - 1);
  }

  /// The dot products of the block's queries and keys, or of the operands of their slopes.
  /// `meanwhile` starts loads that are needed after it.
  Accumulators dot_products(const Dim& first_key, bool of_slopes,
                            const std::function<void()>& meanwhile) const {
    const Tile queries = tile(tiles_.queries, 0);
    const Tile keys = tile(tiles_.keys, tiles_.keys_base());
    const auto fetch = [&](const Dim& step) {
      const Dim first = step * tiles_.keys.depth;
      Fetched fetched;
      if (tiling_.depth > 0) {
        fetched[kLeft] = queries.fetch([&](const Dim& query, const Dim& feature) {
          return of_slopes ? group_.read_slope_operand(kLeft, query, first + feature)
                           : group_.read_queries(query, first + feature);
        });
      }
      fetched[kRight] = keys.fetch([&](const Dim& key, const Dim& feature) {
        return of_slopes ? group_.read_slope_operand(kRight, first_key + key, first + feature)
                         : group_.read_keys(first_key + key, first + feature);
      });
      return fetched;
    };
    const auto stage = [&](const Fetched& fetched) {
      if (tiling_.depth > 0) queries.stage(fetched[kLeft]);
      keys.stage(fetched[kRight]);
    };
    const ir::Value& operand = of_slopes ? group_.parts().slopes.left : group_.parts().queries;
    Accumulators products(builder_, 1, 1);
    stage(fetch(0));
    meanwhile();
    in_steps(ceil_div(operand->dim(-1), tiles_.keys.depth), fetch, stage, [&](const Dim& /*step*/) {
      multiply(
          products, queries, keys, [&](int /*quad*/) { return thread_column_; }, {},
          tiles_.keys.depth / kLanes);
    });
    return products;
  }

  /// Online softmax: turns the scores into weights, and rescales the rows to match.
  void update_softmax(std::vector<Expr>& own, const Accumulators& results) const {
    const auto of_rows = [&](Combiner combine) {
      return kernel::compose_lanes([&](int i) { return reduce_lanes(combine, own[i]); });
    };
    const Expr before = builder_.load(maxima_);
    const Expr row_max = max(before, reduce_rows(kernel::max, of_rows(kernel::max)));
    const Expr rescale = group_.weight(before, row_max);
    for (int i = 0; i < kLanes; ++i) {
      own[i] = group_.weight(own[i], row_max[i]);
      for (int j = 0; j < results.columns(); ++j) results.set(i, j, results.get(i, j) * rescale[i]);
    }
    builder_.assign(maxima_, row_max);
    builder_.assign(sums_, fma(builder_.load(sums_), rescale, of_rows(kernel::operator+)));
  }

  void attend(const Dim& first_key, const Accumulators& results) const {
    const Tile values = tile(tiles_.values, tiles_.values_base());
    const Tile weights = tile(tiles_.weights, tiles_.weights_base());
    const auto fetch_values = [&](const Dim& step) {
      return Fetched{values.fetch([&](const Dim& feature, const Dim& key) {
        return group_.read_values(first_key + step * tiles_.values.depth + key, feature);
      })};
    };
    const auto stage_values = [&](const Fetched& fetched) { values.stage(fetched.front()); };

    std::optional<Accumulators> slopes;
    if (gives(AttentionResult::SlopeSum)) {
      slopes.emplace(dot_products(first_key, true, [] {}));
      builder_.barrier();
    }
    // Values that are fetched ahead hold registers through the scores and the softmax.
    const bool fetches_ahead = builder_.target().has_many_registers;
    Fetched first_values;
    const Accumulators products = dot_products(first_key, false, [&] {
      if (fetches_ahead) first_values = fetch_values(0);
    });
    std::vector<AttentionWorkgroup::Quad> quads(kLanes);
    for (int i = 0; i < kLanes; ++i) {
      quads[i] = {row(i), first_key + thread_column_ * kLanes, products.get(i, 0)};
    }
    std::vector<Expr> own = group_.scores(first_key, quads);
    if (has_given_maxima()) {
      for (int i = 0; i < kLanes; ++i) {
        own[i] = group_.summed_weight(quads[i], own[i], slopes ? slopes->get(i, 0) : Expr());
      }
      builder_.barrier();
    } else {
      update_softmax(own, results);
    }
    if (gives(AttentionResult::Statistics)) return;

    for (int i = 0; i < kLanes; ++i) weights.store(row(i), thread_column_, own[i]);
    stage_values(fetches_ahead ? first_values : fetch_values(0));
    const int step_quads = tiles_.values.depth / kLanes;
    in_steps(tiling_.keys() / tiles_.values.depth, fetch_values, stage_values,
             [&](const Dim& step) {
               const Dim first = slice() * (step_quads / slices());
               multiply(
                   results, weights, values,
                   [&](int j) { return builder_.clamp(value_quad(j), value_quads_); },
                   {step * step_quads + first, first}, step_quads / slices());
             });
    builder_.barrier();
  }

  /// Adds the other slices' results to those of the first, through the weights' memory.
  void add_slices(const Accumulators& results) const {
    const auto slot = [&](int i, const Dim& column) {
      return row(i) * tiling_.thread_columns + column + tiles_.weights_base();
    };
    for (int i = 0; i < kLanes; ++i) {
      builder_.store(shared_, slot(i, thread_column_), results.get(i, 0));
    }
    builder_.barrier();
    builder_.return_if(~builder_.within(slice(), 1));
    for (int i = 0; i < kLanes; ++i) {
      Expr total = results.get(i, 0);
      for (int other = 1; other < slices(); ++other) {
        total = total + builder_.load(shared_, slot(i, value_quad(other)));
      }
      results.set(i, 0, total);
    }
  }

  void write(const Accumulators& results) const {
    if (gives(AttentionResult::Statistics)) builder_.barrier();
    const Expr totals =
        has_given_maxima() ? Expr() : reduce_rows(kernel::operator+, builder_.load(sums_));
    if (slices() > 1) add_slices(results);
    for (int i = 0; i < kLanes; ++i) {
      for (int j = 0; j < results.columns(); ++j) {
        Expr result = results.get(i, j);
        if (gives(AttentionResult::Average)) result = group_.average(result, totals[i]);
        if (gives(AttentionResult::Statistics)) {
          result = kernel::compose({builder_.load(maxima_)[i], totals[i], result[2], result[3]});
        }
        group_.prepare(row(i), value_quad(j), result);
      }
    }
    group_.flush();
  }

  Builder& builder_;
  AttentionTiles tiles_;
  AttentionTiling tiling_;
  AttentionWorkgroup group_;
  int value_quads_;
  int value_threads_;  // How many threads of a row share the values' width.
  MemoryRef shared_;
  // A lane for each of this thread's queries. The sums cover only this thread's keys.
  MemoryRef maxima_;
  MemoryRef sums_;
  Dim thread_row_;
  Dim thread_column_;
};

}  // namespace

std::string emit_attention(const Context& context) {
  const auto& chosen =
      std::get<selection::AnyAttentionTiles>(selection::choice_of(*context.anchor()).kernel);
  if (const auto* tiles = std::get_if<MatrixAttentionTiles>(&chosen)) {
    if constexpr (!kIsBrowser) emit_matrix_attention(context, *tiles);
    return tiles->is_direct ? "attention_units_direct" : "attention_units";
  }
  if (const auto* tiles = std::get_if<RowAttentionTiles>(&chosen)) {
    emit_row_attention(context, *tiles);
    return "attention_rows";
  }
  AttentionEmitter(context, std::get<AttentionTiles>(chosen)).emit();
  return "attention";
}

}  // namespace weft::codegen
