// Sorts the nodes of an ONNX graph topologically.
#pragma once

#include "onnx/proto.h"

namespace weft::onnx {

/// Also lists the graph's captures and indexes its names. A sorted graph keeps its order. Throws if
/// there is a cycle, or a name with two definitions.
void sort_topologically(proto::Graph& graph);

}  // namespace weft::onnx
