#include "compiler/codegen/attention/matrix_tiles.h"

namespace weft::codegen {

MatrixAttentionWorkgroup::MatrixAttentionWorkgroup(const Context& context,
                                                   const MatrixAttentionTiles& tiles)
    : AttentionWorkgroup(context, tiles.queries.width, tiles.keys.width,
                         tiles.subgroups * context.builder.target().subgroup_size),
      builder_(context.builder),
      tiles_(tiles),
      unit_(builder_.target().matrix.value()),
      threads_(tiles.subgroups * builder_.target().subgroup_size),
      shared_(builder_.shared({Base::U32, kLanes}, tiles.shared_size())),
      subgroup_(thread() / builder_.target().subgroup_size),
      member_(thread() % builder_.target().subgroup_size) {
  builder_.use_subgroups();
}

/// The queries stay in registers: a matrix for each block of rows and of features.
std::vector<Expr> MatrixAttentionWorkgroup::load_queries() const {
  const HalfTile tile(builder_, tiles_.queries, shared_, 0);
  tile.stage(thread(), threads_,
             tile.fetch(thread(), threads_, [&](const Dim& query, const Dim& feature) {
               return read_queries(query, feature);
             }));
  builder_.barrier();
  std::vector<Expr> matrices;
  for (int feature = 0; feature < tiles_.queries.depth; feature += unit_.depth) {
    for (int i = 0; i < tiles_.row_blocks; ++i) {
      matrices.push_back(tile.load(Form::Left, first_own_query() + i * unit_.rows, feature));
    }
  }
  return matrices;
}

void MatrixAttentionWorkgroup::for_each_product(
    const std::function<Dim(const Dim& column)>& key_at,
    const std::function<void(const Dim& first_key, const MatrixSums& products)>& attend) const {
  const HalfTile keys(builder_, tiles_.keys, shared_, 0);
  const HalfTile values = values_tile();
  const auto fetch_keys = [&](const Dim& first) {
    return keys.fetch(thread(), threads_, [&](const Dim& column, const Dim& feature) {
      return read_keys(first + key_at(column), feature);
    });
  };
  const auto fetch_values = [&](const Dim& first) {
    return values.fetch(thread(), threads_, [&](const Dim& feature, const Dim& column) {
      return read_values(first + key_at(column), feature);
    });
  };
  // Prefetching through variables stops a driver from delaying the loads until their use.
  const Variables next_keys(builder_, fetch_keys(first_key()));
  const Variables next_values(builder_, fetch_values(first_key()));
  const std::vector<Expr> queries = load_queries();
  for_each_block([&](const Dim& first) {
    builder_.barrier();
    keys.stage(thread(), threads_, next_keys.get());
    values.stage(thread(), threads_, next_values.get());
    builder_.barrier();
    // After the last block it is fetched again, which takes no bounds check for each load.
    const Dim blocks = ceil_div(parts().keys->dim(-2), tiles_.keys.width);
    const Dim next = builder_.clamp(first / tiles_.keys.width + 1, blocks) * tiles_.keys.width;
    next_keys.set(fetch_keys(next));
    next_values.set(fetch_values(next));
    const MatrixSums products(builder_, tiles_.row_blocks * unit_.rows, tiles_.keys.width);
    products.multiply_add(
        [&](int query, int feature) {
          return queries[feature / unit_.depth * tiles_.row_blocks + query / unit_.rows];
        },
        [&](int key, int feature) { return keys.load(Form::Right, key, feature); },
        tiles_.keys.depth);
    attend(first, products);
  });
  builder_.barrier();
}

void MatrixAttentionWorkgroup::add_values(const MatrixSums& results,
                                          const MatrixSums::Operand& weights) const {
  const HalfTile values = values_tile();
  results.multiply_add(
      weights, [&](int feature, int key) { return values.load(Form::Right, feature, key); },
      tiles_.keys.width);
}

Expr MatrixAttentionWorkgroup::load_scratch(const Dim& row, const Dim& quad) const {
  return bitcast(builder_.load(shared_, scratch_base() + row * tiles_.scratch_pitch() + quad),
                 Base::F32);
}

void MatrixAttentionWorkgroup::write(
    const MatrixSums& results,
    const std::function<Expr(const Dim& query, const Expr& sums)>& finish) const {
  for (int row_block = 0; row_block < tiles_.row_blocks; ++row_block) {
    for (int column = 0; column < tiles_.values.width; column += tiles_.scratch_columns()) {
      const int columns = std::min(tiles_.scratch_columns(), tiles_.values.width - column);
      const int quads = columns / kLanes;
      results.store_row_block(row_block, shared_, scratch_base(), tiles_.scratch_pitch(), column,
                              columns);
      builder_.subgroup_barrier();
      for (int first = 0; first < unit_.rows * quads; first += builder_.target().subgroup_size) {
        const Dim vector = member_ + first;
        const Dim query = first_own_query() + row_block * unit_.rows + vector / quads;
        prepare(query, column / kLanes + vector % quads,
                finish(query, load_scratch(vector / quads, vector % quads)));
      }
      flush();
      builder_.subgroup_barrier();
    }
  }
}

void emit_matrix_attention(const Context& context, const MatrixAttentionTiles& tiles) {
  const auto parts = ops::Attention::of(*context.anchor());
  for (const ir::Value& operand : {parts.queries, parts.keys, parts.values}) {
    context.overflow.watch_operand(operand);
  }
  tiles.is_direct ? attend_in_registers(context, tiles) : attend_in_shared_memory(context, tiles);
}

}  // namespace weft::codegen
