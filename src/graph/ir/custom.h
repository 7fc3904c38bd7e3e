// Custom kernels in a graph. A call has one Custom node for each output, all with the same inputs.
#pragma once

#include <array>
#include <string>

#include "base/shader_signature.h"
#include "graph/ir/node.h"

namespace weft::ir {

/// A shader in the target's language, with all that a dispatch of it needs. It binds its outputs,
/// its inputs and then any uniforms. All sizes are static.
struct CustomKernel {
  struct Output {
    DType dtype;
    Dims shape;

    bool operator==(const Output&) const = default;
  };

  std::string name;
  std::string source;
  std::shared_ptr<const ShaderSignature> signature;  // Follows from the source. Null for GLSL.
  std::vector<Output> outputs;
  Dims uniforms;
  std::array<Dim, 3> workgroups;
  bool zero_outputs = false;
};

/// The property of a Custom node: which output of which shader it is.
struct CustomOutput {
  std::shared_ptr<const CustomKernel> kernel;
  size_t position = 0;

  bool operator==(const CustomOutput& other) const;
  uint64_t hash() const;
};

inline std::string describe(const CustomOutput& output) {
  return output.kernel->name + " #" + std::to_string(output.position);
}

/// The outputs of `kernel` on `inputs`. Kernels of equal content give the same nodes.
Values custom(CustomKernel kernel, Values inputs);

/// All outputs of the call that `output` is one of.
Values outputs_of_call(const Node& output);

}  // namespace weft::ir
