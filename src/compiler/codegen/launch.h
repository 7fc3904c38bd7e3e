// Launch geometry: how work maps to workgroups and threads.
#pragma once

#include "compiler/codegen/common.h"

namespace weft::codegen {

struct Launch {
  Dim thread;  // Within the workgroup.
  Dims group;  // A coordinate for each axis of the grid.
};

/// Starts one workgroup for each point of `grid`, which may have any rank and any size. Its last
/// axis varies fastest. Grids beyond the device's limit are flattened and spread over its three
/// axes.
Launch launch(Builder& builder, int threads, const Dims& grid);

/// Starts one thread for each block of `per_thread` neighbours in the row-major space `extents`,
/// whose size `per_thread` must divide. Returns the thread's block number.
Dim launch_over(Builder& builder, const Dims& extents, int per_thread);

/// The size of workgroup for `work` independent threads: a power of two, and smaller where that
/// spreads little work over more of the device.
int workgroup_size(const Target& target, int64_t work);

}  // namespace weft::codegen
