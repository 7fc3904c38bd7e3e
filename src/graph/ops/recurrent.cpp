#include "graph/ops/recurrent.h"

#include "graph/ir/rewrite.h"
#include "graph/ir/simplify.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {

Value rnn(const Value& operands, const Value& weights, const Value& initial, RnnCell cell) {
  // No pass looks into a cell.
  cell.next = ir::rewrite({cell.next}, {ir::exact_rules(), ir::rounding_rules()}).outputs;
  // Each step waits for its operands, so none of them is left to compute.
  return ir::Node::make(Op::Rnn, DType::F32, joined({operands->dim(0)}, initial->shape()),
                        {ir::materialise(operands), weights, initial},
                        {.property = ir::Property::of(std::move(cell))});
}

DeltaRule DeltaRule::of(const ir::Node& node) {
  const Values& in = node.inputs();
  return {in[0], in[1], in[2], in[3], in[4], in.size() > 5 ? in[5] : nullptr};
}

Value delta_rule(const DeltaRule& parts) {
  const auto& [state, queries, keys, decays, values, rates] = parts;
  Values inputs{state, queries, keys, decays, values};
  if (rates) inputs.push_back(rates);
  const Dim rows = queries->dim(1) * queries->dim(2) + state->dim(1);
  return ir::Node::make(Op::DeltaRule, DType::F32, {state->dim(0), rows, state->dim(2)},
                        std::move(inputs));
}

}  // namespace weft::ops
