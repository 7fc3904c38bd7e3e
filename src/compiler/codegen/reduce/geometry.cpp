#include "compiler/codegen/reduce/geometry.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "compiler/codegen/launch.h"
#include "compiler/codegen/reader.h"
#include "compiler/select/choice.h"

namespace weft::codegen {
namespace {

using Lanes = ReduceGeometry::Lanes;

constexpr int kColumnsInRegisters = 8;
constexpr int kUsualThreads = 256;
constexpr int kUsualUnroll = 4;
constexpr int64_t kSmallWindow = 25;  // In taps.
/// In instructions. Unrolling beyond it gains little, and drivers take very long to compile it.
constexpr int64_t kLargestBody = 1000;

/// About how many instructions one column takes.
int64_t code_size(const schedule::Item& item) {
  constexpr int64_t kWideFactor = 8;
  auto size = std::ssize(item.inputs) + 1;
  for (const ir::Value& node : item.nodes) {
    const bool is_wide_integer = is_integer(node->dtype()) && kernel::is_wide(compute_type(*node));
    size += schedule::cost_of(*node) * (is_wide_integer ? kWideFactor : 1);
  }
  return size;
}

int power_of_two_above(int64_t value) {
  constexpr int64_t kPlenty = 1 << 20;
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(value, 1, kPlenty)));
}

/// The most threads whose partial results fit in shared memory.
int most_threads(const schedule::Item& item, const Target& target, const ReduceGeometry& geometry) {
  int bytes = 0;
  for (const ir::Value& anchor : item.anchors) bytes += kernel::is_wide(anchor->dtype()) ? 8 : 4;
  if (geometry.lanes == Lanes::Rows) bytes *= kLanes;
  if (geometry.run > 1) bytes *= geometry.rows_per_thread;
  // The later stages of the tree reduction take less than half as much again.
  return power_of_two_within(target.shared_memory_bytes * 2 / 3 / bytes,
                             target.max_workgroup_threads);
}

int choose_threads_per_row(const ReduceGeometry& geometry, const schedule::Item& item,
                           const Target& target) {
  const int64_t rows = std::max<int64_t>(geometry.rows.typical() / geometry.rows_per_thread, 1);
  const int64_t columns = geometry.columns.typical() / geometry.run;
  const bool short_row = geometry.columns.bounds().max <= (geometry.rows_innermost ? kShortRow : 4);
  if (!target.has_fast_shared_memory) return 1;
  const int tuned =
      selection::kernel_of<selection::ReduceKernel>(*item.anchors.front()).threads_per_row;
  if (tuned > 0) return std::min(tuned, most_threads(item, target, geometry));
  // A thread is alone with a short row or a window, unless too few of them would leave it waiting
  // for many loads on an idle device.
  constexpr int64_t kFewLoads = 16;
  const bool is_busy = kLanes * rows >= target.threads_to_fill();
  if ((short_row || geometry.over_windows) && columns <= kShortRow &&
      (is_busy || columns <= kFewLoads)) {
    return 1;
  }
  if (geometry.over_windows && geometry.rows_innermost && is_busy) return 1;

  int64_t wanted = target.threads_to_fill() / rows;
  // Enough to read whole cache lines, and to keep a row that is read again in registers.
  if (!geometry.rows_innermost) wanted = std::max<int64_t>(wanted, 32);
  if (geometry.run == 1 && (item.anchors.size() > 1 || !item.outputs.back().per_row)) {
    wanted = std::max(wanted, ceil_div(geometry.columns.bounds().max, kColumnsInRegisters));
  }
  const bool few_long_rows = rows < target.compute_units && !geometry.rows_innermost;
  const int limit =
      few_long_rows ? 4 * kUsualThreads : kUsualThreads / (geometry.rows_innermost ? 2 : 1);
  return std::min(
      {power_of_two_above(std::min(wanted, columns)), limit, most_threads(item, target, geometry)});
}

int choose_windows_per_thread(const ReduceGeometry& geometry, const Dims& domain,
                              const Target& target) {
  if (!geometry.over_windows || geometry.threads_per_row > 1 || geometry.row_axes.size() < 2) {
    return 1;
  }
  if (geometry.slides_along_lanes) return 1;
  const Dim& positions = domain[geometry.row_axes[geometry.row_axes.size() - 2]];
  for (const int count : {4, 2}) {
    if (positions.divisible_by(count) &&
        geometry.rows.typical() / count >= target.threads_to_fill()) {
      return count;
    }
  }
  return 1;
}

