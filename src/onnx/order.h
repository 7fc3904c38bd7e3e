#pragma once

#include "onnx/proto.h"

namespace weft::onnx {

/// Moves each node after those that it reads from, lists the graph's captures and indexes its
/// names. A sorted graph keeps its order. Throws if there is a cycle, or a name with two
/// definitions.
void put_in_order(proto::Graph& graph);

}  // namespace weft::onnx
