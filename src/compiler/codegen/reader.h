// Reader is a kernel's fused prologue: it computes a node at given coordinates, inlining all that
// lies between the node and the kernel's buffers. A coordinate with lanes gives a vector.
#pragma once

#include <functional>

#include "compiler/codegen/common.h"
#include "compiler/kernel/tensor_buffer.h"
#include "compiler/schedule/schedule.h"

namespace weft::codegen {

/// Coordinates clamped into a shape, and whether they were in bounds before that.
struct Confined {
  Dims at;
  Expr inside;
};

/// Returns nullopt if the lanes of a vector may fall on both sides of an edge.
std::optional<Confined> confine(Builder& builder, const Dims& at, const Dims& shape);

Dims at_lane(const Dims& at, int lane);

class Reader {
 public:
  /// Reports an out-of-range index of a Gather. Without a handler, the index is only clamped.
  using FaultHandler = std::function<void(const ir::Value& gather)>;

  Reader(Builder& builder, const schedule::Schedule& schedule, FaultHandler on_fault);

  /// A reader with no buffers, for a subgraph whose Inputs are then defined as anchors are.
  Reader for_subgraph() const { return {builder_, schedule_, nullptr}; }

  void attach(const ir::Value& stored, const kernel::TensorBuffer& buffer);
  /// Sets an anchor's value. The schedule ensures that only this element of the anchor is read.
  void define(const ir::Value& anchor, const Element& value);

  /// An int64 whose range is small enough comes as an int32.
  Element read(const ir::Value& node, const Dims& at);
  /// Like `read`, but `at` may be outside the node, which gives `fill`. The result has `fill`'s
  /// type.
  Element read_or(const ir::Value& node, const Dims& at, const Scalar& fill);

 private:
  struct Key {
    const ir::Node* node;
    Dims at;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.node->hash() ^ hash_of(key.at); }
  };

  Element evaluate(const ir::Value& node, const Dims& at);
  Element read_elementwise(const ir::Node& node, const Dims& at);
  Element read_view(const ir::Value& node, const Dims& at);
  Element read_concat(const ir::Value& node, const Dims& at);
  Element read_gather(const ir::Value& node, const Dims& at);
  Element read_each_lane(const ir::Value& node, const Dims& at);
  Element loop_over_lanes(const ir::Value& node, const Dims& at);

  Builder& builder_;
  const schedule::Schedule& schedule_;
  FaultHandler on_fault_;
  ir::NodeMap<kernel::TensorBuffer> buffers_;
  ir::NodeMap<Element> anchors_;
  std::unordered_map<Key, Element, KeyHash> known_;
};

/// The type in which a kernel holds the node's elements.
DType compute_type(const ir::Node& node);

}  // namespace weft::codegen