/// Quantised GEMV reads its matrix in whole words. Loading the vector would then cost more than
/// loading the matrix, so several rows share the vector's loads.
void block_packed_rows(ReduceGeometry& geometry, const schedule::Item& item, const Target& target) {
  constexpr int64_t kWidestPacked = 8;
  constexpr int64_t kBitsPerLoad = 64;
  if (geometry.lanes != Lanes::Columns || geometry.over_windows || geometry.row_axes.empty())
    return;
  const int64_t bits =
      selection::kernel_of<selection::ReduceKernel>(*item.anchors.front()).packed_bits;
  if (bits < 2 || bits > kWidestPacked) return;
  int run = static_cast<int>(std::bit_floor<uint64_t>(kBitsPerLoad / (kLanes * bits)));
  while (!item.domain[geometry.column_axes.back()].divisible_by(int64_t{run} * kLanes)) run /= 2;
  if (run == 1) return;
  geometry.run = run;
  geometry.blocked_axis = geometry.row_axes.size() - 1;
  if (item.domain[geometry.row_axes.back()].divisible_by(kLanes) &&
      geometry.rows.typical() >= int64_t{kLanes} * target.compute_units) {
    geometry.rows_per_thread = kLanes;
  }
}

}  // namespace

int choose_unroll(const schedule::Item& item, int64_t steps, int64_t most) {
  if (item.computes_doubles()) return 1;
  const int64_t affordable = std::max<int64_t>(kLargestBody / code_size(item), 1);
  return static_cast<int>(
      steps <= std::min(most, affordable) ? steps : std::min<int64_t>(kUsualUnroll, affordable));
}

std::string reduce_program_name(const schedule::Item& item) {
  if (!item.reads_windows()) return "reduce";
  return item.anchors.front()->input()->op() == ir::Op::Mul ? "depthwise" : "pool";
}

ReduceGeometry choose_reduce_geometry(const schedule::Item& item, const schedule::Layouts& layouts,
                                      const Target& target) {
  const ir::Node& anchor = *item.anchors.front();
  ReduceGeometry geometry;
  geometry.over_windows = item.reads_windows();
  for (const int axis : layouts.axis_order(*anchor.input())) {
    if (item.domain[axis] == 1) continue;
    geometry.rows_innermost = std::ranges::count(anchor.attributes().axes, axis) == 0;
    (geometry.rows_innermost ? geometry.row_axes : geometry.column_axes).push_back(axis);
  }
  geometry.rows = product(pick(item.domain, geometry.row_axes));
  geometry.columns = product(pick(item.domain, geometry.column_axes));

  // Large windows that overlap along the innermost axis are read best side by side, as small ones
  // are, though their taps are as contiguous as their positions.
  const bool has_large_windows =
      geometry.over_windows && geometry.columns.bounds().max > kSmallWindow;
  if (has_large_windows && !geometry.rows_innermost && !geometry.row_axes.empty()) {
    const ir::Node& window = **std::ranges::find(item.nodes, ir::Op::Window, &ir::Node::op);
    geometry.slides_along_lanes = geometry.rows_innermost =
        window.attributes().axes.back() == geometry.row_axes.back() &&
        window.attributes().steps.back() <= 2;
  }
  const auto& inner_axes = geometry.rows_innermost ? geometry.row_axes : geometry.column_axes;
  if (item.domain[inner_axes.back()].divisible_by(kLanes) && !item.computes_doubles()) {
    geometry.lanes = geometry.rows_innermost ? Lanes::Rows : Lanes::Columns;
    Dim& count = geometry.rows_innermost ? geometry.rows : geometry.columns;
    count = count / kLanes;
  }

  block_packed_rows(geometry, item, target);
  geometry.threads_per_row = choose_threads_per_row(geometry, item, target);
  if (const int windows = choose_windows_per_thread(geometry, item.domain, target);
      windows > 1 && !item.computes_doubles()) {
    geometry.rows_per_thread = windows;
    geometry.blocked_axis = geometry.row_axes.size() - 2;
  }
  const int64_t rows = geometry.rows.typical() / geometry.rows_per_thread;
  const int threads = geometry.rows_innermost && geometry.threads_per_row > 1
                          ? kUsualThreads
                          : workgroup_size(target, rows * geometry.threads_per_row);
  geometry.rows_per_group =
      std::clamp(std::min(threads, most_threads(item, target, geometry)) / geometry.threads_per_row,
                 1, power_of_two_above(rows));
  geometry.unroll = choose_unroll(item, geometry.steps().bounds().max,
                                  geometry.threads_per_row == 1 ? kShortRow : kColumnsInRegisters);
  // One row of a large window's taps is unrolled, so that neighbouring windows share its loads.
  if (has_large_windows && geometry.threads_per_row == 1 && geometry.rows_innermost &&
      (geometry.rows_per_thread > 1 || geometry.columns.bounds().max > kShortRow)) {
    const int64_t taps = item.domain[geometry.column_axes.back()].bounds().max;
    geometry.unroll = choose_unroll(item, taps, kShortRow);
  }
  if (geometry.run > 1) geometry.unroll = std::max(1, kUsualUnroll / geometry.run);
  return geometry;
}

}  // namespace weft::codegen
