#include "onnx/caches.h"

#include <algorithm>

#include "graph/ir/rewrite.h"
#include "graph/ops/ops.h"
#include "model/cache.h"
#include "model/inputs.h"
#include "onnx/elements.h"

namespace weft::onnx {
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

/// The in-place form of `node`, a Concat or an Update.
Value write_in_place(const ir::Node& node, const model::Cache& cache) {
  if (node.op() == Op::Update) return model::write_to_cache(cache, node.input(1), node.input(2));
  const Value tokens = ir::concat({node.inputs().begin() + 1, node.inputs().end()}, cache.axis);
  return model::write_to_cache(cache, tokens,
                               ir::full({}, node.input()->dim(cache.axis), DType::I32));
}

}  // namespace

std::vector<model::State> find_state(const ModelInfo& info) {
  constexpr std::string_view kPresent = "present";
  std::vector<model::State> state;
  for (const ValueInfo& output : info.outputs) {
    const size_t at = output.name.find(kPresent);
    if (at == std::string::npos) continue;
    for (const char* past : {"past_key_values", "past"}) {
      const std::string input = std::string(output.name).replace(at, kPresent.size(), past);
      if (info.find_input(input)) state.push_back({output.name, input});
    }
  }
  return state;
}

model::AxisSet find_growing_axes(const ModelInfo& info, const model::Arguments& arguments) {
  const std::vector<ValueInfo> inputs = model::given_inputs(info, arguments);
  const std::vector<Shape>& shapes = arguments.shapes;
  const auto for_each_dynamic = [&](bool of_carried, const auto& visit) {
    for (size_t input = 0; input < shapes.size(); ++input) {
      const auto index = static_cast<int64_t>(input);
      if ((std::ranges::count(arguments.carried, index, &ir::Donation::input) > 0) != of_carried)
        continue;
      for (size_t i = 0; i < shapes[input].size(); ++i) {
        const AxisInfo axis = inputs[input].shape ? inputs[input].shape->at(i) : AxisInfo{};
        if (!axis.size) visit(std::pair(input, i), axis.name, shapes[input][i]);
      }
    }
  };
  std::set<std::string> given_names;
  std::set<int64_t> added{1};
  for_each_dynamic(false, [&](auto /*place*/, const std::string& name, int64_t size) {
    if (!name.empty()) given_names.insert(name);
    added.insert(size);
  });
  model::AxisSet growing;
  std::set<std::string> shared_names;
  std::set<int64_t> totals;
  for_each_dynamic(true, [&](auto place, const std::string& name, int64_t size) {
    if (given_names.contains(name)) {
      shared_names.insert(name);
    } else if (size > 1) {
      growing.insert(place);
      for (const int64_t count : added) totals.insert(size + count);
    }
  });
  for_each_dynamic(false, [&](auto place, const std::string& name, int64_t size) {
    if (totals.contains(size) && !shared_names.contains(name)) growing.insert(place);
  });
  return growing;
}

void update_in_place(model::Stage& stage, std::span<const ir::Donation> carried) {
  ir::Graph& graph = stage.graph;
  ir::NodeMap<Values> users = ir::find_users(ir::topological_order(graph.outputs));
  ir::NodeMap<size_t> cache_of;
  for (const ir::Donation& pair : carried) {
    const Value& output = graph.outputs.at(pair.output);
    const Value input = extended_input(output, users, graph.outputs);
    if (!input || input->attributes().index != pair.input) continue;
    // After growth to a constant length, the next run has another graph anyway.
    if (input->shape() != output->shape() && output->dim(output->axis()).constant()) continue;
    if (cache_of.try_emplace(output.get(), stage.caches.size()).second) {
      model::declare_cache(stage, pair, output->axis(), *input, *output);
      stage.caches.back().only_appends = output->op() == Op::Concat;
    }
  }
  if (stage.caches.empty()) return;

  Values buffers(stage.caches.size());
  graph = ir::transform(graph, [&](const Value& original, const Value& rebuilt) {
    const auto found = cache_of.find(original.get());
    if (found == cache_of.end()) return rebuilt;
    const model::Cache& cache = stage.caches[found->second];
    buffers[found->second] = write_in_place(*rebuilt, cache);
    return ops::narrow(buffers[found->second], cache.axis, 0, cache.length);
  });
  for (size_t i = 0; i < buffers.size(); ++i) {
    Value& output = graph.outputs[stage.caches[i].carried.output];
    graph.sources.add(buffers[i], ir::Sources::Names(graph.sources.of(*output)));
    output = buffers[i];
  }
}

}  // namespace weft::onnx
