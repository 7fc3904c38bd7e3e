#pragma once

#include <map>

#include "onnx/proto.h"

namespace weft::onnx {

/// The initializers of `graph` that are weights: floats with at least one axis, but for settings,
/// statistics, masks and position tables. A file does not say which is which, so this goes by how
/// each is used, what it holds, and what it is called.
std::map<std::string, Array> find_trainable(const proto::Graph& graph);

}  // namespace weft::onnx
