#include "compiler/kernel/expr.h"

#include <algorithm>
#include <bit>
#include <span>

#include "base/error.h"
#include "compiler/kernel/builder.h"
#include "compiler/kernel/halves.h"

namespace weft::kernel {
namespace {

using enum Operation;

Expr make(Operation operation, Type type, std::span<const Expr> operands, uint32_t payload = 0) {
  Builder& builder = operands.front().builder();
  Expression expression{.operation = operation, .type = type, .payload = payload};
  std::ranges::transform(operands, expression.operands.begin(), &Expr::id);
  // Shader compilers refuse a constant expression that overflows or gives NaN.
  if (std::ranges::all_of(operands, [](const Expr& e) { return e.literal().has_value(); })) {
    expression.operands[0] =
        builder.emit({Opaque, operands[0].type(), {operands[0].id(), kNoExpr, kNoExpr, kNoExpr}})
            .id();
  }
  return builder.emit(expression);
}

Expr make(Operation operation, Type type, const Expr& operand, uint32_t payload = 0) {
  return make(operation, type, std::span(&operand, 1), payload);
}

/// The operands as expressions of one type.
template <size_t N>
std::array<Expr, N> unify(const std::array<Operand, N>& operands) {
  Expr widest;
  for (const Operand& operand : operands) {
    if (operand.expr && (!widest || operand.expr.type().lanes > 1)) widest = operand.expr;
  }
  ensure(static_cast<bool>(widest), "an operation needs an expression");
  const Type type = widest.type();
  std::array<Expr, N> unified;
  for (size_t i = 0; i < N; ++i) {
    const Operand& operand = operands[i];
    unified[i] = operand.expr ? splat(operand.expr, type.lanes)
                              : widest.builder().number(type, operand.number);
    ensure(unified[i].type() == type, "operands differ in type");
  }
  return unified;
}

std::optional<uint32_t> fold_integers(Operation operation, uint32_t a, uint32_t b, bool is_signed) {
  const bool less = is_signed ? static_cast<int32_t>(a) < static_cast<int32_t>(b) : a < b;
  switch (operation) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case Min: return less ? a : b;
    case Max: return less ? b : a;
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return less;
    case LessEqual: return less || a == b;
    default: return std::nullopt;
  }
}

/// Simplifies `x op constant` by an algebraic identity, or returns null. Not for floats.
Expr fold_identity(Operation operation, const Expr& x, const Expr& constant) {
  const uint32_t bits = constant.literal().value_or(0);
  const uint32_t ones = x.type().base == Base::Bool ? 1 : ~0U;
  const bool is_unsigned_power = x.type().base == Base::U32 && std::has_single_bit(bits);
  switch (operation) {
    case Add:
    case Sub:
    case Xor: return bits == 0 ? x : Expr();
    case Mul: return bits == 1 ? x : (bits == 0 ? constant : Expr());
    case And: return bits == ones ? x : (bits == 0 ? constant : Expr());
    case Or: return bits == 0 ? x : (bits == ones ? constant : Expr());
    case Div: return is_unsigned_power ? x >> std::countr_zero(bits) : Expr();
    case Rem: return is_unsigned_power ? x & (bits - 1) : Expr();
    default: return {};
  }
}

Expr binary(Operation operation, const Operand& left, const Operand& right) {
  const auto operands = unify<2>({left, right});
  const auto& [a, b] = operands;
  Type type = a.type();
  const Base base = type.base;
  if (operation >= Equal && operation <= LessEqual) type.base = Base::Bool;
  if (base == Base::F32) return make(operation, type, operands);

  const auto x = a.literal();
  const auto y = b.literal();
  if (const auto bits =
          x && y ? fold_integers(operation, *x, *y, base == Base::I32) : std::nullopt) {
    return a.builder().literal(type, *bits);
  }
  const bool commutes = operation != Sub && operation != Div && operation != Rem;
  if (const Expr folded = y ? fold_identity(operation, a, b) : Expr()) return folded;
  if (const Expr folded = x && commutes ? fold_identity(operation, b, a) : Expr()) return folded;
  return make(operation, type, operands);
}

Expr shift(Operation operation, const Expr& value, const Operand& by) {
  const Expr count = by.expr ? by.expr : value.builder().number({Base::U32}, by.number);
  if (count.literal() == 0U) return value;
  const int lanes = std::max(value.type().lanes, count.type().lanes);
  const std::array operands{splat(value, lanes), splat(count, lanes)};
  return make(operation, operands[0].type(), operands);
}

}  // namespace

Type Expr::type() const { return builder_->expression(id_).type; }

std::optional<uint32_t> Expr::literal() const {
  const Expression& expression = builder_->expression(id_);
  return expression.operation == Literal ? std::optional(expression.payload) : std::nullopt;
}

Expr Expr::operator[](int lane) const {
  const Expression expression = builder_->expression(id_);
  const Type scalar{expression.type.base};
  if (expression.type.lanes == 1) return *this;
  if (expression.operation == Literal) return builder_->literal(scalar, expression.payload);
  if (expression.operation == Splat) return {builder_, expression.operands[0]};
  if (expression.operation == Compose) return {builder_, expression.operands.at(lane)};
  return make(Extract, scalar, *this, lane);
}

