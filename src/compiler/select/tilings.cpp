// The shared memory and threads that each GEMM tiling takes, and whether they fit a target.

#include "compiler/select/tilings.h"

#include <fmt/format.h>

#include "compiler/select/matrix_axis.h"

namespace weft::selection {

TileShape MatmulTiling::tile(int width, bool read_along_depth) const {
  // Keeping the depth in vectors saves a transpose, but takes registers that large tiles lack.
  return {width, depth, read_along_depth, read_along_depth && row_quads * column_quads == 1};
}

int MatmulTiling::shared_size() const {
  const int partial_sums = slices > 1 ? slices * rows() * columns() / kLanes : 0;
  return std::max(tile(rows(), true).size() + tile(columns(), true).size(), partial_sums);
}

bool MatmulTiling::fits(const Target& target) const {
  return threads() <= target.max_workgroup_threads &&
         shared_size() * kVectorBytes <= target.shared_memory_bytes;
}

int MatrixTiling::scratch_size(const Target& target) const {
  return subgroups() * target.matrix.value().rows * scratch_pitch();
}

int MatrixTiling::shared_size(const Target& target) const {
  const auto tile = [&](int width) {
    return std::max(HalfTileShape{width, depth, true}.size(),
                    HalfTileShape{width, depth, false}.size());
  };
  return std::max(tile(rows()) + tile(columns()), scratch_size(target));
}

bool MatrixTiling::fits(const Target& target) const {
  if (!target.matrix) return false;
  const MatrixShape& unit = *target.matrix;
  const int row_block = unit.rows * own_columns / kLanes;
  const int writers = slices * target.subgroup_size;
  return own_rows % unit.rows == 0 && own_columns % unit.columns == 0 &&
         depth % (slices * unit.depth) == 0 && (row_block < writers || row_block % writers == 0) &&
         threads(target) <= target.max_workgroup_threads &&
         shared_size(target) * kVectorBytes <= target.shared_memory_bytes;
}

int PackedTiling::shared_size(int panel_depth) const {
  return std::max(shares_left() ? 2 * tile_size(panel_depth) : 0,
                  slices > 1 ? slices * rows() * sums_pitch() : 0);
}

bool PackedTiling::fits(const Target& target) const {
  if (kIsBrowser || !target.matrix_registers) return false;
  const PackedAxes axes(target, run);
  return own_rows % target.matrix.value().rows == 0 &&
         own_columns % axes.result_columns.period() == 0 &&
         depth % (slices * axes.depth.period()) == 0 &&
         threads(target) <= target.max_workgroup_threads &&
         shared_size(axes.panel_depth) * kVectorBytes <= target.shared_memory_bytes;
}

std::string name_of(const MatmulChoice& choice) {
  const auto [rows, columns, depth] = tile_of(choice.tiling);
  const auto* packed = std::get_if<PackedTiling>(&choice.tiling);
  const MatrixTiling* units = packed ? packed : std::get_if<MatrixTiling>(&choice.tiling);
  const std::string workers =
      units ? fmt::format("{}units of {}x{}, {} slices", packed ? "packed, " : "", units->own_rows,
                          units->own_columns, units->slices)
            : fmt::format("{} threads", std::get<MatmulTiling>(choice.tiling).threads());
  return fmt::format("tile {}x{}x{}, {}, split {}", rows, columns, depth, workers, choice.splits);
}

std::array<int, 3> tile_of(const GemmTiling& any) {
  return std::visit(
      [](const auto& tiling) { return std::array{tiling.rows(), tiling.columns(), tiling.depth}; },
      any);
}

bool fits(const GemmTiling& any, const Target& target) {
  return std::visit([&](const auto& tiling) { return tiling.fits(target); }, any);
}

}  // namespace weft::selection
