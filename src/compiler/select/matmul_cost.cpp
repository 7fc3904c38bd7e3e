#include "compiler/select/matmul_cost.h"

#include <cmath>
#include <span>

#include "base/math.h"
#include "base/os/platform.h"

namespace weft::selection {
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

constexpr auto kMatrixTilings = std::to_array<TilingCost>({
    {MatrixTiling{2, 2, 64, 64, 32}, 2, 0.38, 0.54, 3.2},
    {MatrixTiling{4, 2, 32, 64, 64}, 5, 1.00, 0.09, 1.9},
    {MatrixTiling{2, 2, 64, 32, 32}, 3, 0.29, 0.41, 3.0},
    {MatrixTiling{2, 2, 32, 64, 32}, 2, 0.25, 0.42, 2.5},
    {MatrixTiling{2, 2, 32, 32, 64}, 2, 0.29, 0.43, 1.7},
    {MatrixTiling{2, 2, 32, 32, 128, 2}, 3, 0.79, 0.16, 1.4},
    {MatrixTiling{1, 2, 32, 32, 128, 4}, 8, 0.55, 0.12, 1.9},
    {MatrixTiling{1, 1, 32, 32, 256, 8}, 7, 0.85, 0.08, 1.2},
    {MatrixTiling{2, 2, 16, 16, 128, 2}, 2, 0.38, 0.48, 0.9},
    {MatrixTiling{4, 1, 16, 32, 32}, 5, 0.16, 0.27, 2.2},
    {MatrixTiling{1, 1, 16, 32, 256, 8}, 8, 0.80, 0.20, 0.8},
});

constexpr auto kPackedTilings = std::to_array<TilingCost>({
    {PackedTiling{{1, 1, 16, 32, 256, 4}}, 4, 0.118, 0.723, 3.8},
    {PackedTiling{{1, 1, 16, 32, 256, 8}}, 6, 0.256, 0.450, 3.9},
    {PackedTiling{{1, 4, 32, 32, 64, 1}}, 4, 0.131, 0.599, 5.8},
    {PackedTiling{{1, 4, 48, 32, 64, 1}}, 5, 0.211, 0.641, 5.2},
    {PackedTiling{{2, 1, 16, 32, 128, 2}}, 4, 0.040, 0.610, 5.6},
    {PackedTiling{{2, 1, 32, 64, 64, 2}}, 6, 0.237, 0.409, 9.8},
    {PackedTiling{{1, 1, 64, 32, 128, 4}}, 8, 0.271, 0.500, 7.9},
    {PackedTiling{{1, 4, 96, 32, 64, 1}}, 8, 0.630, 0.606, 6.4},
    {PackedTiling{{1, 4, 64, 32, 32, 1}}, 3, 0.039, 0.551, 5.9},
    {PackedTiling{{1, 2, 64, 64, 32, 1}}, 4, 0.029, 0.716, 8.2},
    {PackedTiling{{4, 1, 32, 64, 64, 1}}, 5, 0.293, 0.840, 5.1},
    {PackedTiling{{4, 1, 32, 32, 32, 1}}, 5, 0.062, 0.376, 9.8},
    {PackedTiling{{4, 1, 32, 64, 32, 1}}, 5, 0.135, 0.392, 9.8},
    {PackedTiling{{4, 1, 64, 32, 32, 1}}, 5, 0.160, 0.442, 8.8},
    {PackedTiling{{4, 1, 32, 96, 32, 1}}, 5, 0.236, 0.638, 7.2},
    {PackedTiling{{1, 4, 64, 64, 32, 1}}, 2, 0.065, 0.772, 6.9},
});

constexpr auto kQuantisedTilings = std::to_array<TilingCost>({
    {PackedTiling{{1, 1, 16, 32, 1024, 8}, 32}, 7, 0.864, 1.600, 3.7},
    {PackedTiling{{1, 1, 16, 32, 512, 4}, 32}, 8, 0.424, 1.334, 4.5},
    {PackedTiling{{1, 1, 16, 32, 512, 8}, 16}, 4, 0.531, 0.869, 4.9},
    {PackedTiling{{1, 1, 32, 32, 256, 4}, 16}, 3, 0.126, 1.034, 4.6},
    {PackedTiling{{1, 4, 32, 32, 64, 1}, 16}, 4, 0.45, 0.6, 4},
    {PackedTiling{{1, 8, 64, 32, 64, 1}, 16}, 3, 1.236, 0.503, 3.5},
    {PackedTiling{{1, 4, 128, 32, 64, 1}, 16}, 3, 1.113, 0.532, 2.9},
    {PackedTiling{{1, 8, 128, 32, 64, 1}, 16}, 1, 0.308, 1.799, 3.0},
    {PackedTiling{{1, 1, 16, 32, 256, 4}, 16}, 5, 0.28, 0.8, 5},
});

}  // namespace

std::vector<TilingCost> tilings_for(const Target& target, GemmKernel kernel) {
  std::span<const TilingCost> all;
  if (kernel == GemmKernel::Plain) all = kPlainTilings;
  if (!kIsCoreModule && kernel == GemmKernel::TensorCores) all = kMatrixTilings;
  if (!kIsBrowser && kernel == GemmKernel::Packed) all = kPackedTilings;
  if (!kIsBrowser && kernel == GemmKernel::Quantised) all = kQuantisedTilings;
  std::vector<TilingCost> costs(all.begin(), all.end());
  std::erase_if(costs, [&](const TilingCost& cost) { return !fits(cost.tiling, target); });
  return costs;
}

double estimate_time(const GemmSizes& sizes, const TilingCost& cost, int splits,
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
  const auto* plain = std::get_if<MatmulTiling>(&cost.tiling);
  if (plain != nullptr) {
    // Within a model each kernel starts with a cold instruction cache, so long loop bodies cost
    // more.
    constexpr double kInstructionFetchTime = 0.004;
    const int body = rows * columns * depth / plain->threads();
    product += body * kInstructionFetchTime;
  }
  if (splits == 1) return product;

  // Only Vulkan has tensor cores, and its dispatches cost less than WebGPU's.
  const double dispatch_time = plain != nullptr ? 4 : 3;
  // For one unit to move one partial sum.
  const double element_time = plain != nullptr ? 8e-5 : 1.2e-4;
  const auto sums = static_cast<double>(sizes.batch * sizes.rows * sizes.columns);
  // Partial sums take memory, so a split must win by more than this model's error.
  constexpr double kMargin = 1.1;
  return kMargin *
         (product + dispatch_time + sums * (splits + 1) * element_time / target.compute_units);
}

}  // namespace weft::selection
