#include "graph/ir/evaluate.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/os/trigonometry.h"

namespace weft::ir {
namespace {

Scalar evaluate_float(Op op, double a, double b) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Sin: return sine(a);
    case Op::Cos: return cosine(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Erf: return std::erf(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::IsNan: return std::isnan(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Pow: return std::pow(a, b);
    case Op::Min: return std::isnan(a) || a < b ? a : b;
    case Op::Max: return std::isnan(a) || a > b ? a : b;
    case Op::Equal: return a == b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    default: internal_error("not an op on floats");
  }
}

template <typename T>
uint64_t integer_power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && std::cmp_not_equal(base, -1)) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return result;
}

/// T is int64_t or uint64_t. Arithmetic that can overflow is done unsigned, where it wraps.
template <typename T>
Scalar evaluate_integer(Op op, T a, T b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool negative = std::cmp_less(a, 0);
  const bool by_minus_one = std::cmp_equal(b, -1);
  switch (op) {
    case Op::Neg: return -x;
    case Op::Abs: return negative ? -x : x;
    case Op::Not: return ~x;
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Div: return by_minus_one ? Scalar(-x) : Scalar(b == 0 ? T{0} : a / b);
    case Op::Rem: return b == 0 || by_minus_one ? T{0} : a % b;
    case Op::Pow: return integer_power(a, b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return y < 64 ? x << y : 0;
    case Op::ShiftRight: return y < 64 ? Scalar(a >> y) : Scalar(negative ? -1 : 0);
    case Op::Equal: return a == b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    default: internal_error("not an op on integers");
  }
}

}  // namespace

Scalar evaluate(Op op, DType result, std::span<const Scalar> operands) {
  const Scalar& a = operands.front();
  const Scalar& b = operands.back();
  if (op == Op::Cast || op == Op::Detach) return a.to(result);
  if (op == Op::Bitcast) {
    std::array<std::byte, sizeof(int64_t)> bits{};
    a.store(bits.data());
    return Scalar::load(result, bits.data());
  }
  if (op == Op::Select) return operands[a.as_bool() ? 1 : 2];
  if (op == Op::ExtractBits) {
    const auto bits = [](const Scalar& x) { return std::min<int64_t>(x.as_int(), 8); };
    return Scalar((a.as_int() >> bits(operands[1])) & ((1 << bits(b)) - 1)).to(result);
  }
  if (op == Op::Not && result == DType::Bool) return !a.as_bool();
  if (is_float(a.dtype())) return evaluate_float(op, a.as_double(), b.as_double()).to(result);
  if (a.dtype() != DType::U64) return evaluate_integer(op, a.as_int(), b.as_int()).to(result);
  return evaluate_integer(op, static_cast<uint64_t>(a.as_int()), static_cast<uint64_t>(b.as_int()))
      .to(result);
}

}  // namespace weft::ir