Expr operator+(const Operand& a, const Operand& b) { return binary(Add, a, b); }
Expr operator-(const Operand& a, const Operand& b) { return binary(Sub, a, b); }
Expr operator*(const Operand& a, const Operand& b) { return binary(Mul, a, b); }
Expr operator/(const Operand& a, const Operand& b) { return binary(Div, a, b); }
Expr operator%(const Operand& a, const Operand& b) { return binary(Rem, a, b); }
Expr operator&(const Operand& a, const Operand& b) { return binary(And, a, b); }
Expr operator|(const Operand& a, const Operand& b) { return binary(Or, a, b); }
Expr operator^(const Operand& a, const Operand& b) { return binary(Xor, a, b); }
Expr operator<<(const Expr& value, const Operand& count) { return shift(ShiftLeft, value, count); }
Expr operator>>(const Expr& value, const Operand& count) { return shift(ShiftRight, value, count); }
Expr operator==(const Operand& a, const Operand& b) { return binary(Equal, a, b); }
Expr operator!=(const Operand& a, const Operand& b) { return binary(NotEqual, a, b); }
Expr operator<(const Operand& a, const Operand& b) { return binary(Less, a, b); }
Expr operator<=(const Operand& a, const Operand& b) { return binary(LessEqual, a, b); }
Expr operator>(const Operand& a, const Operand& b) { return b < a; }
Expr operator>=(const Operand& a, const Operand& b) { return b <= a; }
Expr min(const Operand& a, const Operand& b) { return binary(Min, a, b); }
Expr max(const Operand& a, const Operand& b) { return binary(Max, a, b); }

Expr operator-(const Expr& a) { return a.type().base == Base::F32 ? unary(Neg, a) : 0 - a; }

Expr operator~(const Expr& a) {
  const auto bits = a.literal();
  if (!bits) return unary(Not, a);
  return a.builder().literal(a.type(), a.type().base == Base::Bool ? *bits ^ 1 : ~*bits);
}

Expr fma(const Operand& a, const Operand& b, const Operand& c) {
  const auto operands = unify<3>({a, b, c});
  return make(Fma, operands[0].type(), operands);
}

Expr select(const Expr& condition, const Operand& if_true, const Operand& if_false) {
  const auto [a, b] = unify<2>({if_true, if_false});
  const int lanes = std::max(condition.type().lanes, a.type().lanes);
  if (const auto known = condition.literal()) return splat(*known != 0 ? a : b, lanes);
  if (a.id() == b.id()) return splat(a, lanes);
  return make(Select, {a.type().base, lanes},
              std::array{splat(condition, lanes), splat(a, lanes), splat(b, lanes)});
}

Expr unary(Operation operation, const Expr& a) { return make(operation, a.type(), a); }

Expr multiply_matrices(const Expr& left, const Expr& right, const Expr& sums) {
  return make(Fma, sums.type(), std::array{left, right, sums});
}

Expr compose_matrix(Form form, const std::function<Expr(int element)>& element) {
  std::vector<Expr> elements(size_t{1} << RegisterLayout::kElementBits);
  for (int i = 0; i < std::ssize(elements); ++i) elements[i] = element(i);
  elements.front().builder().use_matrices();
  const Type type{.base = form == Form::Sum ? Base::F32 : Base::F16, .form = form};
  if (form != Form::Sum) {
    const auto word = [&](size_t i) { return pack_halves(elements[2 * i], elements[2 * i + 1]); };
    return make(Compose, type, compose_lanes(word));
  }
  const auto quad = [&](int first) {
    return compose_lanes([&](int i) { return elements[first + i]; });
  };
  return make(Compose, type, std::array{quad(0), quad(kLanes)});
}

Expr matrix_element(const Expr& sums, int element) {
  return make(Extract, {Base::F32}, sums, element);
}

Expr shuffle_xor(const Expr& a, int bits) {
  a.builder().use_subgroups();
  return a.literal() ? a : make(ShuffleXor, a.type(), a, bits);
}

Expr unpack_half(const Expr& word, int half) { return make(UnpackHalf, {Base::F32}, word, half); }

Expr dot_bytes(const Expr& a, const Expr& b) {
  return make(DotBytes, {Base::I32}, std::array{a, b});
}

Expr convert(const Expr& a, Base base) {
  return a.type().base == base ? a : make(Convert, {base, a.type().lanes}, a);
}

Expr bitcast(const Expr& a, Base base) {
  const Expression source = a.builder().expression(a.id());
  const Type type{base, source.type.lanes};
  if (source.type == type) return a;
  if (source.operation == Literal) return a.builder().literal(type, source.payload);
  if (source.operation == Bitcast) return bitcast({&a.builder(), source.operands[0]}, base);
  return make(Bitcast, type, a);
}

Expr splat(const Expr& a, int lanes) {
  if (a.type().lanes == lanes) return a;
  ensure(a.type().lanes == 1, "a vector cannot stand for a scalar");
  const Type type{a.type().base, lanes};
  const auto bits = a.literal();
  return bits ? a.builder().literal(type, *bits) : make(Splat, type, a);
}

Expr compose(const std::array<Expr, kLanes>& lanes) {
  Builder& builder = lanes[0].builder();
  const ExprId whole = builder.expression(lanes[0].id()).operands[0];
  bool all_same = true;
  bool all_of_whole = whole != kNoExpr && builder.expression(whole).type.lanes == kLanes;
  for (uint32_t i = 0; i < kLanes; ++i) {
    const Expression& lane = builder.expression(lanes[i].id());
    all_same = all_same && lanes[i].id() == lanes[0].id();
    all_of_whole =
        all_of_whole && lane.operation == Extract && lane.payload == i && lane.operands[0] == whole;
  }
  if (all_same) return splat(lanes[0], kLanes);
  if (all_of_whole) return {&builder, whole};
  return make(Compose, {lanes[0].type().base, kLanes}, lanes);
}

}  // namespace weft::kernel
