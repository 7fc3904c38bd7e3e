#include "onnx/float_sizes.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "graph/ir/evaluate.h"

namespace weft::onnx {
namespace {

/// The variant of a Dim::Function that applies an op to floats.
struct FloatOp {
  Op op;
  DType operand;
  DType result;
  bool is_whole;  // Whether the function gives the result itself, and not its bits.
};

int64_t evaluate_float_op(uint32_t variant, int64_t a, int64_t b) {
  const auto [op, operand, result, is_whole] = std::bit_cast<FloatOp>(variant);
  const Scalar operands[] = {Scalar(std::bit_cast<double>(a)).to(operand),
                             Scalar(std::bit_cast<double>(b)).to(operand)};
  const Scalar value = ir::evaluate(op, result, std::span(operands).first(ir::info(op).arity));
  return is_whole ? value.as_int() : std::bit_cast<int64_t>(value.as_double());
}

/// The value of nested calls if `size` has `value`. Absent if they depend on another size too. If
/// `size` is zero, it becomes the first one found.
std::optional<int64_t> evaluate_at(const Dim& calls, Dim& size, int64_t value) {
  if (calls.constant()) return calls.offset();
  if (const Dim::Atom* call = calls.atom(); call && call->kind == Dim::Atom::Kind::Call) {
    const auto a = evaluate_at(call->left, size, value);
    const auto b = call->right == call->left ? a : evaluate_at(call->right, size, value);
    return a && b ? std::optional(call->function(*a, *b)) : std::nullopt;
  }
  // Of `600 * n + 1`, only `n` has to take every value.
  const int64_t unit = calls.terms().size() == 1 ? std::abs(calls.terms()[0].coefficient) : 1;
  if (size == 0) size = Dim({calls.terms().begin(), calls.terms().end()}, 0) / unit;
  if (calls != size * unit + calls.offset()) return std::nullopt;
  return value * unit + calls.offset();
}

/// `calls` as `(p * size + r) / q`, if that is the same for every value of the size. Only in that
/// form can it be proved equal to a size that was computed in integers.
Dim as_quotient(const Dim& calls) {
  constexpr int64_t kMaxValues = 1 << 16;
  constexpr int64_t kMaxDivisor = 1024;
  Dim size;
  if (calls.constant() || !evaluate_at(calls, size, 1)) return calls;
  const auto [first, last] = size.bounds();
  if (last - first > kMaxValues) return calls;
  std::vector<int64_t> values;
  for (int64_t n = first; n <= last; ++n) values.push_back(*evaluate_at(calls, size, n));
  for (int64_t q = 1; q <= kMaxDivisor; ++q) {
    const int64_t rise = q * (values.back() - values.front());
    const int64_t p = floor_div(2 * rise + last - first, 2 * (last - first));
    Interval r;
    for (int64_t n = first; n <= last && r.min <= r.max; ++n) {
      const int64_t least = q * values[n - first] - p * n;
      r = {std::max(r.min, least), std::min(r.max, least + q - 1)};
    }
    if (r.min <= r.max) return (size * p + r.min) / q;
  }
  return calls;
}

}  // namespace

Dim bits_of_whole(const Dim& size) {
  const auto convert = [](uint32_t /*variant*/, int64_t value, int64_t /*unused*/) {
    return std::bit_cast<int64_t>(static_cast<double>(value));
  };
  return Dim::call({convert}, size, 0);
}

std::optional<Element> apply_to_float_sizes(Op op, DType result, const Element& a,
                                            const Element& b) {
  constexpr Op kMonotonic[] = {Op::Cast, Op::Floor, Op::Ceil, Op::Round, Op::Sqrt, Op::Add,
                               Op::Sub,  Op::Mul,   Op::Div,  Op::Pow,   Op::Min,  Op::Max};
  // The bits of these floats are in the floats' own order, and each whole one fits a float32.
  constexpr Interval kOrdered{0, std::bit_cast<int64_t>(0x1p24)};
  if (std::ranges::count(kMonotonic, op) == 0 || size_of(result) < 4) return std::nullopt;
  const Dim left = a.bits();
  const Dim right = b.bits();
  const auto call = [&](bool is_whole) {
    const FloatOp variant{op, a.dtype(), result, is_whole};
    return Dim::call({evaluate_float_op, std::bit_cast<uint32_t>(variant)}, left, right);
  };
  const Dim bits = call(false);
  if (!kOrdered.contains(bits.bounds().hull(left.bounds()).hull(right.bounds()))) {
    return std::nullopt;
  }
  const bool rounds = !is_float(result) || op == Op::Floor || op == Op::Ceil || op == Op::Round;
  return rounds ? Element(as_quotient(call(true)), result) : Element::from_bits(bits, result);
}

}  // namespace weft::onnx
