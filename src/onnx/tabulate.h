// Evaluates a formula of positions on the host. So one formula can give a constant table for static
// sizes, and a kernel for symbolic ones.
#pragma once

#include <weft/array.h>

#include "graph/ir/node.h"
#include "onnx/budget.h"

namespace weft::onnx {

/// The elements of `lists`, which have one static length. They must be computed by elementwise ops
/// from Iota and from broadcast constants. Unlike the ConstantFolder, this stores nothing between.
std::vector<Array> tabulate(const ir::Values& lists, Budget& budget);

}  // namespace weft::onnx
