#pragma once

#include <map>

#include "model/source.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// The initializers of `graph` that are floats with at least one axis, but for settings and batch
/// norms' statistics. A file does not mark masks, position tables and the like as untrainable, so
/// that goes by how each is used, what it holds, and what it is called.
std::map<std::string, model::Variable> find_variables(const proto::Graph& graph);

}  // namespace weft::onnx
