// The instructions of SPV_KHR_cooperative_matrix.
#pragma once

#include "compiler/kernel/kernel.h"
#include "compiler/render/spirv_module.h"

namespace weft::render {

SpirvModule::Id matrix_type(SpirvModule& module, const MatrixShape& shape, kernel::Form form,
                            SpirvModule::Id component);
SpirvModule::Id multiply_matrices(SpirvModule& module, SpirvModule::Id type,
                                  const SpirvModule::Words& operands);
SpirvModule::Id load_matrix(SpirvModule& module, SpirvModule::Id type, SpirvModule::Id pointer,
                            kernel::MatrixLayout layout);
void store_matrix(SpirvModule& module, SpirvModule::Id pointer, SpirvModule::Id matrix,
                  kernel::MatrixLayout layout);

}  // namespace weft::render
