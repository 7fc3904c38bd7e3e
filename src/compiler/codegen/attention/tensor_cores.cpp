// Flash attention with both GEMMs on tensor cores. A subgroup has one row block of queries. Its
// scores pass through shared memory, where a few threads take each row.
#include <limits>

#include "compiler/codegen/attention/workgroup.h"
#include "compiler/codegen/half_tile.h"

namespace weft::codegen {
namespace {

class MatrixAttentionEmitter {
 public:
  MatrixAttentionEmitter(const Context& context, const MatrixAttentionTiles& tiles)
      : builder_(context.builder),
        tiles_(tiles),
        unit_(builder_.target().matrix.value()),
        lanes_(builder_.target().subgroup_size),
        threads_(tiles.subgroups * lanes_),
        group_(context, tiles.queries.width, threads_),
        shared_(builder_.shared({Base::U32, kLanes}, tiles.shared_size())),
        factors_(builder_.shared({Base::F32}, tiles.queries.width)),
        subgroup_(group_.thread() / lanes_),
        row_(group_.thread() % unit_.rows),
        part_(group_.thread() % lanes_ / unit_.rows),
        row_max_(
            builder_.variable(builder_.number({Base::F32}, std::numeric_limits<float>::lowest()))),
        total_(builder_.variable(builder_.number({Base::F32}, 0))) {
    builder_.use_subgroups();
  }

  void emit() {
    // Prefetching through variables stops a driver from delaying the loads until their use.
    const Variables next_keys(builder_, fetch_keys(0));
    const Variables next_values(builder_, fetch_values(0));
    load_queries();
    const MatrixSums results(builder_, unit_.rows, tiles_.values.width);
    const auto needs = [&](const Dim& first_key) {
      Expr needed = builder_.boolean(false);
      for (int i = 0; i < own_quads(); ++i) {
        needed = needed | group_.may_attend(query(), first_key + own_quad(i) * kLanes,
                                            builder_.load(row_max_));
      }
      return needed;
    };
    std::vector<Expr> keys;
    std::vector<Expr> values;
    const auto prefetch = [&](const Dim& first_key) {
      keys = next_keys.get();
      values = next_values.get();
      next_keys.set(fetch_keys(first_key + tiles_.keys.width));
      next_values.set(fetch_values(first_key + tiles_.keys.width));
    };
    const auto visit = [&](const Dim& first_key) {
      builder_.barrier();
      keys_tile().stage(group_.thread(), threads_, keys);
      values_tile().stage(group_.thread(), threads_, values);
      builder_.barrier();
      attend(first_key, results);
    };
    group_.for_each_block(tiles_.keys.width, {needs, visit, prefetch});
    write(results);
  }

 private:
  Dim query() const { return subgroup_ * unit_.rows + row_; }
  int parts() const { return lanes_ / unit_.rows; }
  /// The quads of a block's keys that this thread scores. Pairs of them are neighbours.
  int own_quads() const { return tiles_.keys.width / kLanes / parts(); }
  Dim own_quad(int i) const { return (part_ + i / 2 * parts()) * 2 + i % 2; }
  /// The subgroup's scratch in shared memory, which holds scores, then weights, and last results.
  Dim scratch_base() const { return subgroup_ * tiles_.scratch_size() + tiles_.scratch_base(); }

  Expr load_scratch(const Dim& row, const Dim& quad) const {
    return bitcast(builder_.load(shared_, scratch_base() + row * tiles_.scratch_pitch() + quad),
                   Base::F32);
  }

  Expr reduce_row(Combiner combine, Expr own) const {
    for (int distance = unit_.rows; distance < lanes_; distance *= 2) {
      own = combine(own, kernel::shuffle_xor(own, distance));
    }
    return own;
  }

  /// The queries stay in registers.
  void load_queries() {
    const HalfTile tile(builder_, tiles_.queries, shared_, 0);
    tile.stage(group_.thread(), threads_,
               tile.fetch(group_.thread(), threads_, [&](const Dim& query, const Dim& feature) {
                 return group_.read_queries(query, feature);
               }));
    builder_.barrier();
    for (int feature = 0; feature < tiles_.queries.depth; feature += unit_.depth) {
      queries_.push_back(tile.load(Form::Left, subgroup_ * unit_.rows, feature));
    }
  }

