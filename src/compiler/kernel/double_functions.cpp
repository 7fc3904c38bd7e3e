// The elementary functions of Doubles.
#include <limits>
#include <numbers>

#include "compiler/kernel/double.h"
#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

using Limits = std::numeric_limits<double>;

/// ln 2 in two parts. The first has 32 bits, so that its multiples are exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }
double alternating(int n) { return n % 2 == 0 ? 1 : -1; }

/// The sum of `coefficient(n) * x^n` over n below `terms`, by Horner's rule. It is a loop, since an
/// emulated product and sum are hundreds of instructions.
Double horner(const Double& x, int terms, const std::function<Double(int n)>& coefficient) {
  Builder& builder = x.low.builder();
  const PairVariable sum(coefficient(terms - 1), x.lanes());
  builder.loop(terms - 1, [&](const Dim& step) {
    Double next = coefficient(0);
    for (int n = 1; n < terms - 1; ++n) {
      next = select(builder.value_of(step) == terms - 2 - n, coefficient(n), next);
    }
    sum.assign(sum.load() * x + next);
  });
  return sum.load();
}

Double from_signed_word(const Expr& x) {
  return double_from_integer({bitcast(x, Base::U32), bitcast(x >> 31, Base::U32)}, true);
}

/// e^x as `(1 + excess) * 2^power`.
struct Exponential {
  Double excess;
  Expr power;
};

/// The argument must not be NaN.
Exponential split_exponential(const Double& unbounded) {
  const Double limit = unbounded.like(750);  // Beyond it, e^x is zero or infinite.
  const Double x = select(abs(unbounded) < limit, unbounded, copy_sign(limit, unbounded));
  const Expr power = convert(
      unary(Operation::Round, double_to_float(x, DType::F32) * std::numbers::log2e), Base::I32);
  const Double count = from_signed_word(power);
  const Double r = x - count * x.like(kLn2High) - count * x.like(kLn2Low);
  return {r * horner(r, 13, [&](int n) { return x.like(1 / factorial(n + 1)); }), power};
}

/// The fractional part of `|x| / 2 pi` in four words, for |x| >= 1, by Payne-Hanek range reduction:
/// of the bits of 1 / 2 pi, those that multiply to whole turns are left out.
std::vector<Expr> fraction_of_turn(const Double& x) {
  // The bits of 1 / 2 pi, from that of 2^51 down.
  constexpr auto kInverseTwoPi = std::to_array<uint32_t>(
      {0x00000000, 0x0000028b, 0xe60db939, 0x1054a7f0, 0x9d5f47d4, 0xd377036d, 0x8a5664f1,
       0x0e4107f9, 0x458eaf7a, 0xef1586dc, 0x91b8e909, 0x374b8019, 0x24bba827, 0x464873f8,
       0x77ac72c4, 0xa69cfba2, 0x08d7d4ba, 0xed1213a6, 0x71c09ad1, 0x7df904e6, 0x4758e60d,
       0x4ce7d272, 0x117e2ef7, 0xe4a0ec7f, 0xe25fff78, 0x16603fbc, 0xbc462d68, 0x29b47db4,
       0xd9fb3c9f, 0x2c26dd3d, 0x18fd9a79, 0x7fa8b5d4, 0x9eeb1faf, 0x97c5ecf4, 0x1ce7de29,
       0x4a4ba9af, 0xed7ec47e, 0x35742158});
  constexpr int kKeptWords = 6;
  const Unpacked parts = unpack(x);
  const Expr skipped = bitcast(parts.exponent + 52, Base::U32);
  std::vector<Expr> words;
  words.reserve(kInverseTwoPi.size());
  for (const uint32_t bits : kInverseTwoPi) {
    words.push_back(x.low.builder().literal({Base::U32}, bits));
  }
  // A barrel shifter: shaders cannot index a constant table cheaply.
  for (size_t step = 16; step > 0; step /= 2) {
    for (size_t i = 0; i + step < words.size(); ++i) {
      words[i] = select((skipped & (32 * step)) != 0, words[i + step], words[i]);
    }
    words.resize(words.size() - step);
  }
  std::array<Expr, kKeptWords> kept;
  for (int i = 0; i < kKeptWords; ++i) {
    kept.at(kKeptWords - 1 - i) = shift_left({words[i + 1], words[i]}, skipped & 31).high;
  }
  const std::vector<Expr> product = multiply_words(kept, parts.significand, kKeptWords);
  return {product.begin() + 2, product.end()};
}

/// sin(|x| + quarter_turns * pi / 2).
Double shifted_sine(const Double& x, int quarter_turns) {
  std::vector<Expr> turn = fraction_of_turn(x);
  const Expr nearest = (turn[3] + (1U << 29)) >> 30;
  turn[3] = turn[3] - (nearest << 30);
  const Expr sign = turn[3] & kSignBit;
  const Expr flip = bitcast(bitcast(sign, Base::I32) >> 31, Base::U32);
  const auto part = [&](size_t word, int exponent) {
    return pack({sign,
                 x.low.builder().number({Base::I32}, exponent),
                 {turn[word] ^ flip, turn[word + 1] ^ flip}});
  };
  const Expr is_small = abs(x) < x.like(1);
  const Double r =
      select(is_small, abs(x), (part(2, -64) + part(0, -128)) * x.like(2 * std::numbers::pi));
  const Expr quadrant = select(is_small, 0, nearest) + quarter_turns;
  const Expr is_sine = (quadrant & 1) == 0;
  const Double value = select(is_sine, r, x.like(1)) * horner(r * r, 10, [&](int n) {
                         return select(is_sine, x.like(alternating(n) / factorial(2 * n + 1)),
                                       x.like(alternating(n) / factorial(2 * n)));
                       });
  return select(x.is_finite(), select((quadrant & 2) == 0, value, -value),
                x.like(Limits::quiet_NaN()));
}

