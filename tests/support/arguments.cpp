#include "support/arguments.h"

#include "device/webgpu/backend.h"
#include "ir/primitives.h"
#include "reference/evaluate.h"
#include "runtime/workspace.h"
#include "support/arrays.h"

namespace weft::testing {
namespace {

const runtime::RuntimePtr& shared_runtime() {
  // Never closed: at exit, the driver may be gone before it.
  static const auto* const opened =
      new runtime::RuntimePtr(std::make_shared<runtime::Runtime>(device::webgpu::open({})));
  return *opened;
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
  compile::Compilation compilation = compile::compile(graph, shared_runtime()->target(), options);
  std::vector<runtime::Recipe> recipes;
  recipes.reserve(compilation.constants.size());
  for (compile::FoldedConstant& constant : compilation.constants) {
    recipes.push_back({constant.value, std::move(constant.recipe)});
  }
  runtime::Workspace workspace(shared_runtime());
  const std::vector<Array> actual =
      workspace.load(std::move(compilation.plan), recipes, arrays_of(weights_))
          ->run(arrays_of(inputs_), sizes_);

  const std::vector<Array> expected = evaluate(graph.outputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    auto verdict = arrays_close(actual.at(i), expected[i], tolerance);
    if (!verdict) return verdict << "\nin output " << i;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace weft::testing
