#pragma once

#include <map>

#include "onnx/proto.h"

namespace weft::onnx {

/// An initializer that a user can assign to.
struct Variable {
  Array value;
  /// False for a mask, a position table and the like. A file does not mark those, so this goes by
  /// how each is used, what it holds, and what it is called.
  bool is_trainable;
};

/// The initializers of `graph` that are floats with at least one axis, but for settings and batch
/// norms' statistics.
std::map<std::string, Variable> find_variables(const proto::Graph& graph);

}  // namespace weft::onnx