/// `x` to the power of a whole number of `bits` bits, by squaring. It is exact where the result is
/// representable.
Double whole_power(const Double& x, const Expr& count, int bits) {
  Builder& builder = x.low.builder();
  const int lanes = std::max(x.lanes(), count.type().lanes);
  const PairVariable product(x.like(1), lanes);
  const PairVariable square(x, lanes);
  builder.loop(bits, [&](const Dim& step) {
    const Double factor = square.load();
    const Expr has_bit = ((count >> builder.value_of(step)) & 1) != 0;
    product.assign(product.load() * select(has_bit, factor, x.like(1)));
    square.assign(factor * factor);
  });
  return product.load();
}

}  // namespace

Double exp(const Double& x) {
  const auto [excess, power] = split_exponential(x);
  return select(x.is_nan(), x, ldexp(excess + x.like(1), power));
}

Double log(const Double& x) {
  // x = m * 2^power, with m between the square roots of 1/2 and 2.
  constexpr uint32_t kRootOfTwo = 0xb504f333;  // Its leading word.
  const Unpacked parts = normalise(unpack(x), 63);
  const Expr power = parts.exponent + 63 + convert(parts.significand.high > kRootOfTwo, Base::I32);
  const Double m = ldexp(x, -power);
  const Double s = (m - x.like(1)) / (m + x.like(1));
  const Double series = s * horner(s * s, 11, [&](int n) { return x.like(2.0 / (2 * n + 1)); });
  const Double value =
      select(x.is_finite(), from_signed_word(power) * x.like(std::numbers::ln2) + series, x);
  return select(x.is_zero(), x.like(-Limits::infinity()),
                select(x.is_negative(), x.like(Limits::quiet_NaN()), value));
}

Double sin(const Double& x) {
  const Double value = shifted_sine(x, 0);
  return select(x.is_negative(), -value, value);
}

Double cos(const Double& x) { return shifted_sine(x, 1); }

Double tanh(const Double& x) {
  const Double limit = x.like(20);  // Beyond it, the result rounds to one.
  const Double size = select(abs(x) < limit, abs(x), limit);
  const auto [excess, power] = split_exponential(size + size);
  // e^2x - 1, with no cancellation near zero.
  const Double growth = ldexp(excess, power) + (ldexp(x.like(1), power) - x.like(1));
  return select(x.is_nan(), x, copy_sign(growth / (growth + x.like(2)), x));
}

Double erf(const Double& x) {
  // A least-squares fit of log(1 - erf(2 + t)) for t from -1 to 4, weighted by 1 - erf.
  constexpr std::array kLogTail{
      -5.364941264616635,      -4.418160805994388,      -0.9237508418239684,
      -0.016465118138380787,   0.003570756346489029,    -0.0007323993698017394,
      0.00013530934683930856,  -2.070649346662088e-05,  1.95212822250875e-06,
      2.0375273760557086e-07,  -1.7307591774835993e-07, 5.7683730806991386e-08,
      -1.4069994099143588e-08, 2.615417150531724e-09,   -2.222261877200081e-10,
      -7.635093548870387e-11,  3.024280929552261e-11,   -3.19665717930451e-12};
  const Double one = x.like(1);
  const Double size = abs(x);
  // Below one, Taylor's series takes the same loop.
  const Expr is_near = size < one;
  const Double sum = horner(select(is_near, x * x, size - x.like(2)), kLogTail.size(), [&](int n) {
    const double taylor =
        2 * std::numbers::inv_sqrtpi * alternating(n) / (factorial(n) * (2 * n + 1));
    return select(is_near, x.like(taylor), x.like(kLogTail.at(n)));
  });
  const Double value = select(is_near, size * sum, select(size < x.like(6), one - exp(sum), one));
  return select(x.is_nan(), x, copy_sign(value, x));
}

Double pow(const Double& x, const Double& y) {
  constexpr int kCountBits = 11;
  const Double one = x.like(1);
  const Double size = abs(x);
  const Expr is_whole = round_to_whole(y, ir::Op::Floor) == y;
  const Expr count = double_to_integer(abs(y), 64, false).low;
  const Double product = whole_power(size, count, kCountBits);
  // The reciprocal of a product that left the normal range may well be within it.
  const Expr by_product =
      is_whole & (abs(y) < x.like(1 << kCountBits)) &
      (~y.is_negative() | (product.is_finite() & (x.like(Limits::min()) < product)));
  const Double general = select(y == x.like(0.5), sqrt(size), exp(y * log(size)));
  const Double result =
      select(size == one, one,
             select(by_product, select(y.is_negative(), one / product, product), general));
  const Expr is_odd = is_whole & (abs(y) < x.like(0x1p53)) & ((count & 1) != 0);
  const Expr is_undefined = x.is_nan() | y.is_nan() | ((x < x.like(0)) & x.is_finite() & ~is_whole);
  return select(y.is_zero() | (x == one), one,
                select(is_undefined, x.like(Limits::quiet_NaN()),
                       select(is_odd, copy_sign(result, x), result)));
}

}  // namespace weft::kernel
