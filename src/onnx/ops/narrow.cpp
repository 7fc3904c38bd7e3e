// Narrow types in a graph. Unpacking is plain arithmetic on views, so it fuses into the kernel that
// reads a weight, which stays packed.
#include "onnx/ops/narrow.h"

#include <cmath>

#include "onnx/widen.h"

namespace weft::onnx {
namespace {

/// The low bits of any integers, as a narrow integer type reads them.
Value low_bits(const Value& x, const NarrowType& type) {
  const Value word = ir::cast(x, DType::I32);
  if (type.held != DType::I8) return ops::apply(Op::And, {word, (1 << type.bits) - 1});
  const int unused = 32 - type.bits;
  return ops::apply(Op::ShiftRight, {ops::apply(Op::ShiftLeft, {word, unused}), unused});
}

/// The largest power of two that does not exceed the magnitude of a float32.
Value leading_power(const Value& x) {
  return ir::bitcast(ops::apply(Op::And, {ir::bitcast(x, DType::U32), 0x7f800000}), DType::F32);
}

Value rounded_to(const Value& x, const NarrowType& type, bool saturate) {
  const double most = type.highest();
  const Value power = clamp(leading_power(x), std::ldexp(1.0, 1 - type.bias), most * 2);
  const Value step = mul(leading_power(power), std::ldexp(1.0, -type.fraction_bits));
  Value y = mul(unary(Op::Round, div(x, step)), step);
  if (type.specials == Specials::NanAtMinusZero) y = where(ops::equal(y, 0), 0, y);
  if (type.specials == Specials::None) return where(unary(Op::IsNan, y), 0, clamp(y, -most, most));
  if (saturate) return clamp(y, -most, most);
  const Value beyond = type.specials == Specials::Ieee
                           ? where(ops::less(y, 0), -INFINITY, ir::full({}, INFINITY))
                           : ir::full({}, NAN);
  return where(ops::less(most, unary(Op::Abs, y)), beyond, y);
}

const NarrowType& required_narrow_type(Call& call) {
  const NarrowType* type = narrow_type_of(call);
  if (!type) fail(ErrorKind::InvalidFile, "attribute '{}' is missing", kNarrowAttribute);
  return *type;
}

Value unpack_narrow(Call& call) {
  const NarrowType& type = required_narrow_type(call);
  const Dims shape = to_dims(call.integers("shape"));
  check_rank(call[0], 1, 1);
  check_fits("the shape", product(shape), call[0]->dim(0) * 8 / type.bits);
  const Value patterns =
      ir::reshape(ops::regroup_bits(call[0], 8, type.bits, product(shape)), shape);
  if (type.held != DType::F32) return ir::cast(low_bits(patterns, type), type.held);
  return ops::decode_by_table([&](const Array& table) { return call.constant(table); }, patterns,
                              1 << type.bits, [&](int pattern) { return type.decode(pattern); });
}

Value check_narrow(Call& call) {
  const NarrowType& type = required_narrow_type(call);
  const Value& x = call[0];
  Value fits = type.is_exponent() ? ops::less_equal(x, maximum(leading_power(x), type.lowest()))
                                  : ops::equal(narrowed(x, type, false), x);
  if (type.is_exponent()) fits = both(fits, ops::less_equal(0, x));
  if (type.specials != Specials::None) {
    fits = ops::apply(Op::Or, {fits, unary(Op::IsNan, x)});
  }
  // A gather is the only op that can report an error from the device.
  const Value misfits = ir::cast(unary(Op::Not, fits), DType::I32);
  return where(ir::gather(ir::full({1}, Scalar(true)), misfits, 0, ir::Lookup::Element), x, 0);
}

}  // namespace

const NarrowType* narrow_type_of(Call& call) {
  return find_narrow_type(call.integer(kNarrowAttribute, 0));
}

Value narrowed(const Value& x, const NarrowType& type, bool saturate) {
  if (type.is_exponent()) fail(ErrorKind::Unsupported, "only a cast can make {}", type.name);
  if (type.held == DType::F32) return rounded_to(ir::cast(x, DType::F32), type, saturate);
  return ir::cast(low_bits(x, type), type.held);
}

Value to_power_of_two(Call& call, const Value& x, bool saturate) {
  // All of this works on bits, since the least power is subnormal in float32.
  constexpr int kFractionBits = 23;
  constexpr int kHalf = 1 << (kFractionBits - 1);
  constexpr int kNan = 255;
  const Value bits =
      ops::apply(Op::And, {ir::bitcast(ir::cast(x, DType::F32), DType::U32), INT32_MAX});
  const std::string_view mode = call.choice("round_mode", {"up", "down", "nearest"});
  const int carry = mode == "up" ? 2 * kHalf - 1 : mode == "nearest" ? kHalf : 0;
  const int least_rounding_up = mode == "nearest" ? kHalf + kHalf / 2 : kHalf + 1;
  Value exponent = where(ops::less(bits, least_rounding_up), 0,
                         ops::apply(Op::ShiftRight, {add(bits, carry), kFractionBits}));
  if (saturate) exponent = minimum(exponent, kNan - 1);
  const Value power = maximum(ops::apply(Op::ShiftLeft, {exponent, kFractionBits}), kHalf);
  const Value is_number = both(ops::less(exponent, kNan),
                               ops::less(bits, (kNan << kFractionBits) + (saturate ? 1 : 0)));
  return ir::bitcast(where(is_number, power, (kNan << kFractionBits) + kHalf), DType::F32);
}

OpTable narrow_ops() { return {{kCheckNarrowOp, check_narrow}, {kUnpackOp, unpack_narrow}}; }

}  // namespace weft::onnx
