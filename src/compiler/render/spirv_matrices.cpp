#include "compiler/render/spirv_matrices.h"

namespace weft::render {

using Id = SpirvModule::Id;

namespace {

// Distributions' headers may predate the extension.
constexpr auto kMatrixCapability = static_cast<spv::Capability>(6022);
constexpr auto kOpTypeMatrix = static_cast<spv::Op>(4456);
constexpr auto kOpMatrixLoad = static_cast<spv::Op>(4457);
constexpr auto kOpMatrixStore = static_cast<spv::Op>(4458);
constexpr auto kOpMatrixMulAdd = static_cast<spv::Op>(4459);
constexpr uint32_t kRowMajor = 0, kColumnMajor = 1;
constexpr uint32_t kUseLeft = 0, kUseRight = 1, kUseSums = 2;

Id word_constant(SpirvModule& module, uint32_t value) {
  return module.constant(spv::OpConstant, module.type(spv::OpTypeInt, {32, /*signed=*/0}), {value});
}

/// Ends the operands of a load or a store.
SpirvModule::Words with_layout(SpirvModule& module, SpirvModule::Words operands,
                               kernel::MatrixLayout layout) {
  const uint32_t order = layout.column_major ? kColumnMajor : kRowMajor;
  operands.insert(operands.end(),
                  {word_constant(module, order), word_constant(module, layout.stride),
                   spv::MemoryAccessNonPrivatePointerMask});
  return operands;
}

}  // namespace

Id matrix_type(SpirvModule& module, const MatrixShape& shape, kernel::Form form, Id component) {
  using kernel::Form;
  module.require(kMatrixCapability, "SPV_KHR_cooperative_matrix");
  uint32_t use = kUseSums;
  if (form == Form::Left) use = kUseLeft;
  if (form == Form::Right) use = kUseRight;
  return module.type(kOpTypeMatrix,
                     {component, word_constant(module, spv::ScopeSubgroup),
                      word_constant(module, form == Form::Right ? shape.depth : shape.rows),
                      word_constant(module, form == Form::Left ? shape.depth : shape.columns),
                      word_constant(module, use)});
}

Id multiply_matrices(SpirvModule& module, Id type, const SpirvModule::Words& operands) {
  return module.compute(kOpMatrixMulAdd, type, operands);
}

Id load_matrix(SpirvModule& module, Id type, Id pointer, kernel::MatrixLayout layout) {
  return module.compute(kOpMatrixLoad, type, with_layout(module, {pointer}, layout));
}

void store_matrix(SpirvModule& module, Id pointer, Id matrix, kernel::MatrixLayout layout) {
  module.emit(kOpMatrixStore, with_layout(module, {pointer, matrix}, layout));
}

}  // namespace weft::render
