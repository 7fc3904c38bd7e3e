// The right operand of `matmul_units_packed`, which goes from its buffer straight into the
// registers of a subgroup's matrices: as packed float16, or as quantised rows that are decoded on
// the way.
#pragma once

#include <memory>

#include "compiler/codegen/matmul/workgroup.h"
#include "compiler/select/matrix_axis.h"

namespace weft::codegen {

/// The part of the operand that a subgroup has in one step.
struct WeightPatch {
  const Context& context;
  const Dims& batch;
  const selection::PackedAxes& axes;
  Dim first_column;
  int columns;
  int depth;
  int run;     // As in PackedTiling.
  Dim member;  // The thread's number in its subgroup.
};

class RegisterWeights {
 public:
  static std::unique_ptr<RegisterWeights> make(const WeightPatch& patch);
  virtual ~RegisterWeights() = default;

  /// Loads this thread's share of the patch that begins at `first_depth`.
  virtual std::vector<Expr> fetch(const Dim& first_depth) const = 0;
  /// The matrix at these offsets in the patch, as the tensor cores' left operand.
  virtual Expr matrix(const std::vector<Expr>& fetched, int column, int depth) const = 0;
};

inline Expr half_of(const Expr& octet, int half) {
  return kernel::unpack_half(octet[half / 2], half % 2);
}

}  // namespace weft::codegen
