#pragma once

#include "compiler/compile.h"
#include "compiler/schedule/schedule.h"

namespace weft::compiler {

/// Generates and renders the kernels of a schedule, and binds them to planned memory.
plan::Plan assemble(const ir::Graph& graph, const schedule::Schedule& schedule,
                    const Target& target, const Options& options);

}  // namespace weft::compiler
