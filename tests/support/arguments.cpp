#include "support/arguments.h"

#include "device/gl/backend.h"
#include "device/vulkan/backend.h"
#include "device/webgpu/backend.h"
#include "ir/primitives.h"
#include "reference/evaluate.h"
#include "runtime/workspace.h"
#include "support/arrays.h"
#include "support/backends.h"

namespace weft::testing {
namespace {

const std::vector<runtime::RuntimePtr>& shared_runtimes() {
  // Never closed: at exit, the drivers may be gone before them.
  static const auto* const opened = [] {
    auto* runtimes = new std::vector<runtime::RuntimePtr>;
    for (const std::string& backend : backends_under_test()) {
      const auto open = backend == "gl"       ? device::gl::open
                        : backend == "vulkan" ? device::vulkan::open
                                              : device::webgpu::open;
      runtimes->push_back(std::make_shared<runtime::Runtime>(open({})));
    }
    return runtimes;
  }();
  return *opened;
}

std::vector<Array> run_on(const runtime::RuntimePtr& runtime, compile::Compilation compilation,
                          const std::vector<Array>& inputs, const std::vector<Array>& weights,
                          const SymbolValues& sizes) {
  std::vector<runtime::Recipe> recipes;
  recipes.reserve(compilation.constants.size());
  for (compile::FoldedConstant& constant : compilation.constants) {
    recipes.push_back({constant.value, std::move(constant.recipe)});
  }
  runtime::Workspace workspace(runtime);
  return workspace.load(std::move(compilation.plan), recipes, weights)->run(inputs, sizes);
}

}  // namespace

Dim Arguments::size(const std::string& name, Interval bounds, int64_t value) {
  sizes_[name] = value;
  return Dim::size(name, bounds);
}

ir::Value Arguments::input(const Dims& shape, DType dtype) {
  return inputs_.emplace_back(Leaf{ir::input(std::ssize(inputs_), dtype, shape)}).node;
}

ir::Value Arguments::given(const Array& elements) {
  ir::Value node = input(to_dims(elements.shape()), elements.dtype());
  inputs_.back().elements = elements;
  return node;
}

ir::Value Arguments::weight(const Dims& shape, DType dtype) {
  return weights_.emplace_back(Leaf{ir::weight(std::ssize(weights_), dtype, shape)}).node;
}

std::vector<Array> Arguments::arrays_of(const std::vector<Leaf>& leaves) const {
  std::vector<Array> arrays;
  arrays.reserve(leaves.size());
  for (const auto& [node, elements] : leaves) {
    const Shape shape = weft::evaluate(node->shape(), sizes_);
    arrays.push_back(elements ? *elements : random_array(node->dtype(), shape, node->hash()));
  }
  return arrays;
}

std::vector<Array> Arguments::evaluate(const ir::Values& outputs) const {
  return reference::evaluate(outputs, arrays_of(inputs_), arrays_of(weights_), sizes_);
}

::testing::AssertionResult Arguments::device_agrees(const ir::Graph& graph,
                                                    compile::Options options,
                                                    double tolerance) const {
  options.verify = true;
  const std::vector<Array> expected = evaluate(graph.outputs);
  for (const runtime::RuntimePtr& runtime : shared_runtimes()) {
    const std::vector<Array> actual =
        run_on(runtime, compile::compile(graph, runtime->target(), options), arrays_of(inputs_),
               arrays_of(weights_), sizes_);
    for (size_t i = 0; i < expected.size(); ++i) {
      auto verdict = arrays_close(actual.at(i), expected[i], tolerance);
      if (verdict) continue;
      return verdict << "\nin output " << i << " on " << runtime->device().info().backend;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace weft::testing
