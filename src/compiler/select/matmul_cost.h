// The GEMM cost model: how long a matmul takes under each tiling. docs/performance.md says how it
// was fitted.
#pragma once

#include <vector>

#include "compiler/select/tilings.h"

namespace weft::selection {

struct GemmSizes {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// A tiling, and how long its steps along the inner axis take, in microseconds.
struct TilingCost {
  GemmTiling tiling;
  int resident;        // Workgroups that one compute unit runs at a time.
  double busy;         // How long a step occupies the unit.
  double latency;      // How long a step takes, however idle the unit.
  double extra_steps;  // The first fetch and the writing.
};

/// The tiled kernels, in the order of GemmTiling's alternatives.
enum class GemmKernel : uint8_t { Plain, TensorCores, Packed, Quantised };

/// The kernel's tilings that fit the target.
std::vector<TilingCost> tilings_for(const Target& target, GemmKernel kernel);

/// In microseconds.
double estimate_time(const GemmSizes& sizes, const TilingCost& cost, int splits,
                     const Target& target);

}  // namespace weft::selection