  /// Online softmax: turns the dot products into weights, and returns each row's rescale factor.
  Expr update_softmax(const Dim& first_key, const HalfTile& weights) const {
    std::vector<Expr> own;
    Expr highest;
    for (int i = 0; i < own_quads(); ++i) {
      own.push_back(group_.scores(query(), first_key + own_quad(i) * kLanes,
                                  load_scratch(row_, own_quad(i))));
      highest = highest ? max(highest, own.back()) : own.back();
    }
    const Expr before = builder_.load(row_max_);
    const Expr row_max = max(before, reduce_row(kernel::max, reduce_lanes(kernel::max, highest)));
    const Expr rescale = exp(before - row_max);
    Expr sum;
    for (Expr& quad : own) {
      quad = exp(quad - row_max);
      sum = sum ? sum + quad : quad;
    }
    builder_.assign(row_max_, row_max);
    builder_.assign(total_,
                    fma(builder_.load(total_), rescale, reduce_lanes(kernel::operator+, sum)));

    builder_.subgroup_barrier();
    for (int i = 0; i < own_quads(); i += 2)
      weights.store(row_, own_quad(i) / 2, own[i], own[i + 1]);
    share_with_subgroup(rescale);
    // With a column stride of zero, the load broadcasts each row's factor along that row.
    return builder_.load_matrix(Form::Sum, factors_, subgroup_ * unit_.rows, {0, true});
  }

  void share_with_subgroup(const Expr& of_row) const {
    builder_.if_then(builder_.within(part_, 1), [&] { builder_.store(factors_, query(), of_row); });
    builder_.subgroup_barrier();
  }

  HalfTile keys_tile() const { return {builder_, tiles_.keys, shared_, 0}; }
  HalfTile values_tile() const { return {builder_, tiles_.values, shared_, tiles_.keys.size()}; }

  std::vector<Expr> fetch_keys(const Dim& first) const {
    return keys_tile().fetch(group_.thread(), threads_, [&](const Dim& key, const Dim& feature) {
      return group_.read_keys(first + key, feature);
    });
  }

  std::vector<Expr> fetch_values(const Dim& first) const {
    return values_tile().fetch(group_.thread(), threads_, [&](const Dim& feature, const Dim& key) {
      return group_.read_values(first + key, feature);
    });
  }

  void attend(const Dim& first_key, const MatrixSums& results) const {
    const HalfTile keys = keys_tile();
    const HalfTile values = values_tile();
    const HalfTile weights(builder_, tiles_.weights(), shared_, scratch_base());
    const MatrixSums products(builder_, unit_.rows, tiles_.keys.width);
    products.multiply_add(
        [&](int /*query*/, int feature) { return queries_[feature / unit_.depth]; },
        [&](int key, int feature) { return keys.load(Form::Right, key, feature); },
        tiles_.keys.depth);
    products.store_row_block(0, shared_, scratch_base(), tiles_.scratch_pitch(), 0,
                             tiles_.keys.width);
    builder_.subgroup_barrier();
    results.scale(update_softmax(first_key, weights));
    results.multiply_add(
        [&](int query, int key) { return weights.load(Form::Left, query, key); },
        [&](int feature, int key) { return values.load(Form::Right, feature, key); },
        tiles_.keys.width);
  }

  /// The results pass through the scratch, as many columns at a time as fit.
  void write(const MatrixSums& results) const {
    builder_.barrier();
    share_with_subgroup(reduce_row(kernel::operator+, builder_.load(total_)));
    for (int column = 0; column < tiles_.values.width; column += tiles_.keys.width) {
      const int columns = std::min(tiles_.keys.width, tiles_.values.width - column);
      const int quads = columns / kLanes;
      results.store_row_block(0, shared_, scratch_base(), tiles_.scratch_pitch(), column, columns);
      builder_.subgroup_barrier();
      for (int first = 0; first < unit_.rows * quads; first += lanes_) {
        const Dim vector = group_.thread() % lanes_ + first;
        const Dim query = subgroup_ * unit_.rows + vector / quads;
        group_.prepare(query, column / kLanes + vector % quads,
                       load_scratch(vector / quads, vector % quads),
                       builder_.load(factors_, query));
      }
      group_.flush();
      builder_.subgroup_barrier();
    }
  }

  Builder& builder_;
  MatrixAttentionTiles tiles_;
  MatrixShape unit_;
  int lanes_;  // Of a subgroup.
  int threads_;
  AttentionWorkgroup group_;
  MemoryRef shared_;
  MemoryRef factors_;  // One for each query.
  Dim subgroup_;
  Dim row_;   // Within the row block.
  Dim part_;  // Among the threads of the row.
  MemoryRef row_max_;
  MemoryRef total_;  // Of this thread's keys alone.
  std::vector<Expr> queries_;
};

}  // namespace

void emit_matrix_attention(const Context& context, const MatrixAttentionTiles& tiles) {
  const auto parts = ops::Attention::of(*context.anchor());
  for (const ir::Value& operand : {parts.queries, parts.keys, parts.values}) {
    context.overflow.watch_operand(operand);
  }
  MatrixAttentionEmitter(context, tiles).emit();
}

}  // namespace weft::codegen
