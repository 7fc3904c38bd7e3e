#include "onnx/scope.h"

#include <algorithm>

namespace weft::onnx {

Value Scope::find(std::string_view name, Weights& weights) const {
  if (name.empty()) return nullptr;
  for (const Scope* scope = this; scope; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end()) {
      return found->second;
    }
    const auto stored = scope->graph.initializer_of.find(name);
    if (stored == scope->graph.initializer_of.end()) continue;
    Value& constant = scope->constants[stored->first];
    const proto::Tensor& tensor = scope->graph.initializers[stored->second];
    if (!constant) constant = weights.constant(tensor.array.value());
    return constant;
  }
  return nullptr;
}

std::vector<Call::Binding> Scope::bind(const std::vector<proto::Attribute>& own) const {
  std::vector<Call::Binding> bindings;
  for (const proto::Attribute& attribute : own) {
    if (attribute.reference.empty()) {
      bindings.push_back({attribute.name, &attribute});
      continue;
    }
    const auto given = std::ranges::find(attributes, attribute.reference, &Call::Binding::name);
    if (given != attributes.end()) bindings.push_back({attribute.name, given->attribute});
  }
  return bindings;
}

decltype(Frame::values) Scope::live_values(size_t first) const {
  std::map<std::string_view, Value> live;
  for (const auto& [name, value] : values) {
    const auto reader = graph.last_reader_of.find(name);
    if (value && reader != graph.last_reader_of.end() && reader->second >= first) {
      live.emplace(name, value);
    }
  }
  return {live.begin(), live.end()};
}

// Hash-consing merges equal nodes within a stage. But exporters repeat NonZero for each use of a
// mask, and each copy would cause a graph break.
void Scope::share_with_duplicates(size_t first) {
  const proto::Node& node = graph.nodes[first];
  const auto is_alike = [&](const proto::Node& other) {
    return other.op == "NonZero" && other.inputs == node.inputs && other.outputs.size() == 1 &&
           !other.outputs[0].empty();
  };
  if (!is_alike(node)) return;
  const Value result = values.at(node.outputs[0]);
  const auto reader = graph.last_reader_of.find(node.inputs.at(0));
  for (size_t i = first + 1; i <= reader->second && i < graph.nodes.size(); ++i) {
    if (is_alike(graph.nodes[i])) values[graph.nodes[i].outputs[0]] = result;
  }
}

}  // namespace weft::onnx
