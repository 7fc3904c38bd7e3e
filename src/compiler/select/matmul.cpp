#include "compiler/select/matmul.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/select/matmul_cost.h"

namespace weft::codegen {
namespace {

constexpr std::array kSplits{1, 2, 3, 4, 6, 8, 16, 64, 256};

/// Batch, rows, columns and depth. A split product has those of the whole in its `offsets`.
Dims sizes_of(const ir::Node& product) {
  if (is_split(product)) return product.attributes().offsets;
  return {weft::product(std::span(product.shape()).first(product.rank() - 2)), product.dim(-2),
          product.dim(-1), product.input()->dim(-1)};
}

std::string name_of(const MatmulChoice& choice) {
  const auto [rows, columns, depth] = tile_of(choice.tiling);
  const auto* units = std::get_if<MatrixTiling>(&choice.tiling);
  const std::string workers =
      units ? fmt::format("units of {}x{}, {} slices", units->own_rows, units->own_columns,
                          units->slices)
            : fmt::format("{} threads", std::get<MatmulTiling>(choice.tiling).threads());
  return fmt::format("tile {}x{}x{}, {}, split {}", rows, columns, depth, workers, choice.splits);
}

/// Parts that are not whole steps need padding and edge checks, which only a long axis repays.
bool can_split(const Dim& depth, const ProductTiling& tiling, int splits) {
  constexpr int64_t kShortestPart = 64;
  constexpr int64_t kShortestPaddedPart = 256;
  const bool even = depth.divisible_by(int64_t{splits} * tile_of(tiling).back());
  return depth.typical() >= splits * (even ? kShortestPart : kShortestPaddedPart);
}

}  // namespace

bool has_room_for_tiles(const ir::Node& product) {
  const int64_t rows = product.dim(-2).typical();
  const int64_t columns = product.dim(-1).typical();
  return std::min(rows, columns) > 2 && rows * columns > 64;
}

bool is_worth_tiling(const ir::Node& product) {
  return is_computed_as_float32(product.dtype()) && has_room_for_tiles(product);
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
  if (!is_computed_as_float32(product.dtype())) return std::nullopt;
  if (tuning.matmul && fits(tuning.matmul->tiling, target)) return {{*tuning.matmul}};
  if (!is_worth_tiling(product)) return std::nullopt;
  const Dims sizes = sizes_of(product);
  const ProductSizes problem{sizes[0].typical(), sizes[1].typical(), sizes[2].typical(),
                             sizes[3].typical()};

  std::multimap<double, MatmulChoice> by_time;
  const DType dtype = is_split(product) ? product.attributes().scalar.dtype() : product.dtype();
  const bool on_units = tuning.allows_matrix_units(dtype, sizes[3], target);
  for (const TilingCost& candidate : tilings_for(target, on_units)) {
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
      decide(on_units ? "matmul f16" : "matmul f32",
             std::array{problem.batch, problem.rows, problem.columns, problem.depth},
             std::move(names), tuning);
  const MatmulChoice choice = std::next(by_time.begin(), static_cast<int>(decision.taken))->second;
  return {{choice, std::move(decision)}};
}

}  // namespace weft::codegen
