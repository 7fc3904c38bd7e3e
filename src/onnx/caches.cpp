#include "onnx/caches.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/rewrite.h"
#include "graph/ops/update.h"

namespace weft::ops {
namespace {

/// Whether a Pad does nothing but lengthen `axis`.
bool pads_end_of(const ir::Node& pad, int axis) {
  for (int i = 0; i < pad.rank(); ++i) {
    if (pad.attributes().offsets[i] != 0) return false;
    if (i != axis && pad.dim(i) != pad.input()->dim(i)) return false;
  }
  return true;
}

/// The Input that `output` extends or patches, if nothing else reads it.
Value extended_input(const Value& output, ir::NodeMap<Values>& users, const Values& outputs) {
  if (output->op() != Op::Concat && output->op() != Op::Update) return nullptr;
  const auto is_private = [&](const Value& x) {
    return users[x.get()].size() == 1 && std::ranges::count(outputs, x) == 0;
  };
  Value base = output->input();
  if (std::ranges::count(output->inputs(), base) > 1) return nullptr;
  if (output->op() == Op::Update && base->op() == Op::Pad && is_private(base) &&
      pads_end_of(*base, output->axis())) {
    base = base->input();
  }
  return base->op() == Op::Input && is_private(base) ? base : nullptr;
}

Value update_in_place(const ir::Node& node, const Growth& growth) {
  Dims room = node.shape();
  room[growth.axis] = growth.length + growth.spare;
  const Value buffer = ir::input(growth.carried.input, node.dtype(), room);
  if (node.op() == Op::Update) {
    return update(buffer, node.input(1), node.input(2), growth.axis, UpdateMode::InPlace);
  }
  return update(buffer, ir::concat({node.inputs().begin() + 1, node.inputs().end()}, growth.axis),
                ir::full({}, node.input()->dim(growth.axis), DType::I32), growth.axis,
                UpdateMode::InPlace);
}

}  // namespace

std::vector<Growth> grow_in_place(ir::Graph& graph, std::span<const ir::Donation> carried) {
  constexpr int64_t kMostSpare = int64_t{1} << 24;
  ir::NodeMap<Values> users = ir::find_users(ir::topological_order(graph.outputs));
  std::vector<Growth> growths;
  ir::NodeMap<size_t> growth_of;
  for (const ir::Donation& pair : carried) {
    const Value& output = graph.outputs.at(pair.output);
    const Value input = extended_input(output, users, graph.outputs);
    if (!input || input->attributes().index != pair.input) continue;
    Growth growth{pair, output->axis(), output->dim(output->axis())};
    if (input->shape() != output->shape()) {
      if (growth.length.constant()) continue;  // The next run has another graph.
      const auto alike = std::ranges::find_if(growths, [&](const Growth& other) {
        return other.length == growth.length && other.spare != 0;
      });
      growth.spare = Dim::size(fmt::format("_spare{}", alike - growths.begin()), {0, kMostSpare});
    }
    if (growth_of.try_emplace(output.get(), growths.size()).second) growths.push_back(growth);
  }
  if (growths.empty()) return {};

  Values buffers(growths.size());
  graph = ir::transform(graph, [&](const Value& original, const Value& rebuilt) {
    const auto found = growth_of.find(original.get());
    if (found == growth_of.end()) return rebuilt;
    const Growth& growth = growths[found->second];
    buffers[found->second] = update_in_place(*rebuilt, growth);
    return narrow(buffers[found->second], growth.axis, 0, growth.length);
  });
  for (size_t i = 0; i < growths.size(); ++i) {
    Value& output = graph.outputs[growths[i].carried.output];
    graph.sources.add(buffers[i], ir::Sources::Names(graph.sources.of(*output)));
    output = buffers[i];
  }
  return growths;
}

}  // namespace weft::ops
