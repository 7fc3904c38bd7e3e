#include "compiler/kernel/element.h"

#include "base/error.h"
#include "compiler/kernel/bit_fields.h"
#include "compiler/kernel/double.h"
#include "compiler/kernel/float_math.h"
#include "compiler/kernel/wide_integer.h"

namespace weft::kernel {
namespace {

using ir::Op;

Wide to_wide(const Element& x) { return {x.value, x.high}; }
Element from_wide(DType dtype, const Wide& x) { return {dtype, x.low, x.high}; }
Double to_double(const Element& x) { return {x.value, x.high}; }
Element from_double(const Double& x) { return {DType::F64, x.low, x.high}; }
Element boolean(const Expr& value) { return {DType::Bool, value}; }

/// The low bits of a 32-bit integer as a value of `dtype`.
Element wrap(const Expr& word, DType dtype) {
  const size_t unused = 32 - 8 * size_of(dtype);
  if (is_unsigned(dtype)) return {dtype, bitcast(word, Base::U32) & (~0U >> unused)};
  return {dtype, bitcast(bitcast(word, Base::U32) << unused, Base::I32) >> unused};
}

Element to_float(const Element& x, DType dtype) {
  if (x.dtype == DType::F64) return {dtype, double_to_float(to_double(x), dtype)};
  if (dtype == DType::F64) {
    if (is_float(x.dtype)) return from_double(double_from_float(x.value));
    const DType wide = is_unsigned(x.dtype) ? DType::U64 : DType::I64;
    return from_double(double_from_integer(to_wide(convert(x, wide)), wide == DType::I64));
  }
  // Every float type holds these exactly.
  if (x.dtype == DType::U8) return {dtype, byte_to_float(x)};
  if (x.dtype == DType::I8) return {dtype, convert(x.value, Base::F32)};
  const Expr value =
      x.high ? wide_to_float(to_wide(x), x.dtype == DType::I64) : convert(x.value, Base::F32);
  if (size_of(dtype) > 2) return {dtype, value};
  return {dtype, decode_short_float(encode_short_float(value, dtype), dtype)};
}

Element to_integer(const Element& x, DType dtype) {
  if (x.dtype == DType::F64) {
    const bool is_signed = dtype != DType::U32 && dtype != DType::U64;
    const Wide whole = double_to_integer(to_double(x), is_wide(dtype) ? 64 : 32, is_signed);
    return is_wide(dtype) ? from_wide(dtype, whole) : wrap(whole.low, dtype);
  }
  if (is_float(x.dtype)) {
    if (is_wide(dtype)) return from_wide(dtype, float_to_wide(x.value, dtype == DType::I64));
    return wrap(float_to_word(x.value, dtype != DType::U32), dtype);
  }
  const Expr word = x.dtype == DType::Bool ? convert(x.value, Base::U32) : x.value;
  if (!is_wide(dtype)) return wrap(word, dtype);
  if (x.high) return {dtype, x.value, x.high};
  const Expr high = word.type().base == Base::I32 ? word >> 31 : word & 0;
  return {dtype, bitcast(word, Base::U32), bitcast(high, Base::U32)};
}

/// Unlike a rounding, this keeps a NaN's sign and payload.
Expr short_float_bits(const Element& x) {
  const Expr word = bitcast(x.value, Base::U32);
  const Expr nan =
      x.dtype == DType::BF16 ? word >> 16 : ((word >> 16) & 0x8000) | ((word >> 13) & 0x7fff);
  return select(is_nan(x.value), nan, encode_short_float(x.value, x.dtype));
}

Element bits_as_integer(const Element& x) {
  if (!is_float(x.dtype)) return x;
  if (x.dtype == DType::F64) return {DType::U64, x.value, x.high};
  return {DType::U32, x.dtype == DType::F32 ? bitcast(x.value, Base::U32) : short_float_bits(x)};
}

Element compute_bool(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::Not: return boolean(~a);
    case Op::And:
    case Op::Min: return boolean(a & b);
    case Op::Or:
    case Op::Max: return boolean(a | b);
    case Op::Xor: return boolean(a != b);
    case Op::Equal: return boolean(a == b);
    case Op::Less: return boolean(~a & b);
    case Op::LessEqual: return boolean(~a | b);
    default: internal_error("not an op on Bool");
  }
}

Expr compute_word(Op op, const Expr& a, const Expr& b) {
  const bool is_signed = a.type().base == Base::I32;
  const auto count = [&] { return bitcast(b, Base::U32); };
  // Division traps or is undefined for zero, and for the lowest value over minus one.
  const auto by_minus_one = [&] { return is_signed ? b == -1 : a.builder().boolean(false); };
  const auto divisor = [&] { return select((b == 0) | by_minus_one(), 1, b); };
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return is_signed ? select(a < 0, -a, a) : a;
    case Op::Not: return ~a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return select(b == 0, 0, select(by_minus_one(), -a, a / divisor()));
    // Some drivers take `%` of negative operands to be unsigned.
    case Op::Rem: return a - a / divisor() * divisor();
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return select(count() < 32, a << (count() & 31), 0);
    case Op::ShiftRight:
      return is_signed ? a >> min(count(), 31) : select(count() < 32, a >> (count() & 31), 0);
    case Op::Equal: return a == b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    default: internal_error("not an op on integers");
  }
}

