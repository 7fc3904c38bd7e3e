#pragma once

#include "base/plan.h"
#include "graph/ir/custom.h"

namespace weft::compiler {

inline plan::Program custom_program(const ir::CustomKernel& kernel, size_t input_count) {
  plan::Program program{.name = kernel.name,
                        .source = kernel.source,
                        .uniform_count = static_cast<int>(kernel.uniforms.size()),
                        .signature = kernel.signature};
  for (size_t i = 0; i < kernel.outputs.size() + input_count; ++i) {
    program.writes.push_back(i < kernel.outputs.size());
  }
  return program;
}

}  // namespace weft::compiler
