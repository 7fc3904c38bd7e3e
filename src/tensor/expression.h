// Expression is a node of the lazy graph behind tensors. `derive` and `generate` add nodes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "base/interval.h"
#include "graph/ir/node.h"
#include "tensor/state.h"

namespace weft::detail {

using ExpressionSet = std::unordered_set<const Expression*>;

/// A float value that a stored value was computed from; see tensor/dependencies.h.
struct Dependency {
  std::weak_ptr<Expression> expression;
  bool is_inherited;  // Whether values computed from the stored value list this dependency too.
};

/// One value that a tensor has, or had. Realizing replaces the subgraph with the stored result and
/// releases the operands. An expression with neither is a Capture's placeholder.
struct Expression : std::enable_shared_from_this<Expression> {
  Expression(Device device, DType dtype, Shape shape)
      : device(std::move(device)), dtype(dtype), shape(std::move(shape)) {}
  Expression(const Expression&) = delete;
  Expression& operator=(const Expression&) = delete;
  ~Expression();

  /// Whether a plan may overwrite the stored value. Needs the lock of the device's TensorContext.
  bool can_donate(bool is_read_later) const { return !is_read_later && stored.use_count() == 1; }

  bool is_placeholder() const { return !stored && !subgraph && operands.empty() && parts.empty(); }
  bool is_assignment() const { return assignments > 0; }

  const Device device;
  const DType dtype;
  const Shape shape;

  // Once the expression is shared, its device's TensorContext guards the members below.
  DeviceArrayPtr stored;
  /// One op's graph, in which Input number i stands for `operands[i]`.
  ir::Value subgraph;
  Expressions operands;
  /// An op with several results is a bundle, with one subgraph per result and no value of its own.
  /// Each result is an expression whose `part` indexes the bundle, its only operand.
  ir::Values parts;
  std::optional<size_t> part;
  /// For a bundle of gradients: the differentiated function's value, realized along with them.
  std::weak_ptr<Expression> primal;
  std::string op;  // The name of the user's op, for errors.
  std::string label;
  /// If this is the last value assigned to a realized tensor: the value that the tensor had.
  std::weak_ptr<Expression> replaces;
  /// For an assigned value: the length of the chain of pending assignments that ends here.
  int assignments = 0;
  /// Whether every index that this value depends on is known to be in range.
  bool is_checked = false;
  /// The range of the elements, for integers that were uploaded from the host.
  std::optional<Interval> bounds;
  /// Whether a later `grad` treats this value as a leaf, whatever it was computed from. True for
  /// assigned values, parameters and bundles of gradients.
  bool is_state = false;
  std::vector<Dependency> dependencies;
  /// When the value was made or stored, by the clock of its device's AutoRealizer.
  int64_t epoch = 0;
};

/// An expression with neither a subgraph nor a value.
ExpressionPtr new_expression(const Device& device, DType dtype, Shape shape);
/// One expression for each of `values`, which are the results of one run or upload.
Expressions stored_expressions(const Device& device, std::span<const DeviceArrayPtr> values);

/// Builds an op's subgraph from its operands: an Input for each tensor, a Const for each number.
using OpBuilder = std::function<ir::Value(const ir::Values&)>;
using UnaryBuilder = std::function<ir::Value(const ir::Value&)>;

/// Make a new lazy tensor. Errors from `build` are prefixed with `op`, the name of the user's op.
Tensor derive(std::string_view op, const std::vector<Operand>& operands, const OpBuilder& build);
Tensor derive(std::string_view op, const Tensor& x, const UnaryBuilder& build);
Tensor generate(std::string_view op, const Device& device, const std::function<ir::Value()>& build);

/// A tensor for each of `subgraphs`, in which Input number i stands for `operands[i]`.
std::vector<Tensor> derive_all(const Device& device, const Expressions& operands,
                               const ir::Values& subgraphs);

/// Sets the op name that errors give for `x`, a new result, and returns `x`.
Tensor with_op_name(std::string_view op, const Tensor& x);

Expressions expressions_of(const std::vector<Tensor>& tensors);
std::vector<Tensor> tensors_of(const Expressions& expressions);

/// Throws the error for reading a tensor's value inside a compiled function.
[[noreturn]] void refuse_placeholder();

/// Throws unless `other` is `device`.
void check_same_device(std::string_view op, const Device& device, const Device& other);

/// Throws if an extent is negative, or the shape is too large to compute with.
Dims checked_dims(const Shape& shape);

Scalar to_scalar(const Number& number);

}  // namespace weft::detail