Element compute_wide(Op op, const Element& x, const Element& y) {
  const bool is_signed = x.dtype == DType::I64;
  const Wide a = to_wide(x);
  const Wide b = to_wide(y);
  switch (op) {
    case Op::Equal: return boolean((a.low == b.low) & (a.high == b.high));
    case Op::Less: return boolean(less(a, b, is_signed));
    case Op::LessEqual: return boolean(~less(b, a, is_signed));
    case Op::Min: return select(less(a, b, is_signed), x, y);
    case Op::Max: return select(less(a, b, is_signed), y, x);
    case Op::Neg: return from_wide(x.dtype, negate(a));
    case Op::Abs: return is_signed ? from_wide(x.dtype, magnitude(a)) : x;
    case Op::Add: return from_wide(x.dtype, add(a, b));
    case Op::Sub: return from_wide(x.dtype, subtract(a, b));
    case Op::Mul: return from_wide(x.dtype, multiply(a, b));
    case Op::Div: return from_wide(x.dtype, divide(a, b, is_signed).quotient);
    case Op::Rem: return from_wide(x.dtype, divide(a, b, is_signed).remainder);
    case Op::ShiftLeft: return from_wide(x.dtype, shift_left(a, b));
    case Op::ShiftRight: return from_wide(x.dtype, shift_right(a, b, is_signed));
    default: return {x.dtype, compute_word(op, a.low, b.low), compute_word(op, a.high, b.high)};
  }
}

Element compute_double(Op op, const Double& a, const Double& b) {
  switch (op) {
    case Op::Neg: return from_double(-a);
    case Op::Abs: return from_double(abs(a));
    case Op::Exp: return from_double(exp(a));
    case Op::Log: return from_double(log(a));
    case Op::Sqrt: return from_double(sqrt(a));
    case Op::Sin: return from_double(sin(a));
    case Op::Cos: return from_double(cos(a));
    case Op::Tanh: return from_double(tanh(a));
    case Op::Erf: return from_double(erf(a));
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return from_double(round_to_whole(a, op));
    case Op::IsNan: return boolean(a.is_nan());
    case Op::Add: return from_double(a + b);
    case Op::Sub: return from_double(a - b);
    case Op::Mul: return from_double(a * b);
    case Op::Div: return from_double(a / b);
    case Op::Rem: return from_double(fmod(a, b));
    case Op::Pow: return from_double(pow(a, b));
    case Op::Min: return from_double(select(a.is_nan() | (a < b), a, b));
    case Op::Max: return from_double(select(a.is_nan() | (b < a), a, b));
    case Op::Equal: return boolean(a == b);
    case Op::Less: return boolean(a < b);
    case Op::LessEqual: return boolean(a <= b);
    default: internal_error("not an op on floats");
  }
}

/// Some drivers get Bools in memory wrong.
DType memory_type(DType dtype) { return dtype == DType::Bool ? DType::U32 : dtype; }
Element to_memory(const Element& x) { return convert(x, memory_type(x.dtype)); }

/// By squaring, a bit of the exponent a step.
Element integer_power(const Element& base, const Element& exponent) {
  Builder& builder = base.value.builder();
  const auto number = [&](int value) { return constant(builder, Scalar(value).to(base.dtype)); };
  const auto is = [&](const Element& x, int value) {
    return compute(Op::Equal, x, number(value)).value;
  };
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const auto result = ElementMemory::variable(number(1), lanes);
  const auto square = ElementMemory::variable(base, lanes);
  const auto bits = ElementMemory::variable(exponent, lanes);
  builder.loop(8 * static_cast<int64_t>(size_of(base.dtype)), [&](const Dim& /*step*/) {
    const Element factor = square.load();
    const Element remaining = bits.load();
    const Element product = result.load();
    result.assign(select((remaining.value & 1) != 0, compute(Op::Mul, product, factor), product));
    square.assign(compute(Op::Mul, factor, factor));
    bits.assign(compute(Op::ShiftRight, remaining, number(1)));
  });
  const Expr is_fraction =
      compute(Op::Less, exponent, number(0)).value & ~is(base, 1) & ~is(base, -1);
  return select(is_fraction, number(0), result.load());
}

}  // namespace

