// Parses an ONNX model, or a single TensorProto, into the structs of proto.h.
#pragma once

#include "onnx/external_data.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// The results point into the file's bytes. Errors do not name the file; the caller adds that.
proto::Model read_model(const ModelFile& file);
NamedArray read_lone_tensor(const ModelFile& file);

/// These serve a front that fills the structs itself, as from another runtime's graph.
/// The `op` of a node.
std::string qualified(std::string_view domain, std::string_view op, std::string_view overload = {});
/// Sets a declaration's type from a number of TensorProto.DataType.
void declare_type(Declaration& value, int64_t type);
/// Checks, sorts and indexes a graph or a subgraph whose lists are filled.
void complete_graph(proto::Graph& graph);
/// Checks a model whose graphs are complete, and widens its narrow types.
void complete_model(proto::Model& model);

}  // namespace weft::onnx
