#include "provider/partition.h"

#include <unordered_map>

#include "onnx/narrow_type.h"
#include "onnx/ops/table.h"
#include "onnx/probe.h"
#include "provider/graph_reader.h"

namespace weft::provider {
namespace {

using Refusal = std::optional<Error>;

Error unsupported(const std::string& reason) { return {ErrorKind::Unsupported, reason}; }

/// Whether the importer follows this type inside a graph, though no model can take or give it.
bool is_internal(const onnx::Declaration& value) {
  return onnx::is_among(value.type_name, {"sequence", "optional", ""});
}

/// Asks the importer about each node on its own.
class Prober {
 public:
  Prober(const OrtGraph* graph, bool has_compute)
      : reader_(graph, GraphReader::Weights::Borrow), has_compute_(has_compute) {}

  Refusal refusal_of(const OrtNode* node) {
    if (onnx::find_op(op_of(node)) == nullptr) return unsupported("Weft lacks the op");
    // An import may stop before it reaches a node of a subgraph.
    for (const Subgraph& subgraph : subgraphs_of(node)) {
      for (const OrtNode* inner : nodes_of(subgraph.graph)) {
        if (op_of(inner).starts_with(kProviderName)) return unsupported("its body was split");
        const Refusal refusal = refusal_of(inner);
        // A branch that is never taken need not fit the shapes around it.
        if (!refusal || refusal->kind() == ErrorKind::InvalidArgument) continue;
        return with_subject(fmt::format("it holds '{}' ({})", node_name(inner), op_of(inner)),
                            *refusal);
      }
    }
    try {
      return import(node);
    } catch (const Error& error) {
      return error;
    }
  }

 private:
  Refusal import(const OrtNode* node) {
    ValueInfos inputs;
    for (const OrtValueInfo* value : values_read_by(node)) {
      if (!is_constant(value) && std::ranges::count(inputs, value) == 0) inputs.push_back(value);
    }
    ValueInfos outputs = outputs_of(node);
    std::erase(outputs, nullptr);
    std::erase_if(outputs, [](const auto* value) { return is_internal(declaration_of(value)); });
    const auto model = reader_.read({node}, inputs, outputs, node_name(node));
    if (std::ranges::none_of(model->graph().inputs, is_internal)) {
      return onnx::find_refusal(*model, has_compute_);
    }
    // Nothing can stand in for a sequence, so only the node's other types are checked.
    for (const std::string& missing : model->info().unsupported) {
      if (!onnx::is_among(missing, {"type sequence", "type optional"})) {
        return unsupported("Weft lacks " + missing);
      }
    }
    return std::nullopt;
  }

  GraphReader reader_;
  bool has_compute_;
};

/// Gives each node a level. The claimed nodes of a level are a group, which runs after the other
/// nodes of that level.
class Splitter {
 public:
  Splitter(const OrtGraph* graph, Prober& prober) {
    for (const OrtNode* node : nodes_of(graph)) {
      const char* owner = get<const char*>(api().Node_GetEpName, node);
      const bool is_taken = owner != nullptr && *owner != '\0';
      for (const OrtValueInfo* value : outputs_of(node)) {
        if (value != nullptr) producers_[value_name(value)] = entries_.size();
      }
      entries_.push_back(
          {node, is_taken, is_taken ? unsupported("it is taken") : prober.refusal_of(node)});
    }
    outputs_ = parts_of<OrtValueInfo>(graph, api().Graph_GetNumOutputs, api().Graph_GetOutputs);
  }

  Partition split() && {
    do {
      assign_levels();
    } while (refuse_at_borders());
    Partition result;
    for (const auto& [node, is_taken, refusal, level] : entries_) {
      if (!refusal) {
        result.groups.resize(std::max(result.groups.size(), level + 1));
        result.groups[level].push_back(node);
      } else if (!is_taken) {
        result.refusals.push_back(
            fmt::format("'{}' ({}): {}", node_name(node), op_of(node), refusal->what()));
      }
    }
    std::erase(result.groups, Nodes());
    return result;
  }

 private:
  struct Entry {
    const OrtNode* node;
    bool is_taken;  // By a provider that came earlier.
    Refusal refusal;
    size_t level = 0;
  };

  Entry* producer_of(const OrtValueInfo* value) {
    const auto found = producers_.find(value_name(value));
    return found == producers_.end() ? nullptr : &entries_[found->second];
  }

  void assign_levels() {
    for (Entry& entry : entries_) {
      entry.level = 0;
      for (const OrtValueInfo* value : values_read_by(entry.node)) {
        const Entry* producer = producer_of(value);
        if (producer == nullptr) continue;
        const bool leaves_group = !producer->refusal && entry.refusal;
        entry.level = std::max(entry.level, producer->level + (leaves_group ? 1 : 0));
      }
    }
  }

  /// Only tensors of a DType can enter or leave a group. Returns whether that refused any node.
  bool refuse_at_borders() {
    bool has_changed = false;
    const auto cross = [&](const OrtValueInfo* value, Entry* reader) {
      Entry* producer = producer_of(value);
      if (producer != nullptr && reader != nullptr && !producer->refusal && !reader->refusal &&
          producer->level == reader->level) {
        return;
      }
      const onnx::Declaration declared = declaration_of(value);
      if (declared.dtype && onnx::find_narrow_type(declared.type_name) == nullptr) return;
      for (Entry* entry : {producer, reader}) {
        if (entry == nullptr || entry->refusal) continue;
        entry->refusal = unsupported(
            fmt::format("'{}' has type {}, which cannot pass to or from Weft", declared.name,
                        declared.type_name.empty() ? "unknown" : declared.type_name));
        has_changed = true;
      }
    };
    for (Entry& entry : entries_) {
      for (const OrtValueInfo* value : values_read_by(entry.node)) {
        if (!is_constant(value)) cross(value, &entry);
      }
    }
    for (const OrtValueInfo* value : outputs_) cross(value, nullptr);
    return has_changed;
  }

  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> producers_;
  ValueInfos outputs_;
};

}  // namespace

Partition partition(const OrtGraph* graph, bool has_compute) {
  Prober prober(graph, has_compute);
  // ONNX Runtime offers a subgraph before the graph around it.
  const auto* parent = get<const OrtNode*>(api().Graph_GetParentNode, graph);
  if (parent != nullptr && !prober.refusal_of(parent)) return {};
  return Splitter(graph, prober).split();
}

}  // namespace weft::provider
