// The float16 tiles of flash attention on tensor cores, and the loop that fills them.
#pragma once

#include "compiler/codegen/attention/workgroup.h"
#include "compiler/codegen/half_tile.h"

namespace weft::codegen {

class MatrixAttentionWorkgroup : public AttentionWorkgroup {
 public:
  MatrixAttentionWorkgroup(const Context& context, const MatrixAttentionTiles& tiles);

  /// The thread's number within its subgroup, and the first of that subgroup's queries.
  const Dim& member() const { return member_; }
  Dim first_own_query() const { return subgroup_ * tiles_.row_blocks * unit_.rows; }

  /// Calls `attend` with the subgroup's dot products for each block of keys. Column c of them is
  /// for key `key_at(c)` of the block.
  void for_each_product(
      const std::function<Dim(const Dim& column)>& key_at,
      const std::function<void(const Dim& first_key, const MatrixSums& products)>& attend) const;
  /// Adds the product of the current block's weights and values to `results`.
  void add_values(const MatrixSums& results, const MatrixSums::Operand& weights) const;

  /// The subgroup's scratch in shared memory.
  MemoryRef shared() const { return shared_; }
  Dim scratch_base() const { return subgroup_ * tiles_.scratch_size() + tiles_.scratch_base(); }
  Expr load_scratch(const Dim& row, const Dim& quad) const;

  /// Passes the results through the scratch, and then `finish`, to the writer.
  void write(const MatrixSums& results,
             const std::function<Expr(const Dim& query, const Expr& sums)>& finish) const;

 private:
  HalfTile values_tile() const { return {builder_, tiles_.values, shared_, tiles_.keys.size()}; }
  std::vector<Expr> load_queries() const;

  Builder& builder_;
  MatrixAttentionTiles tiles_;
  MatrixShape unit_;
  int threads_;
  MemoryRef shared_;
  Dim subgroup_;
  Dim member_;
};

// The two kernels, which differ in where the softmax finds the scores.
void attend_in_registers(const Context& context, const MatrixAttentionTiles& tiles);
void attend_in_shared_memory(const Context& context, const MatrixAttentionTiles& tiles);

}  // namespace weft::codegen
