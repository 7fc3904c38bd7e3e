#pragma once

#include "onnx/proto.h"

namespace weft::onnx {

/// Its inputs, and what its subgraphs capture.
proto::Names names_read_by(const proto::Node& node);

/// Moves each node after those that it reads from, and lists the graph's captures. A sorted graph
/// keeps its order. Throws if there is a cycle, or a name with two definitions.
void put_in_order(proto::Graph& graph);

}  // namespace weft::onnx
