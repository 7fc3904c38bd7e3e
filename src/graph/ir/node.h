// Node: an immutable op in a tensor graph. Nodes are hash-consed, so equal structure means equal
// pointers, and common subexpression elimination is automatic.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/dims.h"
#include "base/scalar.h"
#include "graph/ir/op.h"
#include "graph/ir/property.h"

namespace weft::ir {

class Node;

/// A tensor in a graph.
using Value = std::shared_ptr<const Node>;
using Values = std::vector<Value>;

/// For look-up only: their order depends on addresses, so nothing may iterate over them.
template <typename T>
using NodeMap = std::unordered_map<const Node*, T>;
using NodeSet = std::unordered_set<const Node*>;

/// An op's parameters; see Op for which it reads.
struct Attributes {
  std::vector<int> axes;
  Dims offsets;
  std::vector<int64_t> steps;
  std::vector<int64_t> dilations;
  Scalar scalar;
  int64_t index = 0;      // The number of an Input, Weight or Folded leaf.
  Op combiner = Op::Add;  // Add, Mul, Min or Max; for a Scatter, also ops::kReplace.
  Property property;      // The op's own typed parameters.
  Property algorithm;     // The compiler's choice of how to compute the node.

  bool operator==(const Attributes&) const = default;
};

class Node {
  struct Key {};

 public:
  /// Returns the unique node of this structure, without checking operands. Build graphs with
  /// graph/ir/primitives.h or graph/ops/ instead.
  static Value make(Op op, DType dtype, Dims shape, Values inputs, Attributes attributes = {});

  Node(Key key, Op op, DType dtype, Dims shape, Values inputs, Attributes attributes);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Op op() const { return op_; }
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// Negative axes count from the end.
  const Dim& dim(int axis) const { return shape_.at(axis < 0 ? axis + rank() : axis); }
  Dim element_count() const { return product(shape_); }

  const Values& inputs() const { return inputs_; }
  const Value& input(size_t i = 0) const { return inputs_.at(i); }
  const Attributes& attributes() const { return attributes_; }
  template <typename T>
  const T& property() const {
    return attributes_.property.as<T>();
  }
  /// The axis of an op that has just one.
  int axis() const { return attributes_.axes.at(0); }

  /// Bounds on the elements of an integer or Bool node.
  const Interval& range() const { return range_; }
  /// The value of every element, if the node is a Const.
  std::optional<Scalar> constant() const;
  /// Whether the node depends on no Input and no size symbol.
  bool known_at_load() const { return known_at_load_; }
  uint64_t hash() const { return hash_; }

 private:
  bool same_structure(const Node& other) const;

  Op op_;
  DType dtype_;
  Dims shape_;
  Values inputs_;
  Attributes attributes_;
  Interval range_;
  bool known_at_load_;
  uint64_t hash_;
};

/// The same op on other inputs of the same types and shapes.
Value with_inputs(const Value& node, Values inputs);

/// Bounds on a node's elements, from those of its inputs. They let int64 be computed in 32 bits.
Interval infer_range(const Node& node);

/// Every node that `roots` depend on, each after its inputs.
Values topological_order(const Values& roots);

}  // namespace weft::ir
