#include "graph/ir/instantiate.h"

namespace weft::ir {

Values instantiate(const Values& outputs, const Values& operands) {
  NodeMap<Value> copies;
  const auto copies_of = [&](const Values& nodes) {
    Values mapped;
    for (const Value& node : nodes) mapped.push_back(copies.at(node.get()));
    return mapped;
  };
  for (const Value& node : topological_order(outputs)) {
    copies[node.get()] = node->op() == Op::Input ? operands.at(node->attributes().index)
                                                 : with_inputs(node, copies_of(node->inputs()));
  }
  return copies_of(outputs);
}

}  // namespace weft::ir
