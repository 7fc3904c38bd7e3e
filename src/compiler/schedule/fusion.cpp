#include "compiler/schedule/fusion.h"

#include <algorithm>
#include <set>

#include "base/sort.h"
#include "compiler/schedule/fusion_graph.h"
#include "graph/ir/primitives.h"
#include "graph/ops/winograd.h"

namespace weft::schedule {
namespace {

/// Finds the item's inputs and nodes, by walking back from its outputs.
void trace_item(const FusionGraph& graph, int group, const std::vector<int>& outputs, Item& item) {
  std::set<int> reached(outputs.begin(), outputs.end());
  const auto is_loaded = [&](const FusionNode& node) {
    return node.is_boundary() && node.group != group;
  };
  for (std::vector<int> pending = outputs; !pending.empty();) {
    const FusionNode& node = graph.nodes[pending.back()];
    pending.pop_back();
    if (is_loaded(node)) continue;
    for (const int input : node.inputs) {
      if (reached.insert(input).second) pending.push_back(input);
    }
  }
  for (const int place : reached) {
    const FusionNode& node = graph.nodes[place];
    (is_loaded(node) ? item.inputs : item.nodes).push_back(node.value);
  }
  for (const int place : outputs) {
    const FusionNode& node = graph.nodes[place];
    item.outputs.push_back({node.value, node.site.coordinates, node.site.per_row});
  }
}

}  // namespace

bool needs_template(const ir::Node& node) {
  return node.op() == Op::Reduce || node.op() == Op::Scan || node.op() == Op::Recurrence ||
         node.op() == Op::Custom || ir::info(node.op()).op_class == ir::OpClass::Composite;
}

bool is_seldom_read(const ir::Node& node, size_t input) {
  return node.op() == Op::WinogradOutput && input != ops::ProductsInput;
}

bool may_fault(const ir::Node& node) {
  if (node.op() != Op::Gather || ir::is_unchecked_gather(node)) return false;
  const int64_t extent = node.input(0)->dim(node.axis()).bounds().min;
  return !Interval{-extent, extent - 1}.contains(node.input(1)->range());
}

Bindings united(const Bindings& a, const Bindings& b) {
  Bindings all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

Inlining FusionGraph::reading(int place) const {
  const FusionNode& node = nodes[place];
  if (!node.is_boundary()) return node.inlining;
  return {Bindings(segments(node), place), 0, kTransferCost};
}

std::vector<Item> fuse_kernels(const ir::Values& order, const FusionLimits& limits,
                               const Target& target) {
  FusionGraph graph{target};
  ir::NodeMap<int> places;
  for (const Value& value : order) {
    places[value.get()] = static_cast<int>(graph.nodes.size());
    FusionNode& node = graph.nodes.emplace_back(FusionNode{value});
    for (const Value& input : value->inputs()) node.inputs.push_back(places.at(input.get()));
    node.isolated = limits.isolated.contains(value.get());
    // These two write their own elements: one in place, and one to read them in its next step.
    const bool has_no_epilogue = value->op() == Op::Update || value->op() == Op::Rnn;
    node.sealed = node.isolated || has_no_epilogue || limits.sealed.contains(value.get());
    const bool does_work = !value->inputs().empty() && value->op() != Op::Materialise &&
                           (!ir::is_view(value->op()) || value->op() == Op::Concat);
    node.required = limits.required.contains(value.get());
    node.stored = !ir::is_argument(value->op()) && (node.required || (node.isolated && does_work));
  }
  grow_anchor_groups(graph);
  place_remaining_nodes(graph);

  std::vector<std::vector<int>> outputs(graph.groups.size());
  for (const FusionNode& node : graph.nodes) {
    if (node.stored) outputs[node.group].push_back(places[node.value.get()]);
  }
  std::vector<int> by_time = axis_range(0, static_cast<int>(graph.groups.size()));
  sort_by(by_time, std::less{}, [&](int group) { return graph.groups[group].time; });
  std::vector<Item> items;
  for (const int group : by_time) {
    trace_item(graph, group, outputs[group],
               items.emplace_back(std::move(graph.groups[group].item)));
  }
  return items;
}

}  // namespace weft::schedule
