// Describes a user's custom kernel as a plan::Program.
#pragma once

#include "base/plan.h"
#include "graph/ir/custom.h"

namespace weft::compiler {

inline plan::Program custom_program(const ir::CustomKernel& kernel, size_t input_count) {
  plan::Program program{.name = kernel.name,
                        .source = kernel.source,
                        .uniform_count = static_cast<int>(kernel.uniforms.size()),
                        .signature = kernel.signature};
  program.writes.assign(kernel.outputs.size(), true);
  program.writes.resize(kernel.outputs.size() + input_count, false);
  return program;
}

}  // namespace weft::compiler
