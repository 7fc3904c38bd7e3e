#pragma once

#include <map>

#include "onnx/proto.h"

namespace weft::onnx {

/// The initializers of `graph` that training would change: floats with at least one axis, unless a
/// node takes them as a setting or a statistic.
std::map<std::string, Array> find_trainable(const proto::Graph& graph);

}  // namespace weft::onnx
