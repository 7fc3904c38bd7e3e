#include "codegen/matmul_choice.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace weft::codegen {
namespace {

constexpr int kVectorBytes = 16;

constexpr auto kTilings = std::to_array<MatmulTiling>({
    {16, 16, 2, 2, 16},
    {16, 16, 2, 2, 8},
    {16, 8, 2, 2, 16},
    {16, 16, 1, 1, 16},
    {8, 8, 1, 1, 32, 4},
    {4, 8, 1, 1, 64, 8},
    {8, 8, 1, 1, 16},
});

struct Problem {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

double estimate(const Problem& p, const MatmulChoice& choice, const Target& target) {
  const MatmulTiling& t = choice.tiling;
  const auto groups = static_cast<double>(p.batch * choice.splits * ceil_div(p.rows, t.rows()) *
                                          ceil_div(p.columns, t.columns()));
  const auto steps = static_cast<double>(ceil_div(ceil_div(p.depth, choice.splits), t.depth));
  const double waves = std::ceil(groups / target.compute_units);
  const double efficiency = t.row_quads * t.column_quads >= 4 ? 0.7 : 0.4;
  const double step = t.rows() * t.columns() * t.depth / 128.0 / efficiency;
  return std::max(waves * step, 700.0) * steps +
         (choice.splits > 1
              ? 6000 + 0.002 * static_cast<double>(choice.splits * p.batch * p.rows * p.columns)
              : 0);
}

}  // namespace

int MatmulTiling::shared_size() const {
  int staged = 0;
  for (const int width : {rows(), columns()})
    staged += TileShape{width, depth, true, !transposes}.size();
  const int partial_sums = slices > 1 ? slices * rows() * columns() / 4 : 0;
  return std::max(staged * (double_buffered ? 2 : 1), partial_sums);
}

bool MatmulTiling::fits(const Target& target) const {
  return threads() <= target.max_workgroup_threads &&
         shared_size() * kVectorBytes <= target.shared_memory_bytes;
}

std::optional<MatmulChoice> choose_matmul(const ir::Node& product, const Target& target,
                                          const Tuning& tuning) {
  if (!is_float(product.dtype())) return std::nullopt;
  const bool is_split = product.attributes().index == kSplitProduct;
  if (tuning.matmul)
    return MatmulChoice{tuning.matmul->tiling, is_split ? 1 : tuning.matmul->splits};
  const Problem problem{
      weft::product(std::span(product.shape()).first(product.rank() - 2)).typical(),
      product.dim(-2).typical(), product.dim(-1).typical(), product.input()->dim(-1).typical()};
  if (std::min(problem.rows, problem.columns) <= 2 || problem.rows * problem.columns <= 64) {
    return std::nullopt;
  }
  std::optional<MatmulChoice> best;
  for (const MatmulTiling& tiling : kTilings) {
    if (!tiling.fits(target)) continue;
    for (const int splits : {1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128}) {
      if (splits > 1 && (is_split || problem.depth < int64_t{64} * splits)) break;
      const MatmulChoice choice{tiling, splits};
      if (!best || estimate(problem, choice, target) < estimate(problem, *best, target))
        best = choice;
    }
  }
  return best;
}

}  // namespace weft::codegen
