#pragma once

#include <set>
#include <span>

#include "graph/ir/graph.h"
#include "onnx/value_info.h"

namespace weft::onnx {

/// Each is an input and one of its axes.
using AxisPlaces = std::set<std::pair<size_t, size_t>>;

/// The dynamic axes that only carried inputs have, and those that are longer than one of them by
/// another dynamic axis, as a mask over past and new tokens is.
AxisPlaces growing_axes(const std::vector<ValueInfo>& inputs, const std::vector<Shape>& shapes,
                        std::span<const ir::Donation> carried);

}  // namespace weft::onnx
