#include "codegen/matmul_choice.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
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

/// Batch, rows, columns and depth. A split product has those of the whole in its `offsets`.
Dims sizes_of(const ir::Node& product) {
  if (is_split(product)) return product.attributes().offsets;
  return {weft::product(std::span(product.shape()).first(product.rank() - 2)), product.dim(-2),
          product.dim(-1), product.input()->dim(-1)};
}

std::string name_of(const MatmulChoice& choice) {
  const MatmulTiling& tiling = choice.tiling;
  return fmt::format("tile {}x{}x{}, {} threads, split {}", tiling.rows(), tiling.columns(),
                     tiling.depth, tiling.threads(), choice.splits);
}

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

ir::Value mark_as_parts_of(const ir::Node& whole, const ir::Value& parts) {
  return ir::Node::make(ir::Op::MatMul, parts->dtype(), parts->shape(), parts->inputs(),
                        {.offsets = sizes_of(whole), .scalar = Scalar(0).to(whole.dtype())});
}

bool is_split(const ir::Node& product) { return !product.attributes().offsets.empty(); }

std::optional<Chosen<MatmulChoice>> choose_matmul(const ir::Node& product, const Target& target,
                                                  const Tuning& tuning) {
  if (!is_float(product.dtype())) return std::nullopt;
  if (tuning.matmul && tuning.matmul->tiling.fits(target)) return {{*tuning.matmul}};
  if (!is_worth_tiling(product)) return std::nullopt;
  const Dims sizes = sizes_of(product);
  const Problem problem{sizes[0].typical(), sizes[1].typical(), sizes[2].typical(),
                        sizes[3].typical()};

  std::multimap<double, MatmulChoice> by_time;
  for (const Candidate& candidate : kCandidates) {
    if (!candidate.tiling.fits(target)) continue;
    for (const int splits : kSplits) {
      if (splits > 1 && !can_split(sizes[3], candidate.tiling, splits)) continue;
      by_time.emplace(estimate_time(problem, candidate, splits, target),
                      MatmulChoice{candidate.tiling, splits});
    }
  }
  if (by_time.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& [time, choice] : by_time) names.push_back(name_of(choice));
  Decision decision =
      decide("matmul f32", std::array{problem.batch, problem.rows, problem.columns, problem.depth},
             std::move(names), tuning);
  const MatmulChoice choice = std::next(by_time.begin(), static_cast<int>(decision.taken))->second;
  return {{choice, std::move(decision)}};
}

}  // namespace weft::codegen
