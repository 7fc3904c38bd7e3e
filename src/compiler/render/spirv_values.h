// The kernel IR's types, literals and pure operations in SPIR-V.
#pragma once

#include "compiler/kernel/kernel.h"
#include "compiler/render/spirv_module.h"

namespace weft::render {

class SpirvValues {
 public:
  using Id = SpirvModule::Id;
  using Words = SpirvModule::Words;

  SpirvValues(SpirvModule& module, std::optional<MatrixShape> matrix)
      : module_(module), matrix_(matrix) {}

  Id type(kernel::Type type);
  /// Every lane has these bits.
  Id literal(kernel::Type type, uint32_t bits);
  Id u32(uint32_t value) { return literal({kernel::Base::U32}, value); }

  /// Appends what a Let computes. `from` is the type of its first operand.
  Id compute(const kernel::Expression& expression, kernel::Type from, const Words& operands);

 private:
  Id convert(kernel::Type from, kernel::Type to, Id value);
  Id half_type();
  Id pack_halves(Id low, Id high);
  Id compute_doubles(spv::Op op, const Words& operands);

  SpirvModule& module_;
  std::optional<MatrixShape> matrix_;
};

}  // namespace weft::render
