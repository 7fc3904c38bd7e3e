// The last stage: generates and renders a schedule's kernels, and binds them to planned memory.
#pragma once

#include "compiler/compile.h"
#include "compiler/schedule/schedule.h"

namespace weft::compiler {

plan::Plan assemble(const ir::Graph& graph, const schedule::Schedule& schedule,
                    const Target& target, const Options& options);

}  // namespace weft::compiler
