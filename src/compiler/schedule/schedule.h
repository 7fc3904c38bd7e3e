#pragma once

#include <weft/precision.h>

#include <string_view>

#include "base/target.h"
#include "compiler/schedule/layout.h"
#include "graph/ir/graph.h"

namespace weft::schedule {

/// Which template runs an item.
enum class Kind : uint8_t { Map, Reduce, Scan, MatMul, Attention, Update, Custom };

std::string_view name_of(Kind kind);

/// How many bindings a kernel needs to reach all of a stored node. A symbolic size gets one.
int window_count(const ir::Node& node, DType stored_type, const Target& target);
/// The most that it may need, before its stored type is known.
inline int window_count(const ir::Node& node, const Target& target) {
  return window_count(node, node.dtype(), target);
}

/// Whether the node does arithmetic on float64, which most devices emulate at great length.
bool computes_doubles(const ir::Node& node);
/// Roughly, the node's instructions for each element.
int cost_of(const ir::Node& node);

/// A value that a kernel stores.
struct Write {
  ir::Value value;
  /// The element that belongs to each point of the kernel's frame, in terms of frame_coordinates.
  Dims coordinates;
  /// In a Reduce item: there is one element for each row, not for each point.
  bool per_row = false;
};

/// One kernel.
struct Item {
  Kind kind;
  /// The nodes that the template computes: none for a Map, and several only for a Reduce. All other
  /// nodes are inlined, before these or after.
  ir::Values anchors;
  /// The space that the kernel covers: the anchor's shape, or that of a Reduce's input or an
  /// Update's patch.
  Dims frame;
  ir::Values inputs;
  std::vector<Write> outputs;
  /// Everything that the kernel evaluates, inputs first.
  ir::Values nodes;
  ir::Sources::Names sources;

  /// Whether the kernel can find an index out of range, and so binds the fault word.
  bool checks_indices() const;
  /// Whether it reads overlapping or strided windows, as a convolution or a pool does.
  bool reads_windows() const;
  /// Such a kernel takes one element at a time: vectors would only make its code four times as
  /// long.
  bool computes_doubles() const;
  int binding_count(const Target& target) const;
};

/// Where a graph output lies: row-major, from element `offset` of a stored value or an argument.
struct Result {
  ir::Value holder;
  int64_t offset = 0;
};

struct Schedule {
  std::vector<Item> items;  // In the order in which they run.
  std::vector<Result> results;
  Layouts layouts;
  /// The donated Input or dead intermediate whose buffer each of these values is written to.
  ir::NodeMap<ir::Value> overwrites;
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
