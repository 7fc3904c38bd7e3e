#include "graph/ir/print.h"

#include "base/error.h"
#include "base/printable.h"
#include "base/text.h"
#include "graph/ir/primitives.h"

namespace weft::ir {
namespace {

std::string attributes_text(const Node& node) {
  const Attributes& attributes = node.attributes();
  const Op op = node.op();
  std::string text = is_argument(op) ? fmt::format(" #{}", attributes.index) : "";
  if (attributes.property) text += " " + attributes.property.text();
  if (op == Op::Reduce || op == Op::Scan || op == Op::Scatter || op == Op::ReduceSegments)
    text += fmt::format(" {}", info(attributes.combiner).name);
  if (op == Op::Const || op == Op::Pad || attributes.scalar != Scalar()) {
    text += " " + attributes.scalar.to_string();
  }
  if (!attributes.axes.empty()) text += " axes=" + list_of(attributes.axes);
  if (!attributes.offsets.empty()) text += " offsets=" + weft::to_string(attributes.offsets);
  if (!attributes.steps.empty()) text += " steps=" + list_of(attributes.steps);
  if (!attributes.dilations.empty()) text += " dilations=" + list_of(attributes.dilations);
  if (const std::string how = attributes.algorithm.text(); !how.empty()) text += " by " + how;
  return text;
}

}  // namespace

NodeNames::NodeNames(const Values& roots) {
  for (const Value& node : topological_order(roots)) numbers_.emplace(node.get(), numbers_.size());
}

std::string NodeNames::operator()(const Value& node) const {
  return fmt::format("%{}", numbers_.at(node.get()));
}

std::string to_string(const Graph& graph) {
  const NodeNames names(graph.outputs);
  std::string text;
  for (const Value& node : topological_order(graph.outputs)) {
    text += fmt::format("{}: {} = {}", names(node), type_of(node), info(node->op()).name);
    if (!node->inputs().empty()) text += "(" + join(node->inputs(), ", ", names) + ")";
    text += attributes_text(*node);
    const Sources::Names& sources = graph.sources.of(*node);
    if (!sources.empty()) text += "  # " + printable(join(sources, ", "));
    text += '\n';
  }
  return text + "return " + join(graph.outputs, ", ", names) + "\n";
}

}  // namespace weft::ir
