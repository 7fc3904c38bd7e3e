#include "compiler/kernel/subnormals.h"

#include "compiler/kernel/builder.h"
#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

/// The bits of the float 2^power. Subtracting two of these gives a step between exponents.
constexpr uint32_t power_bits(int power) { return static_cast<uint32_t>(power + 127) << 23; }

constexpr uint32_t kLeastNormalBits = power_bits(-126);
constexpr uint32_t kShiftBits = power_bits(kSubnormalShift) - power_bits(0);
/// The least subnormal is 2^-149, so a scaled one is its bits times two to the minus this.
constexpr int kUnitShift = 149 - kSubnormalShift;

}  // namespace

Expr is_subnormal(const Expr& x) { return magnitude_bits(x) - 1 < kLeastNormalBits - 1; }

// Exponents are moved as integers, since a driver may merge a factor with its neighbours.
Expr scale_up(const Expr& x) {
  const Expr size = magnitude_bits(x);
  const Expr normalised =
      bitcast(convert(size, Base::F32), Base::U32) - (power_bits(kUnitShift) - power_bits(0));
  return with_sign_of(select(is_subnormal(x), normalised, size + min(size, 1) * kShiftBits), x);
}

Expr scale_down(const Expr& x) {
  const Expr size = magnitude_bits(x);
  const Expr units = bitcast(size + (power_bits(kUnitShift) - power_bits(0)), Base::F32);
  const Expr subnormal = convert(unary(Operation::Round, units), Base::U32);
  const Expr scaled = select(size < kLeastNormalBits + kShiftBits, subnormal, size - kShiftBits);
  return select(is_finite(x), with_sign_of(scaled, x), x);
}

Expr nudge_to_normal(const Expr& x) {
  return select(is_subnormal(x), bitcast(bitcast(x, Base::U32) | kLeastNormalBits, Base::F32), x);
}

Expr add_gradually(const Expr& a, const Expr& b, const Expr& flushed_sum) {
  // Beside anything larger a subnormal is lost in rounding, and no difference is subnormal.
  const Expr are_tiny = max(magnitude_bits(a), magnitude_bits(b)) < power_bits(-95);
  return select(are_tiny, scale_down(scale_up(a) + scale_up(b)), flushed_sum);
}

Expr multiply_gradually(const Expr& a, const Expr& b, const Expr& flushed_product) {
  const Expr a_is_smaller = magnitude_bits(a) < magnitude_bits(b);
  const Expr smaller = select(a_is_smaller, a, b);
  // Two larger factors have a normal product.
  return select(magnitude_bits(smaller) < power_bits(-60),
                scale_down(scale_up(smaller) * select(a_is_smaller, b, a)), flushed_product);
}

}  // namespace weft::kernel
