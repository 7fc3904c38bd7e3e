#pragma once

#include <functional>

#include "compiler/kernel/tensor_buffer.h"
#include "compiler/schedule/schedule.h"

namespace weft::codegen {

/// Coordinates that were moved into a shape, and whether they lay in it to begin with.
struct Confined {
  Dims at;
  kernel::Expr inside;
};

/// Gives nothing if the lanes of a vector may fall on both sides of an edge.
std::optional<Confined> confine(kernel::Builder& builder, const Dims& at, const Dims& shape);

Dims at_lane(const Dims& at, int lane);

/// Turns coordinates into a node's value, inlining all that lies between it and the kernel's
/// buffers. Where a coordinate has lanes, the value is a vector.
class Reader {
 public:
  /// Reports a Gather's index that is out of range. If there is none, the index is only clamped.
  using FaultHandler = std::function<void(const ir::Value& gather)>;

  Reader(kernel::Builder& builder, const schedule::Schedule& schedule, FaultHandler on_fault);

  void attach(const ir::Value& stored, const kernel::TensorBuffer& buffer);
  /// Gives an anchor's value. The schedule has made sure that only that element will be asked for.
  void define(const ir::Value& anchor, const kernel::Element& value);

  /// An int64 whose range is small enough comes as an int32.
  kernel::Element read(const ir::Value& node, const Dims& at);
  /// Like `read`, but `at` may be outside the node, which gives `fill`. The result has its type.
  kernel::Element read_or(const ir::Value& node, const Dims& at, const Scalar& fill);

 private:
  struct Key {
    const ir::Node* node;
    Dims at;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.node->hash() ^ hash_of(key.at); }
  };

  kernel::Element evaluate(const ir::Value& node, const Dims& at);
  kernel::Element read_elementwise(const ir::Node& node, const Dims& at);
  kernel::Element read_view(const ir::Value& node, const Dims& at);
  kernel::Element read_concat(const ir::Value& node, const Dims& at);
  kernel::Element read_gather(const ir::Value& node, const Dims& at);
  kernel::Element read_each_lane(const ir::Value& node, const Dims& at);
  kernel::Element loop_over_lanes(const ir::Value& node, const Dims& at);

  kernel::Builder& builder_;
  const schedule::Schedule& schedule_;
  FaultHandler on_fault_;
  ir::NodeMap<kernel::TensorBuffer> buffers_;
  ir::NodeMap<kernel::Element> anchors_;
  std::unordered_map<Key, kernel::Element, KeyHash> known_;
};

/// The type in which a kernel holds the node's elements.
DType compute_type(const ir::Node& node);

}  // namespace weft::codegen
