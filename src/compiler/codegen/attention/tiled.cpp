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

class AttentionEmitter {
 public:
  AttentionEmitter(const Context& context, const AttentionTiles& tiles)
      : builder_(context.builder),
        tiles_(tiles),
        tiling_(tiles_.tiling),
        group_(context, tiling_.queries(), tiling_.threads()),
        value_quads_(tiles_.values.width / kLanes),
        value_threads_(std::min(tiling_.thread_columns,
                                static_cast<int>(std::bit_ceil<unsigned>(value_quads_)))),
        shared_(builder_.shared({Base::F32, kLanes}, tiles_.shared_size())) {}

  void emit() {
    std::tie(thread_row_, thread_column_) =
        thread_position(group_.thread(), tiling_.thread_rows, tiling_.thread_columns);

    const Tile queries = tile(tiles_.queries, 0);
    queries.stage(queries.fetch(
        [&](const Dim& query, const Dim& feature) { return group_.read_queries(query, feature); }));
    maxima_ = builder_.variable(vector_of(std::numeric_limits<float>::lowest()));
    sums_ = builder_.variable(vector_of(0));
    const Accumulators results(builder_, 1,
                               static_cast<int>(ceil_div(value_quads_, value_threads_)));
    group_.for_each_block(tiling_.keys(),
                          {.needs = [&](const Dim& first_key) { return needs_block(first_key); },
                           .visit = [&](const Dim& first_key) { attend(first_key, results); }});
    write(results);
  }

 private:
  Expr vector_of(double value) const { return builder_.number({Base::F32, kLanes}, value); }
  Dim row(int i) const { return thread_row_ * kLanes + i; }

  // Where a row of threads is wider than the values, it splits into slices that share the keys.
  int slices() const { return tiling_.thread_columns / value_threads_; }
  Dim slice() const { return thread_column_ / value_threads_; }
  Dim value_quad(int j) const { return thread_column_ % value_threads_ + j * value_threads_; }

  Tile tile(const TileShape& shape, int base) const {
    return {builder_, shape, shared_, base, group_.thread(), tiling_.threads()};
  }

  Dim own_keys(const Dim& first_key) const { return first_key + thread_column_ * kLanes; }

  Expr needs_block(const Dim& first_key) const {
    Expr needed = builder_.boolean(false);
    for (int i = 0; i < kLanes; ++i) {
      needed = needed | group_.may_attend(row(i), own_keys(first_key), builder_.load(maxima_)[i]);
    }
    return needed;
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
  /// from `first`. The loop is unrolled by a few quads.
  void multiply(const Accumulators& sums, const Tile& left, const Tile& right,
                const std::function<Dim(int)>& column_quad, const Dim& first, int count) const {
    int run = std::min(count, 8);
    while (count % run != 0) --run;
    builder_.loop(count / run, [&](const Dim& step) {
      const Dim start = first + step * run;
      sums.multiply_add([&](int /*quad*/, int k) { return left.fragment(thread_row_, start + k); },
                        [&](int j, int k) { return right.fragment(column_quad(j), start + k); },
                        run);
    });
  }

  /// Turns a block's dot products into weights in `weights`, and rescales the rows to match.
  void update_softmax(const Dim& first_key, const Accumulators& products, const Tile& weights,
                      const Accumulators& results) const {
    std::array<Expr, kLanes> own;
    for (int i = 0; i < kLanes; ++i) {
      own.at(i) = group_.scores(row(i), own_keys(first_key), products.get(i, 0));
    }
    const auto of_rows = [&](Combiner combine) {
      return kernel::compose_lanes([&](int i) { return reduce_lanes(combine, own.at(i)); });
    };
    const Expr before = builder_.load(maxima_);
    const Expr row_max = max(before, reduce_rows(kernel::max, of_rows(kernel::max)));
    const Expr rescale = exp(before - row_max);
    for (int i = 0; i < kLanes; ++i) {
      own.at(i) = exp(own.at(i) - row_max[i]);
      weights.store(row(i), thread_column_, own.at(i));
      for (int j = 0; j < results.columns(); ++j) results.set(i, j, results.get(i, j) * rescale[i]);
    }
    builder_.assign(maxima_, row_max);
    builder_.assign(sums_, fma(builder_.load(sums_), rescale, of_rows(kernel::operator+)));
  }

  void attend(const Dim& first_key, const Accumulators& results) const {
    const Tile queries = tile(tiles_.queries, 0);
    const Tile keys = tile(tiles_.keys, tiles_.keys_and_values_base());
    const Tile values = tile(tiles_.values, tiles_.keys_and_values_base());
    const Tile weights = tile(tiles_.weights, tiles_.weights_base());

    keys.stage(keys.fetch([&](const Dim& key, const Dim& feature) {
      return group_.read_keys(first_key + key, feature);
    }));
    const std::vector<Expr> fetched = values.fetch([&](const Dim& feature, const Dim& key) {
      return group_.read_values(first_key + key, feature);
    });
    builder_.barrier();

    const Accumulators products(builder_, 1, 1);
    const auto key_quad = [&](int /*quad*/) { return thread_column_; };
    multiply(products, queries, keys, key_quad, 0, tiles_.keys.depth / kLanes);
    update_softmax(first_key, products, weights, results);
    values.stage(fetched);
    builder_.barrier();

    const auto own_values = [&](int j) { return builder_.clamp(value_quad(j), value_quads_); };
    multiply(results, weights, values, own_values, slice() * value_threads_, value_threads_);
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
    const Expr totals = reduce_rows(kernel::operator+, builder_.load(sums_));
    if (slices() > 1) add_slices(results);
    for (int i = 0; i < kLanes; ++i) {
      for (int j = 0; j < results.columns(); ++j) {
        group_.prepare(row(i), value_quad(j), results.get(i, j), totals[i]);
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
  Dim thread_row_;
  Dim thread_column_;
  // A lane for each of this thread's queries. The sums cover only this thread's keys.
  MemoryRef maxima_;
  MemoryRef sums_;
};

}  // namespace

std::string emit_attention(const Context& context) {
  const auto& chosen =
      std::get<selection::AnyAttentionTiles>(selection::choice_of(*context.anchor()).kernel);
  if (const auto* tiles = std::get_if<MatrixAttentionTiles>(&chosen)) {
    if constexpr (!kIsBrowser) emit_matrix_attention(context, *tiles);
    return "attention_units";
  }
  if (const auto* tiles = std::get_if<RowAttentionTiles>(&chosen)) {
    emit_row_attention(context, *tiles);
    return "attention_rows";
  }
  AttentionEmitter(context, std::get<AttentionTiles>(chosen)).emit();
  return "attention";
}

}  // namespace weft::codegen
