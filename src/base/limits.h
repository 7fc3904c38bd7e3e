// What Weft refuses, so that a small file cannot take time or memory without bound. Each limit is
// well above what real models need. docs/limits.md states them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// Of any tensor, as in NumPy.
constexpr int kMostAxes = 64;
/// Of any tensor, be it only a view, counting an empty axis as one. It keeps sums of sizes, and
/// their bytes, far from overflowing. A tensor that is stored must also fit its device.
constexpr int64_t kMostElements = int64_t{1} << 48;
/// Of a tensor that the `cpu` device computes. It stores every one.
constexpr int64_t kMostCpuElements = int64_t{1} << 30;

/// Of subgraphs and function calls within each other.
constexpr int kDeepestNesting = 64;
/// In a file, and in a stage once its functions are expanded and its short loops unrolled.
constexpr int64_t kMostNodes = 1'000'000;
/// Of a loop, times those of the loops around it that are sure to run to their end.
constexpr int64_t kMostTrips = 1'000'000;
/// Of one run. Each trip of a long loop is a stage, so this bounds all loops together.
constexpr int64_t kMostStages = 4 * kMostTrips;
/// Of an op that has no loop, and so gives each of its steps kernels of their own.
constexpr int64_t kMostUnrolledSteps = 1024;

/// Of a tensor whose elements a node needs at import, such as a shape.
constexpr int64_t kMostRequired = int64_t{1} << 18;
/// In all that the import of a stage computes on the host, such as the indices of a Resize.
constexpr int64_t kMostHostElements = int64_t{1} << 25;

/// Throws Unsupported if that is more than a tensor may have.
void check_axis_count(size_t count);

}  // namespace weft
