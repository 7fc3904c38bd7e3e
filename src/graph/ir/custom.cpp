#include "graph/ir/custom.h"

#include <tuple>

#include "base/math.h"
#include "graph/ir/primitives.h"

namespace weft::ir {
namespace {

Values make_outputs(const std::shared_ptr<const CustomKernel>& kernel, const Values& inputs) {
  Values outputs;
  for (const auto& [dtype, shape] : kernel->outputs) {
    outputs.push_back(Node::make(Op::Custom, dtype, shape, inputs,
                                 {.property = Property::of(CustomOutput{kernel, outputs.size()})}));
  }
  return outputs;
}

}  // namespace

bool CustomOutput::operator==(const CustomOutput& other) const {
  const auto content = [](const CustomKernel& k) {
    return std::tie(k.uniforms, k.workgroups, k.outputs, k.zero_outputs, k.name, k.source);
  };
  if (position != other.position) return false;
  return kernel == other.kernel ||
         (kernel && other.kernel && content(*kernel) == content(*other.kernel));
}

uint64_t CustomOutput::hash() const {
  return hash_combine(std::hash<std::string>{}(kernel->source), hash_of(kernel->uniforms));
}

Values custom(CustomKernel kernel, Values inputs) {
  for (Value& input : inputs) input = materialise(input);
  return make_outputs(std::make_shared<const CustomKernel>(std::move(kernel)), inputs);
}

Values outputs_of_call(const Node& output) {
  return make_outputs(output.property<CustomOutput>().kernel, output.inputs());
}

}  // namespace weft::ir
