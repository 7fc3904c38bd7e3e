// The loop behind Loop, Scan, the recurrent ops, and others that take a varying number of steps.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// The result of one trip of a loop, or of all its trips.
struct Trips {
  Values state;
  /// The scan outputs. For a whole loop they are stacked along a first axis, and the list is empty
  /// if there were no trips.
  Values emitted;
  /// The loop's condition. Null means true.
  Value again;
};

/// Runs `body` from `start`, at most `limit` times. A short loop with a known trip count is
/// unrolled. A longer one has a graph break after each batch of trips, and any other loop after
/// each trip. So `body` may use only `state`, the node's inputs and values from `Call::keep`, and
/// must not be the first to read an attribute.
Trips repeat(Call& call, const std::optional<Dim>& limit, const Trips& start,
             const std::function<Trips(const Dim& trip, const Values& state)>& body);

}  // namespace weft::onnx
