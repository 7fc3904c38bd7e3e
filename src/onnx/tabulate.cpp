#include "onnx/tabulate.h"

#include <array>

#include "graph/ir/evaluate.h"

namespace weft::onnx {

std::vector<Array> tabulate(const ir::Values& lists, Budget& budget) {
  constexpr int64_t kStepsPerElement = 8;  // What counts as one element of the budget.
  const ir::Values nodes = ir::topological_order(lists);
  const int64_t length = decide_value(lists.front()->dim(0));
  budget.spend_elements(length * (1 + std::ssize(nodes) / kStepsPerElement));

  struct Step {
    const ir::Node* node;
    Scalar* result;
    std::vector<const Scalar*> operands;
  };
  std::vector<Scalar> registers(nodes.size());
  ir::NodeMap<size_t> register_of;
  std::vector<Step> steps;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const ir::Node& node = *nodes[i];
    const bool is_view = ir::is_view(node.op());
    register_of[&node] = is_view ? register_of.at(node.input().get()) : i;
    registers[i] = node.attributes().scalar;
    if (is_view || node.op() == ir::Op::Const) continue;
    Step& step = steps.emplace_back(Step{&node, &registers[i]});
    for (const ir::Value& input : node.inputs()) {
      step.operands.push_back(&registers[register_of.at(input.get())]);
    }
  }

  std::vector<std::vector<std::byte>> tables;
  for (const ir::Value& list : lists) tables.emplace_back(length * size_of(list->dtype()));
  for (int64_t position = 0; position < length; ++position) {
    for (const auto& [node, result, operands] : steps) {
      std::array<Scalar, 3> values;
      for (size_t i = 0; i < operands.size(); ++i) values.at(i) = *operands[i];
      *result = operands.empty() ? Scalar(position).to(node->dtype())
                                 : ir::evaluate(node->op(), node->dtype(),
                                                std::span(values).first(operands.size()));
    }
    for (size_t i = 0; i < lists.size(); ++i) {
      const Scalar& element = registers[register_of.at(lists[i].get())];
      element.store(&tables[i][position * size_of(element.dtype())]);
    }
  }
  std::vector<Array> arrays;
  for (size_t i = 0; i < lists.size(); ++i) {
    arrays.emplace_back(lists[i]->dtype(), Shape{length}, std::move(tables[i]));
  }
  return arrays;
}

}  // namespace weft::onnx
