#include "codegen/matmul_cost.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace weft::codegen {
namespace {

constexpr auto kPlainTilings = std::to_array<TilingCost>({
    {MatmulTiling{16, 8, 2, 2, 16}, 3, 0.71, 0.64, 0.6},
    {MatmulTiling{16, 8, 1, 1, 16}, 6, 0.23, 0.51, 0.4},
    {MatmulTiling{16, 4, 1, 1, 16}, 6, 0.14, 0.53, 0.4},
    {MatmulTiling{8, 16, 1, 1, 32}, 3, 0.41, 0.71, 0.6},
    {MatmulTiling{8, 8, 1, 1, 32, 4}, 3, 0.18, 0.59, 1.1},
    {MatmulTiling{8, 8, 1, 1, 64, 4}, 2, 0.44, 0.55, 0.9},
    {MatmulTiling{4, 8, 1, 1, 64, 8}, 3, 0.21, 0.62, 1.0},
    {MatmulTiling{4, 8, 1, 1, 128, 8}, 3, 0.67, 0.40, 1.2},
    {MatmulTiling{2, 8, 1, 1, 128, 16}, 2, 0.25, 0.66, 1.0},
});

constexpr auto kMatrixTilings = std::to_array<MatrixTiling>({
    {2, 2, 64, 64, 32, 1, 2},  {2, 2, 64, 64, 64, 1, 1},  {2, 4, 64, 64, 32, 1, 1},
    {2, 4, 64, 32, 32, 1, 2},  {2, 4, 64, 32, 64, 1, 1},  {4, 2, 32, 64, 64, 1, 1},
    {2, 2, 64, 32, 32, 1, 2},  {2, 2, 64, 32, 64, 1, 1},  {2, 2, 32, 64, 64, 1, 1},
    {4, 2, 32, 32, 64, 1, 1},  {2, 2, 32, 32, 32, 1, 2},  {2, 2, 32, 32, 64, 1, 2},
    {2, 2, 32, 32, 128, 2, 1}, {1, 2, 32, 32, 128, 4, 1}, {1, 1, 32, 32, 256, 8, 1},
    {1, 1, 32, 32, 128, 4, 1}, {2, 2, 16, 16, 128, 2, 1}, {1, 1, 16, 32, 256, 8, 1},
    {1, 1, 16, 16, 256, 4, 1}, {4, 1, 16, 32, 32, 1, 1},  {2, 2, 16, 16, 64, 1, 1},
});

/// Matrix units outrun shared memory, so a step's cost follows from the halves that it moves.
TilingCost cost_of(const MatrixTiling& tiling, const Target& target) {
  const double staged = (tiling.rows() + tiling.columns()) * tiling.depth;
  const double loaded = (tiling.own_rows + tiling.own_columns) * tiling.depth *
                        tiling.subgroup_rows * tiling.subgroup_columns;
  const double sums = tiling.own_rows * tiling.own_columns;
  const double own_products = sums * tiling.depth / tiling.slices;
  const int threads = tiling.threads(target);
  constexpr double kRegistersOfUnit = 65536;
  const double registers = 48 + 1.25 * sums / target.subgroup_size + staged / 2 / threads;
  const int resident = std::clamp(static_cast<int>(kRegistersOfUnit / registers / threads), 1, 6);
  const double busy = 2.2e-5 * staged + 1.0e-5 * loaded;
  const double latency = 0.5 + 1.5e-6 * own_products;
  return {tiling, resident, busy, latency, 1.0 + sums / 1024};
}

}  // namespace

std::vector<TilingCost> tilings_for(const Target& target, bool on_matrix_units) {
  std::vector<TilingCost> costs;
  for (const MatrixTiling& tiling : kMatrixTilings) {
    if (on_matrix_units && tiling.fits(target)) costs.push_back(cost_of(tiling, target));
  }
  if (!costs.empty()) return costs;
  for (const TilingCost& cost : kPlainTilings) {
    if (std::get<MatmulTiling>(cost.tiling).fits(target)) costs.push_back(cost);
  }
  return costs;
}

double estimate_time(const ProductSizes& sizes, const TilingCost& cost, int splits,
                     const Target& target) {
  const auto [rows, columns, depth] = tile_of(cost.tiling);
  const int64_t groups =
      sizes.batch * splits * ceil_div(sizes.rows, rows) * ceil_div(sizes.columns, columns);
  const int64_t on_busiest_unit = ceil_div(groups, target.compute_units);
  const int64_t full_waves = (on_busiest_unit - 1) / cost.resident;
  const auto step_of_wave = [&](int64_t count) {
    return std::hypot(static_cast<double>(count) * cost.busy, cost.latency);
  };
  const double step = static_cast<double>(full_waves) * step_of_wave(cost.resident) +
                      step_of_wave(on_busiest_unit - full_waves * cost.resident);
  const auto steps = static_cast<double>(ceil_div(sizes.depth, int64_t{splits} * depth));
  double product = (steps + cost.extra_steps) * step;
  if (const auto* plain = std::get_if<MatmulTiling>(&cost.tiling)) {
    // Within a model each kernel starts with a cold instruction cache, so long loop bodies cost
    // more.
    constexpr double kInstructionFetchTime = 0.004;
    const int body = rows * columns * depth / plain->threads();
    product += body * kInstructionFetchTime;
  }
  if (splits == 1) return product;

  constexpr double kDispatchTime = 4;
  constexpr double kElementTime = 8e-5;  // For one unit to move one partial sum.
  const auto sums = static_cast<double>(sizes.batch * sizes.rows * sizes.columns);
  // Partial sums take memory, so a split must win by more than this model's error.
  constexpr double kMargin = 1.1;
  return kMargin *
         (product + kDispatchTime + sums * (splits + 1) * kElementTime / target.compute_units);
}

}  // namespace weft::codegen
