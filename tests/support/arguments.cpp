#include "support/arguments.h"

#include "graph/ir/primitives.h"
#include "graph/reference/evaluate.h"

namespace weft::testing {

Dim Arguments::size(const std::string& name, Interval bounds, int64_t value) {
  sizes_[name] = value;
  return Dim::size(name, bounds);
}

ir::Value Arguments::input(const Dims& shape, DType dtype, const Draw& draw) {
  return inputs_.emplace_back(Leaf{ir::input(std::ssize(inputs_), dtype, shape), draw}).node;
}

ir::Value Arguments::given(const Array& elements) {
  ir::Value node = input(to_dims(elements.shape()), elements.dtype());
  inputs_.back().elements = elements;
  return node;
}

ir::Value Arguments::weight(const Dims& shape, DType dtype, const Draw& draw) {
  return weights_.emplace_back(Leaf{ir::weight(std::ssize(weights_), dtype, shape), draw}).node;
}

const Arguments::Leaf& Arguments::find(const ir::Node& leaf) const {
  return (leaf.op() == ir::Op::Input ? inputs_ : weights_).at(leaf.attributes().index);
}

Draw Arguments::draw_of(const ir::Node& leaf) const {
  const Draw& draw = find(leaf).draw;
  return {draw.spread, draw.seed.value_or(leaf.hash())};
}

Array Arguments::elements_of(const ir::Node& leaf) const {
  if (const std::optional<Array>& elements = find(leaf).elements) return *elements;
  const Draw draw = draw_of(leaf);
  return random_array(leaf.dtype(), weft::evaluate(leaf.shape(), sizes_), *draw.seed, draw.spread);
}

std::vector<Array> Arguments::arrays_of(const std::vector<Leaf>& leaves) const {
  std::vector<Array> arrays;
  arrays.reserve(leaves.size());
  for (const Leaf& leaf : leaves) arrays.push_back(elements_of(*leaf.node));
  return arrays;
}

std::vector<Array> Arguments::evaluate(const ir::Values& outputs) const {
  return reference::evaluate(outputs, arrays_of(inputs_), arrays_of(weights_), sizes_);
}

std::vector<Array> Arguments::run(const TestDevice& device,
                                  compiler::Compilation compilation) const {
  return device.run(std::move(compilation), arrays_of(inputs_), arrays_of(weights_), sizes_);
}

::testing::AssertionResult Arguments::device_agrees(const ir::Graph& graph,
                                                    compiler::Options options,
                                                    double tolerance) const {
  options.verify = true;
  const std::vector<Array> expected = evaluate(graph.outputs);
  for (const TestDevice& device : TestDevice::all()) {
    const std::vector<Array> actual =
        run(device, compiler::compile(graph, device.target(), options));
    for (size_t i = 0; i < expected.size(); ++i) {
      auto verdict = arrays_close(actual.at(i), expected[i], tolerance);
      if (!verdict) return verdict << "\nin output " << i << " on " << device.backend();
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace weft::testing
