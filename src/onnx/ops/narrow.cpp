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
  using Specials = NarrowType::Specials;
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
  check_fits("the shape", product(shape), call[0]->dim(0) * (8 / type.bits));
  const Value shifts = mul(ir::iota({call[0]->dim(0), 8 / type.bits}, 1, DType::I32), type.bits);
  const Value fields =
      ops::apply(Op::ShiftRight, {ops::unsqueeze(ir::cast(call[0], DType::I32), 1), shifts});
  const Value patterns = low_bits(
      ir::reshape(ops::narrow(merge_axes(fields, 0, 2), 0, 0, product(shape)), shape), type);
  if (type.held != DType::F32) return ir::cast(patterns, type.held);
  std::vector<float> table(size_t{1} << type.bits);
  for (unsigned i = 0; i < table.size(); ++i) table[i] = static_cast<float>(type.decode(i));
  return ir::gather_unchecked(call.constant(Array({std::ssize(table)}, table)), patterns);
}

Value check_narrow(Call& call) {
  const NarrowType& type = required_narrow_type(call);
  const Value& x = call[0];
  Value fits = type.is_exponent() ? ops::less_equal(x, maximum(leading_power(x), type.lowest()))
                                  : ops::equal(narrowed(x, type, false), x);
  if (type.is_exponent()) fits = both(fits, ops::less_equal(0, x));
  if (type.specials != NarrowType::Specials::None) {
    fits = ops::apply(Op::Or, {fits, unary(Op::IsNan, x)});
  }
  // A gather is the one op that can fail.
  const Value misfits = ir::cast(unary(Op::Not, fits), DType::I32);
  return where(ir::gather(ir::full({1}, Scalar(true)), misfits, 0, ir::Lookup::Element), x, 0);
}

}  // namespace

const NarrowType* narrow_type_of(Call& call) {
  return find_narrow_type(call.integer(kNarrowAttribute, 0));
}

Value narrowed(const Value& x, const NarrowType& type, bool saturate) {
  if (type.is_exponent()) fail(ErrorKind::Unsupported, "{} can be read, but not made", type.name);
  if (type.held == DType::F32) return rounded_to(ir::cast(x, DType::F32), type, saturate);
  return ir::cast(low_bits(x, type), type.held);
}

OpTable narrow_ops() { return {{kCheckNarrowOp, check_narrow}, {kUnpackOp, unpack_narrow}}; }

}  // namespace weft::onnx
