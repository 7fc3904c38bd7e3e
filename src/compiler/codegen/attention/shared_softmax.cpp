// Flash attention on tensor cores whose register layouts are unknown. A subgroup has one row block
// of queries. Its scores pass through shared memory, where a few threads take each row.
#include <limits>

#include "compiler/codegen/attention/matrix_tiles.h"

namespace weft::codegen {
namespace {

class SharedSoftmaxEmitter {
 public:
  SharedSoftmaxEmitter(const Context& context, const MatrixAttentionTiles& tiles)
      : builder_(context.builder),
        tiles_(tiles),
        rows_(tiles.block_rows()),
        group_(context, tiles),
        factors_(builder_.shared({Base::F32}, tiles.queries.width)),
        row_(group_.member() % rows_),
        part_(group_.member() / rows_),
        row_max_(
            builder_.variable(builder_.number({Base::F32}, std::numeric_limits<float>::lowest()))),
        total_(builder_.variable(builder_.number({Base::F32}, 0))) {}

  void emit() const {
    const MatrixSums results(builder_, rows_, tiles_.values.width);
    const HalfTile weights(builder_, tiles_.weights(), group_.shared(), group_.scratch_base());
    group_.for_each_product(std::identity{}, [&](const Dim& first_key, const MatrixSums& products) {
      products.store_row_block(0, group_.shared(), group_.scratch_base(), tiles_.scratch_pitch(), 0,
                               tiles_.keys.width);
      builder_.subgroup_barrier();
      results.scale(0, update_softmax(first_key, weights));
      group_.add_values(results,
                        [&](int query, int key) { return weights.load(Form::Left, query, key); });
    });
    share_with_subgroup(reduce_row(kernel::operator+, builder_.load(total_)));
    group_.write(results, [&](const Dim& query, const Expr& sums) {
      return group_.average(sums, builder_.load(factors_, query));
    });
  }

 private:
  Dim query() const { return group_.first_own_query() + row_; }
  int parts() const { return builder_.target().subgroup_size / rows_; }
  /// The quads of a block's keys that this thread scores. Pairs of them are neighbours.
  int own_quads() const { return tiles_.keys.width / kLanes / parts(); }
  Dim own_quad(int i) const { return (part_ + i / 2 * parts()) * 2 + i % 2; }

  Expr reduce_row(Combiner combine, Expr own) const {
    for (int distance = rows_; distance < rows_ * parts(); distance *= 2) {
      own = combine(own, kernel::shuffle_xor(own, distance));
    }
    return own;
  }

  /// Online softmax: turns the dot products into weights, and returns each row's rescale factor.
  Expr update_softmax(const Dim& first_key, const HalfTile& weights) const {
    std::vector<AttentionWorkgroup::Quad> quads;
    quads.reserve(own_quads());
    for (int i = 0; i < own_quads(); ++i) {
      quads.push_back(
          {query(), first_key + own_quad(i) * kLanes, group_.load_scratch(row_, own_quad(i))});
    }
    std::vector<Expr> own = group_.scores(first_key, quads);
    const Expr before = builder_.load(row_max_);
    const Expr row_max = max(before, reduce_row(kernel::max, reduce_quads(kernel::max, own)));
    const Expr rescale = group_.weight(before, row_max);
    for (Expr& quad : own) quad = group_.weight(quad, row_max);
    builder_.assign(row_max_, row_max);
    builder_.assign(total_,
                    fma(builder_.load(total_), rescale, reduce_quads(kernel::operator+, own)));

    builder_.subgroup_barrier();
    for (int i = 0; i < own_quads(); i += 2)
      weights.store(row_, own_quad(i) / 2, own[i], own[i + 1]);
    share_with_subgroup(rescale);
    // With a column stride of zero, the load broadcasts each row's factor along that row.
    return builder_.load_matrix({Base::F32, 1, Form::Sum}, factors_, group_.first_own_query(),
                                {0, true});
  }

  void share_with_subgroup(const Expr& of_row) const {
    builder_.if_then(builder_.within(part_, 1), [&] { builder_.store(factors_, query(), of_row); });
    builder_.subgroup_barrier();
  }

  Builder& builder_;
  MatrixAttentionTiles tiles_;
  int rows_;  // Of a subgroup.
  MatrixAttentionWorkgroup group_;
  MemoryRef factors_;  // One for each query.
  Dim row_;            // Within the row block.
  Dim part_;           // Among the threads of the row.
  MemoryRef row_max_;
  MemoryRef total_;  // Of this thread's keys alone.
};

}  // namespace

void attend_in_shared_memory(const Context& context, const MatrixAttentionTiles& tiles) {
  SharedSoftmaxEmitter(context, tiles).emit();
}

}  // namespace weft::codegen
