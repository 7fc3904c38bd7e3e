#include "onnx/order.h"

#include <unordered_map>

#include "base/error.h"

namespace weft::onnx {
namespace {

constexpr size_t kGiven = SIZE_MAX;  // In place of a node: an input or an initializer.

using Producers = std::unordered_map<std::string_view, size_t>;

Producers find_producers(const proto::Graph& graph) {
  Producers producers;
  for (const Declaration& input : graph.inputs) producers.emplace(input.name, kGiven);
  for (const proto::Tensor& tensor : graph.initializers) producers.emplace(tensor.name, kGiven);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) {
        fail(ErrorKind::InvalidFile, "node '{}' defines '{}' a second time; export the model again",
             graph.nodes[i].name, name);
      }
    }
  }
  return producers;
}

/// The node's inputs, and what its subgraphs capture.
proto::Names names_read_by(const proto::Node& node) {
  proto::Names names = node.inputs;
  std::erase(names, "");
  for (const proto::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  return names;
}

void index_names(proto::Graph& graph) {
  graph.initializer_of.clear();
  for (size_t i = 0; i < graph.initializers.size(); ++i) {
    graph.initializer_of.emplace(graph.initializers[i].name, i);
  }
  graph.last_reader_of.clear();
  for (const Declaration& output : graph.outputs) {
    graph.last_reader_of.emplace(output.name, graph.nodes.size());
  }
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    for (const auto name : names_read_by(graph.nodes[i])) graph.last_reader_of.emplace(name, i);
  }
}

}  // namespace

void sort_topologically(proto::Graph& graph) {
  const Producers producers = find_producers(graph);
  std::set<std::string> captures;
  const auto producer_of = [&](std::string_view name) {
    const auto found = producers.find(name);
    if (found != producers.end()) return found->second;
    captures.emplace(name);
    return kGiven;
  };

  enum class State : uint8_t { New, Open, Placed };
  struct Visit {
    size_t node;
    proto::Names unvisited;
  };
  std::vector<State> states(graph.nodes.size(), State::New);
  std::vector<Visit> path;
  const auto enter = [&](size_t node) {
    if (node == kGiven || states[node] == State::Placed) return;
    if (states[node] == State::Open) {
      fail(ErrorKind::InvalidFile,
           "the graph has a cycle through node '{}'; export the model again, with a Loop for what "
           "repeats",
           graph.nodes[node].name);
    }
    states[node] = State::Open;
    path.push_back({node, names_read_by(graph.nodes[node])});
  };

  std::vector<proto::Node> sorted;
  sorted.reserve(graph.nodes.size());
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      if (visit.unvisited.empty()) {
        states[visit.node] = State::Placed;
        sorted.push_back(std::move(graph.nodes[visit.node]));
        path.pop_back();
      } else {
        const std::string_view name = visit.unvisited.back();
        visit.unvisited.pop_back();
        enter(producer_of(name));
      }
    }
  }
  for (const Declaration& output : graph.outputs) producer_of(output.name);
  graph.nodes = std::move(sorted);
  graph.captures.assign(captures.begin(), captures.end());
  index_names(graph);
}

}  // namespace weft::onnx
