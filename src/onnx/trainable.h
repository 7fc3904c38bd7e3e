// Finds the variables of an ONNX graph, and guesses which of them are trainable.
#pragma once

#include <map>

#include "model/source.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// The float initializers with at least one axis, except settings and batch norm statistics. A file
/// does not mark masks, position tables and the like as untrainable, so that is guessed from each
/// tensor's uses, elements and name.
std::map<std::string, model::Variable> find_variables(const proto::Graph& graph);

}  // namespace weft::onnx
