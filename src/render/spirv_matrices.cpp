#include "render/spirv_matrices.h"

#include "base/error.h"

namespace weft::render {

using Id = SpirvModule::Id;

#if WEFT_COOPERATIVE_MATRIX

namespace {

Id word_constant(SpirvModule& module, uint32_t value) {
  return module.constant(spv::OpConstant, module.type(spv::OpTypeInt, {32, /*signed=*/0}), {value});
}

/// Ends the operands of a load or a store.
SpirvModule::Words with_layout(SpirvModule& module, SpirvModule::Words operands,
                               kernel::MatrixLayout layout) {
  const uint32_t order = layout.column_major ? spv::CooperativeMatrixLayoutColumnMajorKHR
                                             : spv::CooperativeMatrixLayoutRowMajorKHR;
  operands.insert(operands.end(),
                  {word_constant(module, order), word_constant(module, layout.stride),
                   spv::MemoryAccessNonPrivatePointerMask});
  return operands;
}

}  // namespace

Id matrix_type(SpirvModule& module, const MatrixShape& shape, kernel::Form form, Id component) {
  using kernel::Form;
  module.require(spv::CapabilityCooperativeMatrixKHR, "SPV_KHR_cooperative_matrix");
  uint32_t use = spv::CooperativeMatrixUseMatrixAccumulatorKHR;
  if (form == Form::Left) use = spv::CooperativeMatrixUseMatrixAKHR;
  if (form == Form::Right) use = spv::CooperativeMatrixUseMatrixBKHR;
  return module.type(spv::OpTypeCooperativeMatrixKHR,
                     {component, word_constant(module, spv::ScopeSubgroup),
                      word_constant(module, form == Form::Right ? shape.depth : shape.rows),
                      word_constant(module, form == Form::Left ? shape.depth : shape.columns),
                      word_constant(module, use)});
}

Id multiply_matrices(SpirvModule& module, Id type, const SpirvModule::Words& operands) {
  return module.compute(spv::OpCooperativeMatrixMulAddKHR, type, operands);
}

Id load_matrix(SpirvModule& module, Id type, Id pointer, kernel::MatrixLayout layout) {
  return module.compute(spv::OpCooperativeMatrixLoadKHR, type,
                        with_layout(module, {pointer}, layout));
}

void store_matrix(SpirvModule& module, Id pointer, Id matrix, kernel::MatrixLayout layout) {
  module.emit(spv::OpCooperativeMatrixStoreKHR, with_layout(module, {pointer, matrix}, layout));
}

#else

constexpr std::string_view kNoMatrices = "this build cannot use matrix units";

Id matrix_type(SpirvModule&, const MatrixShape&, kernel::Form, Id) { internal_error(kNoMatrices); }
Id multiply_matrices(SpirvModule&, Id, const SpirvModule::Words&) { internal_error(kNoMatrices); }
Id load_matrix(SpirvModule&, Id, Id, kernel::MatrixLayout) { internal_error(kNoMatrices); }
void store_matrix(SpirvModule&, Id, Id, kernel::MatrixLayout) { internal_error(kNoMatrices); }

#endif

}  // namespace weft::render
