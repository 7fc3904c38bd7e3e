#pragma once

#include "compile/compile.h"
#include "schedule/schedule.h"

namespace weft::compile {

/// Generates and renders the kernels of a schedule, and binds them to planned memory.
plan::Plan assemble(const ir::Graph& graph, const schedule::Schedule& schedule,
                    const Target& target, const Options& options);

}  // namespace weft::compile
