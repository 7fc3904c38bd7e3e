// NumPy-like graph ops: operands broadcast, and negative axes count from the end. Element types
// never promote. An op whose result depends on the value of a size symbol throws UndecidedSize.
#pragma once

#include <initializer_list>
#include <optional>

#include "graph/ir/primitives.h"

namespace weft::ops {

using ir::Op;
using ir::Value;
using ir::Values;

/// An operand: a value, or a number that takes the element type of the values beside it. Like a
/// string_view, it owns nothing and is only for parameters; that keeps each call's code small.
class Operand {
 public:
  Operand(const Value& value) : value_(&value) {}  // NOLINT(google-explicit-constructor)
  template <typename T>
    requires std::is_convertible_v<T, Scalar>
  Operand(T number) : number_(number) {}  // NOLINT(google-explicit-constructor)

  /// Null for a number.
  const ir::Node* value() const { return value_ ? value_->get() : nullptr; }
  Value to_value(DType dtype) const { return value() ? *value_ : ir::full({}, number_.to(dtype)); }

 private:
  const Value* value_ = nullptr;
  Scalar number_;
};

/// `axis` as a number from zero up to `rank`. `op` is for the error message.
int normalise_axis(std::string_view op, int64_t axis, int rank);
std::vector<int> normalise_axes(std::string_view op, const std::vector<int>& axes, int rank);

// Broadcasting.
Dims broadcast_shapes(std::string_view op, const Dims& a, const Dims& b);
Value broadcast_to(const Value& x, const Dims& shape);

/// Any elementwise op but Cast, on operands that broadcast.
Value apply(Op op, std::initializer_list<Operand> operands);

inline Value unary(Op op, const Value& x) { return ops::apply(op, {x}); }
inline Value add(const Operand& a, const Operand& b) { return ops::apply(Op::Add, {a, b}); }
inline Value sub(const Operand& a, const Operand& b) { return ops::apply(Op::Sub, {a, b}); }
inline Value mul(const Operand& a, const Operand& b) { return ops::apply(Op::Mul, {a, b}); }
inline Value div(const Operand& a, const Operand& b) { return ops::apply(Op::Div, {a, b}); }
inline Value minimum(const Operand& a, const Operand& b) { return ops::apply(Op::Min, {a, b}); }
inline Value maximum(const Operand& a, const Operand& b) { return ops::apply(Op::Max, {a, b}); }
inline Value equal(const Operand& a, const Operand& b) { return ops::apply(Op::Equal, {a, b}); }
inline Value less(const Operand& a, const Operand& b) { return ops::apply(Op::Less, {a, b}); }
inline Value less_equal(const Operand& a, const Operand& b) {
  return ops::apply(Op::LessEqual, {a, b});
}
inline Value where(const Value& condition, const Operand& a, const Operand& b) {
  return ops::apply(Op::Select, {condition, a, b});
}
inline Value exp(const Value& x) { return ops::apply(Op::Exp, {x}); }
inline Value sqrt(const Value& x) { return ops::apply(Op::Sqrt, {x}); }

inline Value detach(const Value& x) { return ops::apply(Op::Detach, {x}); }

/// The property of a Min or Max node: which operand gets the gradient where the two are equal.
enum class Tie : uint8_t { Both, First, Second };

inline std::string_view describe(Tie value) {
  return std::array{"tie to both", "tie to first", "tie to second"}.at(static_cast<size_t>(value));
}

/// A Min or Max of operands that broadcast.
Value extremum(Op op, const Operand& a, const Operand& b, Tie tie);
inline Value relu(const Value& x) { return extremum(Op::Max, x, 0, Tie::Second); }
/// As in PyTorch, an element that lies on a bound keeps all of its gradient.
inline Value clip(const Value& x, const Operand& low, const Operand& high) {
  return extremum(Op::Min, extremum(Op::Max, x, low, Tie::First), high, Tie::First);
}
Value sigmoid(const Value& x);
Value gelu(const Value& x);
Value gelu_tanh(const Value& x);

// Views.
Value unsqueeze(const Value& x, int axis);
Value squeeze(const Value& x, const std::vector<int>& axes);
Value swap_axes(const Value& x, int a, int b);
/// The other axes keep their order.
Value move_axis(const Value& x, int from, int to);
/// `length` elements along `axis`, the first at `start`.
Value narrow(const Value& x, int axis, const Dim& start, const Dim& length, int64_t step = 1);
/// Python's `x[start:stop:step]` along `axis`: the ends count back if negative, and are clamped.
Value slice(const Value& x, int axis, const std::optional<Dim>& start,
            const std::optional<Dim>& stop, int64_t step = 1);
/// Pads the end of `axis` to the given extent.
Value pad_to(const Value& x, int axis, const Dim& extent, const Scalar& fill);

// Reductions. An empty list of axes reduces nothing.
Value reduce(Op combiner, const Value& x, const std::vector<int>& axes, bool keep_dims);
Value mean(const Value& x, const std::vector<int>& axes, bool keep_dims);
/// The int64 position of the first (or last) minimum or maximum along `axis`. NaN beats any number.
Value arg_extremum(Op combiner, const Value& x, int axis, bool keep_dims, bool last = false);

/// `x` as float32 if it is a 16-bit float, for an op that should round only its result.
Value widened(const Value& x);
/// Runs `compute` in float32 if `x` is a 16-bit float, and rounds only its result.
Value in_float32(const Value& x, const std::function<Value(const Value&)>& compute);

}  // namespace weft::ops
