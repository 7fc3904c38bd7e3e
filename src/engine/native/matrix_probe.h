// Finds the register layouts of a device's cooperative matrices, by running a small kernel.
#pragma once

#include "runtime/runtime.h"

namespace weft::engine {

/// Sets `Target::matrix_registers`, unless the layouts are of a kind that it cannot describe.
void probe_matrix_registers(runtime::Runtime& runtime);

}  // namespace weft::engine
