// The reference evaluator: plain loops on the CPU, which are the tests' oracle and the `cpu`
// device. It shares nothing with the kernel generator, and decomposes only Rotary and Dequantise.
#pragma once

#include <weft/array.h>

#include <functional>
#include <span>
#include <vector>

#include "graph/ir/graph.h"

namespace weft::reference {

/// Sees each node's elements before any user does, and may replace them.
using Observer = std::function<void(const ir::Value& node, Array& elements)>;

/// Input and Weight nodes index `inputs` and `weights`. As on a device, 16-bit floats are held as
/// float32 between ops, and only a Cast or an output rounds them. A Gather index out of range is an
/// InvalidArgument error, which names the node if `sources` knows it.
std::vector<Array> evaluate(const ir::Values& outputs, std::span<const Array> inputs,
                            std::span<const Array> weights, const SymbolValues& sizes,
                            const ir::Sources& sources = {}, const Observer& observe = {});

}  // namespace weft::reference