Base base_of(DType dtype) {
  if (dtype == DType::Bool) return Base::Bool;
  if (is_unsigned(dtype) || is_wide(dtype)) return Base::U32;
  return is_float(dtype) ? Base::F32 : Base::I32;
}

Element constant(Builder& builder, const Scalar& value) {
  const DType dtype = value.dtype();
  const Type type{base_of(dtype)};
  if (dtype == DType::F64) return from_double(Double::of(builder, value.as_double()));
  if (is_float(dtype)) return {dtype, builder.number(type, value.as_double())};
  const auto bits = static_cast<uint64_t>(value.as_int());
  return {dtype, builder.literal(type, static_cast<uint32_t>(bits)),
          is_wide(dtype) ? builder.literal(type, static_cast<uint32_t>(bits >> 32)) : Expr()};
}

Element convert(const Element& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (is_float(dtype)) return to_float(x, dtype);
  if (is_integer(dtype)) return to_integer(x, dtype);
  if (x.dtype == DType::F64) return boolean(~to_double(x).is_zero());
  if (is_float(x.dtype)) return boolean(magnitude_bits(x.value) != 0);
  return boolean((x.high ? x.value | x.high : x.value) != 0);
}

Element reinterpret(const Element& x, DType dtype) {
  const Element bits = bits_as_integer(x);
  if (!is_float(dtype)) return convert(bits, dtype);
  if (dtype == DType::F64) return {dtype, bits.value, bits.high};
  const Expr word = bitcast(bits.value, Base::U32);
  return {dtype, dtype == DType::F32 ? bitcast(word, Base::F32) : decode_short_float(word, dtype)};
}

Element select(const Expr& condition, const Element& if_true, const Element& if_false) {
  return {if_true.dtype, select(condition, if_true.value, if_false.value),
          if_true.high ? select(condition, if_true.high, if_false.high) : Expr()};
}

Element compose(const std::array<Element, kLanes>& lanes) {
  return {lanes[0].dtype, compose_lanes([&](int i) { return lanes.at(i).value; }),
          lanes[0].high ? compose_lanes([&](int i) { return lanes.at(i).high; }) : Expr()};
}

Element shuffle_xor(const Element& x, int bits) {
  return convert(to_memory(x).map([&](const Expr& word) { return shuffle_xor(word, bits); }),
                 x.dtype);
}

Element compute(Op op, std::span<const Element> operands, Underflow underflow) {
  if (op == Op::Select) return select(operands[0].value, operands[1], operands[2]);
  if (op == Op::ExtractBits) return extract_bits(operands[0], operands[1], operands[2]);
  const Element& a = operands.front();
  const Element& b = operands.back();
  const DType dtype = ir::info(op).predicate ? DType::Bool : a.dtype;
  if (a.dtype == DType::Bool) return compute_bool(op, a.value, b.value);
  if (a.dtype == DType::F64) return compute_double(op, to_double(a), to_double(b));
  if (is_float(a.dtype)) return {dtype, compute_float(op, a.value, b.value, underflow)};
  if (op == Op::Pow) return integer_power(a, b);
  if (is_wide(a.dtype)) return compute_wide(op, a, b);
  const Expr word = compute_word(op, a.value, b.value);
  return dtype == DType::Bool ? boolean(word) : wrap(word, dtype);
}

ElementMemory::ElementMemory(Builder& builder, DType dtype,
                             const std::function<MemoryRef()>& declare)
    : builder_(&builder),
      dtype_(dtype),
      low_(declare()),
      high_(is_wide(dtype) ? declare() : MemoryRef()) {}

ElementMemory ElementMemory::variable(const Element& initial, int lanes) {
  Builder& builder = initial.value.builder();
  const Element words = to_memory(initial);
  Expr word = words.value;
  return {builder, initial.dtype,
          [&] { return builder.variable(splat(std::exchange(word, words.high), lanes)); }};
}

ElementMemory ElementMemory::shared(Builder& builder, DType dtype, int lanes, int count) {
  return {builder, dtype,
          [&] { return builder.shared({base_of(memory_type(dtype)), lanes}, count); }};
}

Element ElementMemory::load(const Dim& index) const {
  const Element words{memory_type(dtype_), builder_->load(low_, index),
                      is_wide(dtype_) ? builder_->load(high_, index) : Expr()};
  return convert(words, dtype_);
}

void ElementMemory::store(const Dim& index, const Element& element) const {
  builder_->store(low_, index, to_memory(element).value);
  if (is_wide(dtype_)) builder_->store(high_, index, element.high);
}

}  // namespace weft::kernel
