// The operators of kernel IR expressions, with constant folding.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "compiler/kernel/kernel.h"

namespace weft::kernel {

class Builder;

/// A handle to an expression of the kernel that a Builder is making.
class Expr {
 public:
  Expr() = default;
  Expr(Builder* builder, ExprId id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  ExprId id() const { return id_; }
  Type type() const;
  /// The bits of each lane, if this is a literal.
  std::optional<uint32_t> literal() const;
  /// A lane of a vector. Every lane of a scalar is the scalar.
  Expr operator[](int lane) const;

 private:
  Builder* builder_ = nullptr;
  ExprId id_ = kNoExpr;
};

/// An expression, or a number that takes the type of the expression beside it.
struct Operand {
  Operand(Expr value) : expr(value) {}  // NOLINT(google-explicit-constructor)
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T value) : number(static_cast<double>(value)) {}  // NOLINT(google-explicit-constructor)

  Expr expr;
  double number = 0;
};

// Scalars beside vectors are splatted. Whatever is known when the kernel is built is folded.
Expr operator+(const Operand& a, const Operand& b);
Expr operator-(const Operand& a, const Operand& b);
Expr operator*(const Operand& a, const Operand& b);
Expr operator/(const Operand& a, const Operand& b);
Expr operator%(const Operand& a, const Operand& b);
Expr operator&(const Operand& a, const Operand& b);
Expr operator|(const Operand& a, const Operand& b);
Expr operator^(const Operand& a, const Operand& b);
Expr operator<<(const Expr& value, const Operand& count);
Expr operator>>(const Expr& value, const Operand& count);
Expr operator==(const Operand& a, const Operand& b);
Expr operator!=(const Operand& a, const Operand& b);
Expr operator<(const Operand& a, const Operand& b);
Expr operator<=(const Operand& a, const Operand& b);
Expr operator>(const Operand& a, const Operand& b);
Expr operator>=(const Operand& a, const Operand& b);
Expr operator-(const Expr& a);
Expr operator~(const Expr& a);
Expr min(const Operand& a, const Operand& b);
Expr max(const Operand& a, const Operand& b);
Expr fma(const Operand& a, const Operand& b, const Operand& c);
Expr select(const Expr& condition, const Operand& if_true, const Operand& if_false);

/// Any operation whose result has the type of its one operand.
Expr unary(Operation operation, const Expr& a);
inline Expr abs(const Expr& a) { return unary(Operation::Abs, a); }
inline Expr exp(const Expr& a) { return unary(Operation::Exp, a); }

/// `left * right + sums`, of matrices.
Expr multiply_matrices(const Expr& left, const Expr& right, const Expr& sums);
/// A subgroup shuffle, which every thread of the subgroup must reach.
Expr shuffle_xor(const Expr& a, int bits);
Expr unpack_half(const Expr& word, int half);
/// For a target with `has_byte_dot`.
Expr dot_bytes(const Expr& a, const Expr& b);

Expr convert(const Expr& a, Base base);
Expr bitcast(const Expr& a, Base base);
Expr splat(const Expr& a, int lanes);
Expr compose(const std::array<Expr, kLanes>& lanes);

/// A matrix of which this thread holds `element(0)` to `element(7)`; see RegisterLayout. They are
/// F32 scalars, and are rounded to float16 for an operand.
Expr compose_matrix(Form form, const std::function<Expr(int element)>& element);
Expr matrix_element(const Expr& sums, int element);

/// The vector of `lane(0)` to `lane(3)`.
template <typename Function>
Expr compose_lanes(const Function& lane) {
  return compose({lane(0), lane(1), lane(2), lane(3)});
}

}  // namespace weft::kernel
