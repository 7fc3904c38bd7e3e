// A schedule: the kernels that compute a graph, their order, and the layouts of what they store.
#pragma once

#include <weft/precision.h>

#include <string_view>

#include "base/target.h"
#include "compiler/schedule/layout.h"
#include "graph/ir/graph.h"

namespace weft::schedule {

/// Which template runs an item.
enum class Kind : uint8_t {
  Map,
  Reduce,
  Scan,
  MatMul,
  Attention,
  Update,
  Custom,
  Rnn,
  DeltaRule,
  Sort,
  Segments,
  Transform,
  Scatter
};

std::string_view name_of(Kind kind);

/// How many segments, each a binding, cover a stored node. A symbolic size gets one.
int segment_count(const ir::Node& node, DType stored_type, const Target& target);
/// The most segments that a node may need, before its stored type is known.
inline int segment_count(const ir::Node& node, const Target& target) {
  return segment_count(node, node.dtype(), target);
}

/// Whether the node only moves the elements of its inputs.
bool only_moves(const ir::Node& node);
/// Whether the node does arithmetic on float64, which most devices emulate at great length.
bool computes_doubles(const ir::Node& node);
/// Roughly, the node's instructions for each element.
int cost_of(const ir::Node& node);

/// A value that a kernel stores.
struct Write {
  Value value;
  /// The element that belongs to each point of the kernel's domain, in terms of domain_coordinates.
  Dims coordinates;
  /// In a Reduce item: there is one element for each row, not for each point.
  bool per_row = false;
};

/// One kernel.
struct Item {
  Kind kind;
  /// The nodes that the template computes: none for a Map, and several only for a Reduce. All other
  /// nodes are inlined, as their prologue or epilogue.
  ir::Values anchors;
  /// The kernel's iteration domain: the anchor's shape, or that of a Reduce's input or an Update's
  /// patch.
  Dims domain;
  ir::Values inputs;
  std::vector<Write> outputs;
  /// Everything that the kernel evaluates, inputs first.
  ir::Values nodes;
  ir::Sources::Names sources;

  /// Whether the kernel reads overlapping or strided windows, as a convolution or a pool does.
  bool reads_windows() const;
  /// Such a kernel takes one element at a time: vectors would only make its code four times as
  /// long.
  bool computes_doubles() const;
  /// Includes the fault word, if an index can be out of range, and an Rnn's step counters.
  int binding_count(const Target& target) const;
};

/// Where a graph output lies: row-major, from element `offset` of a stored value or an argument.
struct Result {
  Value holder;
  int64_t offset = 0;
};

struct Schedule {
  std::vector<Item> items;  // In the order in which they run.
  std::vector<Result> results;
  Layouts layouts;
  /// The donated Input or dead intermediate whose buffer each of these values is written to.
  ir::NodeMap<Value> overwrites;
  ir::NodeMap<Result> custom_inputs;  // Where each input of a user's shader lies.
  ir::NodeSet gradual_underflow;      // See compiler/schedule/underflow.h.
};

/// The only composites in `graph` are those that have a template. On a target
/// without compute shaders, no output is a MatMul: a Materialise of one is a real copy there.
Schedule make_schedule(const ir::Graph& graph, const Target& target, bool fuse = true,
                       Precision precision = Precision::F32);

/// Throws an internal error unless every value is written once, before it is read, no input is read
/// after it is overwritten, and every item is within the binding budget.
void verify(const Schedule& schedule, const Target& target);

/// One line for each item, with nodes numbered as in the graph's listing.
std::string to_string(const Schedule& schedule, const ir::Graph& graph);

}  // namespace weft::schedule
