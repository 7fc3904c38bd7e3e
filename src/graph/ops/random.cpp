#include "graph/ops/random.h"

#include <cmath>
#include <numbers>

#include "base/error.h"

namespace weft::ops {
namespace {

constexpr int kRandomWordBits = 32;

Value exclusive_or(const Operand& a, const Operand& b) { return ops::apply(Op::Xor, {a, b}); }

Value top_bits(const Value& word, int count) {
  return ops::apply(Op::ShiftRight, {word, kRandomWordBits - count});
}

Value rotate_left(const Value& word, int count) {
  return ops::apply(Op::Or, {ops::apply(Op::ShiftLeft, {word, count}), top_bits(word, count)});
}

/// Two words for each element, from its row-major position.
WordPair random_words(const Value& key, const Dims& shape, uint32_t stream) {
  if (key->dtype() != DType::U32 || key->shape() != Dims{2}) {
    fail(ErrorKind::InvalidArgument, "random: a key must be uint32[2], but got {}",
         ir::type_of(key));
  }
  const auto word = [&](int i) { return ir::reshape(narrow(key, 0, i, 1), {}); };
  const Value positions = ir::reshape(ir::iota({product(shape)}, 0, DType::U32), shape);
  return threefry({word(0), word(1)}, {ir::full({}, Scalar(stream)), positions});
}

void check_random_type(DType dtype) {
  if (!is_float(dtype)) {
    fail(ErrorKind::InvalidArgument, "random: {} is not a float type", name_of(dtype));
  }
}

/// How many bits of a fraction the type holds exactly on every device.
int fraction_bits_of(DType dtype) {
  if (dtype == DType::BF16) return 8;
  return dtype == DType::F16 ? 11 : 24;
}

/// The top bits of `word` as a float32 below one.
Value unit_fraction(const Value& word, int bits) {
  return mul(ir::cast(top_bits(word, bits), DType::F32), std::ldexp(1.0, -bits));
}

}  // namespace

WordPair threefry(const WordPair& key, const WordPair& counter) {
  constexpr uint32_t kParity = 0x1bd11bda;
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int kRounds = 20;
  const std::array keys{key[0], key[1], exclusive_or(exclusive_or(key[0], key[1]), kParity)};
  Value a = add(counter[0], keys[0]);
  Value b = add(counter[1], keys[1]);
  for (int round = 0; round < kRounds; ++round) {
    a = add(a, b);
    b = exclusive_or(rotate_left(b, kRotations[round % kRotations.size()]), a);
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    a = add(a, keys[injection % 3]);
    b = add(add(b, keys[(injection + 1) % 3]), injection);
  }
  return {a, b};
}

Value random_bits(const Value& key, const Dims& shape, uint32_t stream) {
  const auto [a, b] = random_words(key, shape, stream);
  return exclusive_or(a, b);
}

Value random_uniform(const Value& key, const Dims& shape, DType dtype, uint32_t stream) {
  check_random_type(dtype);
  // With more bits than the type holds, rounding could reach one.
  return ir::cast(unit_fraction(random_bits(key, shape, stream), fraction_bits_of(dtype)), dtype);
}

Value random_normal(const Value& key, const Dims& shape, DType dtype, uint32_t stream) {
  check_random_type(dtype);
  // The Box-Muller transform. The radius takes a whole word, so that the tails reach 6.7.
  const auto [a, b] = random_words(key, shape, stream);
  const Value above_zero = mul(add(ir::cast(a, DType::F32), 1), std::ldexp(1.0, -kRandomWordBits));
  const Value radius = sqrt(mul(unary(Op::Log, above_zero), -2));
  const Value angle = mul(unit_fraction(b, fraction_bits_of(DType::F32)), 2 * std::numbers::pi);
  return ir::cast(mul(radius, unary(Op::Cos, angle)), dtype);
}

}  // namespace weft::ops
