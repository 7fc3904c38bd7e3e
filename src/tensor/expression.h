#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/interval.h"
#include "graph/ir/node.h"
#include "tensor/state.h"

namespace weft::detail {

using Expressions = std::vector<ExpressionPtr>;

/// A float that a stored value was computed from; see tensor/ancestry.h.
struct Ancestor {
  std::weak_ptr<Expression> expression;
  bool is_inherited;  // Whether what is computed from the stored value lists it too.
};

/// One value that a tensor has, or had. Realizing it swaps its recipe for the stored result, so
/// that expressions built on it read that result, and its operands are let go. One that has
/// neither is a Capture's placeholder.
struct Expression : std::enable_shared_from_this<Expression> {
  Expression(Device device, DType dtype, Shape shape)
      : device(std::move(device)), dtype(dtype), shape(std::move(shape)) {}
  Expression(const Expression&) = delete;
  Expression& operator=(const Expression&) = delete;
  ~Expression();

  /// Whether its stored value may be overwritten, given whether anything will read this expression
  /// afterwards. Needs the lock of the device's TensorContext.
  bool can_give_up_memory(bool is_read_later) const {
    return !is_read_later && stored.use_count() == 1;
  }

  bool is_placeholder() const { return !stored && !recipe && operands.empty() && parts.empty(); }
  bool is_assignment() const { return assignments > 0; }

  const Device device;
  const DType dtype;
  const Shape shape;

  // Once the expression is shared, what follows is guarded by its device's TensorContext.
  DeviceArrayPtr stored;
  /// One op's graph, in which Input number i stands for `operands[i]`.
  ir::Value recipe;
  Expressions operands;
  /// An op with several results is a bundle, which has these recipes and no value of its own. Each
  /// result is then a `part` of its one operand.
  ir::Values parts;
  std::optional<size_t> part;
  /// For a bundle of gradients: the value of their function, which is realized along with them.
  std::weak_ptr<Expression> primal;
  std::string op;  // What the user called, for errors.
  std::string label;
  /// If this is the last value assigned to a realized tensor: the value that the tensor had.
  std::weak_ptr<Expression> replaces;
  /// If this was assigned to a tensor: how many assignments in a row were then pending, with it.
  int assignments = 0;
  /// Whether every index that it depends on is known to be in range.
  bool is_checked = false;
  /// On the elements of integers that came from the host.
  std::optional<Interval> bounds;
  /// Whether a later `grad` takes it as it is, whatever it came from: so it takes an assigned
  /// value, a parameter, and a bundle of gradients.
  bool is_state = false;
  std::vector<Ancestor> ancestors;
  /// When it was made, or stored, by the clock of its device's Retention.
  int64_t epoch = 0;
};

/// An expression with neither a recipe nor a value.
ExpressionPtr new_expression(const Device& device, DType dtype, Shape shape);
/// One for each of `values`, which one run or upload gave.
Expressions stored_expressions(const Device& device, std::span<const DeviceArrayPtr> values);

/// Builds an op from one value for each operand. A tensor's is an Input, and a number's is a Const.
using Recipe = std::function<ir::Value(const ir::Values&)>;
using UnaryRecipe = std::function<ir::Value(const ir::Value&)>;

/// These make a new tensor. Errors of the recipe get the name `op`, which is what the user called.
Tensor derive(std::string_view op, const std::vector<Operand>& operands, const Recipe& recipe);
Tensor derive(std::string_view op, const Tensor& x, const UnaryRecipe& recipe);
Tensor generate(std::string_view op, const Device& device,
                const std::function<ir::Value()>& recipe);

/// A tensor for each of `recipes`, in which Input number i stands for `operands[i]`.
std::vector<Tensor> derive_all(const Device& device, const Expressions& operands,
                               const ir::Values& recipes);

/// `x`, a new result, whose last op errors will call `op`.
Tensor blamed_on(std::string_view op, const Tensor& x);

Expressions expressions_of(const std::vector<Tensor>& tensors);

/// For asking the value of what a compiled function has only a placeholder for.
[[noreturn]] void refuse_placeholder();

/// Throws unless `other` is `device`.
void check_same_device(std::string_view op, const Device& device, const Device& other);

/// Throws if an extent is negative, or the shape is too large to compute with.
Dims checked_dims(const Shape& shape);

Scalar to_scalar(const Number& number);

}  // namespace weft::detail
