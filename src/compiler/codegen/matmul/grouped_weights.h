// Reads a GroupedMatrix in runs of neighbouring codes. A run is first fetched as it is stored,
// which takes few registers, and is decoded where it is multiplied.
#pragma once

#include "compiler/codegen/templates.h"
#include "graph/ops/grouped.h"

namespace weft::codegen {

class GroupedWeights {
 public:
  /// The words, steps and offsets of a run. They may be vectors, with a lane for each of four
  /// columns.
  using Fetched = std::span<const Expr>;

  /// For the right operand of the context's anchor. A run has 16 or 32 codes.
  GroupedWeights(const Context& context, Dims batch, int run);

  /// Run number `index` of a column of the result. Both are clamped.
  std::vector<Expr> fetch(const Dim& column, const Dim& index) const;
  size_t fetched_size() const;

  /// These take a position in the run. The offset is null if the format has none.
  Expr level(Fetched fetched, int position) const;
  Expr step(Fetched fetched, int position) const;
  Expr offset(Fetched fetched, int position) const;

 private:
  int words(int bits) const { return static_cast<int>(ceil_div(run_ * bits, 32)); }
  /// How many codes of a run share a step.
  int group() const { return std::min(matrix_.format.group, run_); }
  int groups() const { return run_ / group(); }
  Expr look_up(const Expr& codes) const;

  const Context& context_;
  ops::GroupedMatrix matrix_;
  Dims batch_;
  int run_;
};

}  // namespace weft::codegen
