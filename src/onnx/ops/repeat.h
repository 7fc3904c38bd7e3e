// The loop behind Loop, Scan, the recurrent ops, and others that take a varying number of steps.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// What a loop has after some trips.
struct Trips {
  Values state;
  /// Of one trip, what it emits. Of a whole loop, all of that with a first axis for the trips; it
  /// is empty if there were none.
  Values emitted;
  /// Whether to go on. Null means yes.
  Value again;
};

/// Runs `body` from `start`, at most `limit` times. A short loop whose course is known is unrolled.
/// Any other ends a stage after each trip, so `body` must compute from `state` and from values that
/// are the node's inputs or that it has kept, and must not be the first to read an attribute.
Trips repeat(Call& call, const std::optional<Dim>& limit, const Trips& start,
             const std::function<Trips(const Dim& trip, const Values& state)>& body);

}  // namespace weft::onnx
