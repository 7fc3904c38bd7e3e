// The kernel IR's types, literals and pure operations in SPIR-V.
#pragma once

#include "compiler/render/common.h"
#include "compiler/render/spirv/module.h"

namespace weft::render {

class SpirvValues {
 public:
  using Id = SpirvModule::Id;
  using Words = SpirvModule::Words;

  SpirvValues(SpirvModule& module, std::optional<MatrixShape> matrix)
      : module_(module), matrix_(matrix) {}

  Id type(Type type);
  /// Every lane has these bits.
  Id literal(Type type, uint32_t bits);
  Id u32(uint32_t value) { return literal({Base::U32}, value); }

  /// Asks the driver to keep infinities, NaNs and signed zeros in floats of this width.
  void keep_infinities(uint32_t bits);

  /// Appends what a Let computes. `from` is the type of its first operand.
  Id compute(const Expression& expression, Type from, const Words& operands);
  /// These two move a cooperative matrix from or to shared memory.
  Id load_matrix(Id type, Id pointer, kernel::MatrixLayout layout);
  void store_matrix(Id pointer, Id matrix, kernel::MatrixLayout layout);

 private:
  Id matrix_type(Type of);
  Id compose_matrix(Type of, const Words& vectors);
  Words with_layout(Words operands, kernel::MatrixLayout layout);
  Id convert(Type from, Type to, Id value);
  Id pack_halves(Id low, Id high);
  Id compute_doubles(spv::Op op, const Words& operands);

  SpirvModule& module_;
  std::optional<MatrixShape> matrix_;
};

}  // namespace weft::render
