#include "codegen/matmul_choice.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace weft::codegen {
namespace {

/// A tiling, and how long its steps take in microseconds. The figures are a fit to timings of
/// products and convolutions of many sizes; docs/performance.md has the method.
struct Candidate {
  MatmulTiling tiling;
  int resident;        // Workgroups that one compute unit runs at a time.
  double busy;         // How long a step occupies the unit.
  double latency;      // How long a step takes, however idle the unit.
  double extra_steps;  // The first fetch and the writing.
};

constexpr auto kCandidates = std::to_array<Candidate>({
    {{16, 8, 2, 2, 16}, 3, 0.71, 0.64, 0.6},
    {{16, 8, 1, 1, 16}, 6, 0.23, 0.51, 0.4},
    {{16, 4, 1, 1, 16}, 6, 0.14, 0.53, 0.4},
    {{8, 16, 1, 1, 32}, 3, 0.41, 0.71, 0.6},
    {{8, 8, 1, 1, 32, 4}, 3, 0.18, 0.59, 1.1},
    {{8, 8, 1, 1, 64, 4}, 2, 0.44, 0.55, 0.9},
    {{4, 8, 1, 1, 64, 8}, 3, 0.21, 0.62, 1.0},
    {{4, 8, 1, 1, 128, 8}, 3, 0.67, 0.40, 1.2},
    {{2, 8, 1, 1, 128, 16}, 2, 0.25, 0.66, 1.0},
});

constexpr std::array kSplits{1, 2, 3, 4, 6, 8, 16, 64, 256};

struct Problem {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

double estimate_time(const Problem& problem, const Candidate& candidate, int splits,
                     const Target& target) {
  const MatmulTiling& tiling = candidate.tiling;
  const int64_t groups = problem.batch * splits * ceil_div(problem.rows, tiling.rows()) *
                         ceil_div(problem.columns, tiling.columns());
  const int64_t on_busiest_unit = ceil_div(groups, target.compute_units);
  const int64_t full_waves = (on_busiest_unit - 1) / candidate.resident;
  const auto step_of_wave = [&](int64_t count) {
    return std::hypot(static_cast<double>(count) * candidate.busy, candidate.latency);
  };
  const double step = static_cast<double>(full_waves) * step_of_wave(candidate.resident) +
                      step_of_wave(on_busiest_unit - full_waves * candidate.resident);
  const auto steps = static_cast<double>(ceil_div(problem.depth, int64_t{splits} * tiling.depth));
  // Within a model each kernel starts with a cold instruction cache, so long loop bodies cost more.
  constexpr double kInstructionFetchTime = 0.004;
  const int body = tiling.rows() * tiling.columns() * tiling.depth / tiling.threads();
  const double product = (steps + candidate.extra_steps) * step + body * kInstructionFetchTime;
  if (splits == 1) return product;

  constexpr double kDispatchTime = 4;
  constexpr double kElementTime = 8e-5;  // For one unit to move one partial sum.
  const auto sums = static_cast<double>(problem.batch * problem.rows * problem.columns);
  // Partial sums take memory, so a split must win by more than this model's error.
  constexpr double kMargin = 1.1;
  return kMargin *
         (product + kDispatchTime + sums * (splits + 1) * kElementTime / target.compute_units);
}

/// Parts that are not whole steps need padding and edge checks, which only a long axis repays.
bool can_split(const Dim& depth, const MatmulTiling& tiling, int splits) {
  constexpr int64_t kShortestPart = 64;
  constexpr int64_t kShortestPaddedPart = 256;
  const bool even = depth.divisible_by(int64_t{splits} * tiling.depth);
  return depth.typical() >= splits * (even ? kShortestPart : kShortestPaddedPart);
}

}  // namespace

TileShape MatmulTiling::tile(int width, bool read_along_depth) const {
  // Keeping the depth in vectors saves a transpose, but takes registers that large tiles lack.
  return {width, depth, read_along_depth, read_along_depth && row_quads * column_quads == 1};
}

int MatmulTiling::shared_size() const {
  const int partial_sums = slices > 1 ? slices * rows() * columns() / kernel::kLanes : 0;
  return std::max(tile(rows(), true).size() + tile(columns(), true).size(), partial_sums);
}

bool MatmulTiling::fits(const Target& target) const {
  return threads() <= target.max_workgroup_threads &&
         shared_size() * kVectorBytes <= target.shared_memory_bytes;
}

bool is_worth_tiling(const ir::Node& product) {
  const int64_t rows = product.dim(-2).typical();
  const int64_t columns = product.dim(-1).typical();
  return is_float(product.dtype()) && std::min(rows, columns) > 2 && rows * columns > 64;
}

bool is_read_along_depth(const std::vector<double>& strides, size_t side) {
  const double across = strides[strides.size() - 2 + side];
  const double depth = strides[strides.size() - 1 - side];
  return depth != 0 && (across == 0 || depth < across);
}

std::optional<MatmulChoice> choose_matmul(const ir::Node& product, const Target& target,
                                          const Tuning& tuning) {
  if (!is_float(product.dtype())) return std::nullopt;
  const bool is_split = product.attributes().index == kSplitProduct;
  if (tuning.matmul) {
    return MatmulChoice{tuning.matmul->tiling, is_split ? 1 : tuning.matmul->splits};
  }
  if (!is_worth_tiling(product)) return std::nullopt;
  const Dim& depth = product.input()->dim(-1);
  const Dim batch = weft::product(std::span(product.shape()).first(product.rank() - 2));
  const Problem problem{batch.typical(), product.dim(-2).typical(), product.dim(-1).typical(),
                        depth.typical()};

  std::optional<MatmulChoice> best;
  double best_time = 0;
  for (const Candidate& candidate : kCandidates) {
    if (!candidate.tiling.fits(target)) continue;
    for (const int splits : kSplits) {
      if (splits > 1 && (is_split || !can_split(depth, candidate.tiling, splits))) continue;
      const double time = estimate_time(problem, candidate, splits, target);
      if (best && time >= best_time) continue;
      best = {candidate.tiling, splits};
      best_time = time;
    }
  }
  return best;
}

}  // namespace weft::codegen
