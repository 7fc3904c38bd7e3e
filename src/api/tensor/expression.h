#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "api/tensor_state.h"
#include "ir/node.h"

namespace weft::api {

using Expressions = std::vector<ExpressionPtr>;

/// One value that a tensor has, or had. Realizing it swaps its recipe for the stored result, so
/// that expressions built on it read that result, and its operands are let go. One that has
/// neither is a Capture's placeholder.
struct Expression {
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

  const Device device;
  const DType dtype;
  const Shape shape;

  // Once the expression is shared, what follows is guarded by its device's TensorContext.
  Stored stored;
  /// One op's graph, in which Input number i stands for `operands[i]`.
  ir::Value recipe;
  Expressions operands;
  /// An op with several results is a bundle, which has these recipes and no value of its own. Each
  /// result is then a `part` of its one operand.
  ir::Values parts;
  std::optional<size_t> part;
  std::string label;
  /// If this is the last value assigned to a realized tensor: the value that the tensor had.
  std::weak_ptr<Expression> replaces;
};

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

Expressions expressions_of(const std::vector<Tensor>& tensors);

/// For asking the value of what a compiled function has only a placeholder for.
[[noreturn]] void refuse_placeholder();

/// Throws unless `other` is `device`.
void check_same_device(std::string_view op, const Device& device, const Device& other);

/// Throws if an extent is negative, or the shape is too large to compute with.
Dims checked_dims(const Shape& shape);

Scalar to_scalar(const Number& number);

}  // namespace weft::api
