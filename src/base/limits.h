// Resource limits, so that a small file cannot take time or memory without bound. Each limit is
// well above what real models need. docs/limits.md states them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace weft {

/// The rank of any tensor, as in NumPy.
constexpr int kMaxAxes = 64;
/// Elements of any tensor, even a view, counting an empty axis as one. This keeps sums of sizes,
/// and their bytes, far from overflow. A tensor that is stored must also fit its device.
constexpr int64_t kMaxElements = int64_t{1} << 48;
/// Elements of a tensor that the `cpu` device computes, since that device stores every tensor.
constexpr int64_t kMaxCpuElements = int64_t{1} << 30;

/// Depth of nested subgraphs and function calls.
constexpr int kDeepestNesting = 64;
/// Nodes in a file, and in a stage once its functions are expanded and its short loops unrolled.
constexpr int64_t kMaxNodes = 1'000'000;
/// A loop's trip count, times those of the enclosing loops that are sure to run to their end.
constexpr int64_t kMaxTrips = 1'000'000;
/// Stages in one run. Each trip of a long loop counts as one, so this bounds all loops together.
constexpr int64_t kMaxStages = 4 * kMaxTrips;
/// Steps of an op that is always unrolled, so that each step has kernels of its own.
constexpr int64_t kMaxUnrolledSteps = 1024;

/// Elements of a tensor whose value a node needs at import, such as a shape.
constexpr int64_t kMaxRequired = int64_t{1} << 18;
/// Total elements that importing a stage computes on the host, such as the indices of a Resize.
constexpr int64_t kMaxHostElements = int64_t{1} << 25;

/// Layers of a language model.
constexpr int64_t kMaxLayers = 1024;

/// Throws Unsupported if `count` exceeds kMaxAxes.
inline void check_axis_count(size_t count) {
  if (count > kMaxAxes) {
    fail(ErrorKind::Unsupported, "a tensor may have at most {} axes, not {}", kMaxAxes, count);
  }
}

}  // namespace weft
