#include "compiler/codegen/launch.h"

#include <algorithm>
#include <bit>

namespace weft::codegen {
namespace {

using kernel::Operation;

Dim group_id(Builder& builder, uint32_t axis, const Dim& extent) {
  return builder.bind(builder.group_id(axis), extent);
}

/// Ends the threads whose `index` is not below `extent`.
Dim return_beyond(Builder& builder, const Dim& index, const Dim& extent) {
  if (proves_within(index, extent)) return index;
  builder.return_if(~builder.within(index, extent));
  return builder.bind(builder.value_of(index), extent);
}

Dims launch_flattened(Builder& builder, int threads, const Dims& grid) {
  const Dim limit = builder.target().max_workgroups_per_axis;
  const Dim total = product(grid);
  builder.require_indexable(total);
  const Dim rows = ceil_div(total, limit);
  const Dim layers = ceil_div(rows, limit);
  const Dims counts{layers, ceil_div(rows, layers),
                    ceil_div(total, ceil_div(rows, layers) * layers)};
  builder.set_launch(threads, {counts[2], counts[1], counts[0]});
  // The bounds of nested quotients are loose, so this sum is made of Exprs and not Dims.
  Expr position = builder.value_of(0);
  for (uint32_t i = 0; i < 3; ++i) {
    position = position * builder.value_of(counts[i]) +
               builder.value_of(group_id(builder, 2 - i, counts[i]));
  }
  builder.return_if(position >= builder.value_of(total));
  return unflatten(builder.bind(position, total), grid);
}

Dims launch_grid(Builder& builder, int threads, const Dims& grid) {
  Dims padded = grid;
  if (padded.size() < 3) padded.insert(padded.begin(), 3 - padded.size(), 1);
  const Dims outer(padded.begin(), padded.end() - 2);
  const std::array<Dim, 3> counts{padded.back(), padded[outer.size()], product(outer)};
  const auto fits = [&](const Dim& count) {
    return count.bounds().max <= builder.target().max_workgroups_per_axis;
  };
  if (!std::ranges::all_of(counts, fits)) return launch_flattened(builder, threads, grid);

  builder.set_launch(threads, counts);
  Dims group = unflatten(group_id(builder, 2, counts[2]), outer);
  group.push_back(group_id(builder, 1, counts[1]));
  group.push_back(group_id(builder, 0, counts[0]));
  return {group.end() - std::ssize(grid), group.end()};
}

}  // namespace

Launch launch(Builder& builder, int threads, const Dims& grid) {
  Dims group = launch_grid(builder, threads, grid);
  // The mask tells the driver the range, which lets it drop bounds checks on shared memory.
  const Expr thread = builder.emit({.operation = Operation::ThreadId, .type = {Base::U32}}) &
                      (std::bit_ceil(static_cast<unsigned>(threads)) - 1);
  return {builder.bind(thread, threads), std::move(group)};
}

Dim launch_over(Builder& builder, const Dims& extents, int per_thread) {
  builder.require_indexable(product(extents));
  const Dim blocks = product(extents) / per_thread;
  const int threads = workgroup_size(builder.target(), blocks.typical());
  const Launch ids = launch(builder, threads, {ceil_div(blocks, threads)});
  return return_beyond(builder, ids.group[0] * threads + ids.thread, blocks);
}

int workgroup_size(const Target& target, int64_t work) {
  return power_of_two_within(std::clamp<int64_t>(work / target.compute_units, 64, 256),
                             target.max_workgroup_threads);
}

}  // namespace weft::codegen
