// Accessors for ONNX Runtime's graphs, nodes and values.
#pragma once

#include "onnx/proto.h"
#include "provider/api.h"

namespace weft::provider {

using Nodes = std::vector<const OrtNode*>;
/// An optional input or output that is left out is null.
using ValueInfos = std::vector<const OrtValueInfo*>;

struct Subgraph {
  const char* attribute;
  const OrtGraph* graph;
};

/// In topological order.
Nodes nodes_of(const OrtGraph* graph);
ValueInfos inputs_of(const OrtNode* node);
ValueInfos outputs_of(const OrtNode* node);
/// The inputs that are given, and the values that the node's subgraphs capture.
ValueInfos values_read_by(const OrtNode* node);
std::vector<Subgraph> subgraphs_of(const OrtNode* node);

/// Spelled as in proto::Node.
std::string op_of(const OrtNode* node);
std::string node_name(const OrtNode* node);
std::string_view value_name(const OrtValueInfo* value);
/// Whether the value is an initializer that no run can override.
bool is_constant(const OrtValueInfo* value);
onnx::Declaration declaration_of(const OrtValueInfo* value);

}  // namespace weft::provider
