#include "tensor/offsets.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"

namespace weft::detail {
namespace {

/// The offsets at which a Slice or a Pad of these shapes could lie along `axis`.
Interval possible_offsets(const ir::Node& node, int axis) {
  const int64_t outer = decide_value(node.dim(axis));
  const int64_t inner = decide_value(node.input()->dim(axis));
  if (node.op() == ir::Op::Pad) return {0, outer - inner};
  const int64_t span = (outer - 1) * node.attributes().steps[axis];
  return {std::max<int64_t>(-span, 0), inner - 1 - std::max<int64_t>(span, 0)};
}

using Replacement = std::function<Dim(int64_t offset, Interval possible)>;

/// `key` with each offset replaced, in an order that depends only on the graph's structure.
GraphKey with_offsets(GraphKey key, const Replacement& replacement) {
  ir::NodeMap<ir::Value> copies;
  const ir::Values nodes = ir::topological_order(key.outputs);
  for (const ir::Value& node : nodes) {
    ir::Values inputs;
    for (const ir::Value& input : node->inputs()) inputs.push_back(copies.at(input.get()));
    ir::Attributes attributes = node->attributes();
    const bool has_offsets = node->op() == ir::Op::Slice || node->op() == ir::Op::Pad;
    for (int axis = 0; has_offsets && node->element_count() != 0 && axis < node->rank(); ++axis) {
      Dim& offset = attributes.offsets[axis];
      offset = replacement(decide_value(offset), possible_offsets(*node, axis));
    }
    copies[node.get()] = ir::Node::make(node->op(), node->dtype(), node->shape(), std::move(inputs),
                                        std::move(attributes));
  }
  for (ir::Value& output : key.outputs) output = copies.at(output.get());
  for (auto& [value, label] : key.labels) {
    if (const auto copy = copies.find(value.get()); copy != copies.end()) value = copy->second;
  }
  return key;
}

std::string symbol_name(size_t number) { return fmt::format("offset{}", number); }

}  // namespace

GraphKey OffsetHistory::generalise(const GraphKey& key, SymbolValues& values) {
  Pattern seen;
  seen.outputs = with_offsets(key, [&](int64_t offset, Interval possible) {
                   seen.offsets.emplace_back(offset);
                   return Dim::size(symbol_name(seen.offsets.size()), possible);
                 }).outputs;
  if (seen.offsets.empty()) return key;
  const auto is_same = [&](const Pattern& known) {
    return known.outputs == seen.outputs && known.offsets.size() == seen.offsets.size();
  };
  Pattern& pattern = patterns_.get(is_same, [&] { return seen; });

  size_t number = 0;
  return with_offsets(key, [&](int64_t offset, Interval possible) -> Dim {
    std::optional<int64_t>& constant = pattern.offsets[number++];
    if (constant == offset) return offset;
    constant.reset();
    constexpr int64_t kVector = 4;  // An aligned offset keeps its vector loads.
    const int64_t unit = offset % kVector == 0 ? kVector : 1;
    values[symbol_name(number)] = offset / unit;
    return Dim::size(symbol_name(number), {ceil_div(possible.min, unit), possible.max / unit}) *
           unit;
  });
}

}  // namespace weft::detail
