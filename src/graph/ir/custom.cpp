#include "graph/ir/custom.h"

#include <mutex>
#include <tuple>

#include "base/math.h"
#include "graph/ir/primitives.h"

namespace weft::ir {
namespace {

using KernelPtr = std::shared_ptr<const CustomKernel>;

auto content_of(const CustomKernel& kernel) {
  return std::tie(kernel.name, kernel.source, kernel.outputs, kernel.uniforms, kernel.workgroups,
                  kernel.zero_outputs);
}

/// The one living kernel of this content, so that nodes can compare kernels by their addresses.
KernelPtr intern_kernel(CustomKernel kernel) {
  struct Table {
    std::mutex mutex;
    std::unordered_multimap<uint64_t, std::weak_ptr<const CustomKernel>> kernels;
    size_t sweep_at = 0;
  };
  static auto* const table = new Table;

  kernel.hash = hash_combine(std::hash<std::string>{}(kernel.source), hash_of(kernel.uniforms));
  const std::scoped_lock lock(table->mutex);
  for (auto [entry, end] = table->kernels.equal_range(kernel.hash); entry != end; ++entry) {
    KernelPtr known = entry->second.lock();
    if (known && content_of(*known) == content_of(kernel)) return known;
  }
  if (table->kernels.size() >= table->sweep_at) {
    std::erase_if(table->kernels, [](const auto& entry) { return entry.second.expired(); });
    table->sweep_at = 2 * table->kernels.size();
  }
  auto interned = std::make_shared<const CustomKernel>(std::move(kernel));
  table->kernels.emplace(interned->hash, interned);
  return interned;
}

Values make_outputs(const KernelPtr& kernel, const Values& inputs) {
  Values outputs;
  for (const auto& [dtype, shape] : kernel->outputs) {
    outputs.push_back(Node::make(Op::Custom, dtype, shape, inputs,
                                 {.index = std::ssize(outputs), .custom = kernel}));
  }
  return outputs;
}

}  // namespace

Values custom(CustomKernel kernel, Values inputs) {
  for (Value& input : inputs) input = materialise(input);
  return make_outputs(intern_kernel(std::move(kernel)), inputs);
}

Values outputs_of_call(const Node& output) {
  return make_outputs(output.attributes().custom, output.inputs());
}

}  // namespace weft::ir
