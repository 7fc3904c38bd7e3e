#include <gmock/gmock.h>

#include <random>

#include "base/dims.h"
#include "base/math.h"
#include "support/errors.h"

namespace weft {

std::ostream& operator<<(std::ostream& out, const Dim& dim) { return out << dim.to_string(); }

namespace {

using ::testing::HasSubstr;

/// Two sizes, and three coordinates: one below each size, and one below a constant.
struct Symbols {
  Dim n = Dim::size("n", {1, 4});
  Dim m = Dim::size("m", {2, 5});
  Dim i = Dim::index(1, n);
  Dim j = Dim::index(2, m);
  Dim k = Dim::index(3, 4);
};

using Point = std::array<int64_t, 5>;  // In the order of Symbols.
using Column = std::vector<int64_t>;   // A value at each point.

std::vector<Point> all_points() {
  std::vector<Point> points;
  for (int64_t n = 1; n <= 4; ++n) {
    for (int64_t m = 2; m <= 5; ++m) {
      for (int64_t p = 0; p < n * m * 4; ++p) points.push_back({n, m, p / 4 / m, p / 4 % m, p % 4});
    }
  }
  return points;
}

const std::vector<Point> kPoints = all_points();

int64_t value_at(const Dim& dim, const Point& point) {
  const auto atom_value = [&](const Dim::Atom& atom) {
    using Kind = Dim::Atom::Kind;
    if (atom.kind == Kind::Size) return point[atom.name == "n" ? 0 : 1];
    if (atom.kind == Kind::Index) return point.at(1 + atom.depth);
    const int64_t a = value_at(atom.left, point);
    const int64_t b = value_at(atom.right, point);
    if (atom.kind == Kind::Div) return floor_div(a, b);
    if (atom.kind == Kind::Mod) return floor_mod(a, b);
    return atom.kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  };
  int64_t sum = dim.offset();
  for (const Dim::Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const Dim::AtomPtr& factor : term.factors) product *= atom_value(*factor);
    sum += product;
  }
  return sum;
}

Column column_of(const Dim& dim) {
  Column column;
  for (const Point& point : kPoints) column.push_back(value_at(dim, point));
  return column;
}

/// An expression as the simplifier has it, and its values by plain arithmetic.
struct Sample {
  Dim dim;
  Column values = column_of(dim);
};

class Sampler {
 public:
  explicit Sampler(uint64_t seed) : engine_(seed) {}

  Sample expression(int depth) {
    const auto& [n, m, i, j, k] = symbols_;
    if (depth == 0) {
      return {one_of({n, m, i, j, k, i * m + j, j * 4 + k, (i * m + j) * 4 + k, -3, 1, 2, 4, 6})};
    }
    const int op = below(9);
    const Sample a = expression(depth - 1);
    const Sample b = op < 4 ? divisor() : expression(below(depth));
    Sample result{apply(op, a.dim, b.dim)};
    for (size_t p = 0; p < kPoints.size(); ++p) {
      const int64_t x = a.values[p];
      const int64_t y = b.values[p];
      const std::array all{floor_div(x, y), floor_div(x, y), floor_mod(x, y),
                           floor_mod(x, y), x + y,           x - y,
                           x * y,           std::min(x, y),  std::max(x, y)};
      result.values[p] = all.at(op);
    }
    return result;
  }

  Sample divisor() {
    const auto& [n, m, i, j, k] = symbols_;
    return {
        one_of({2, 3, 4, 4, 8, 12, n, m, m, 4 * m, n * m, m - 1, 2 * n + 2, (m + 1) / 2, k + 1})};
  }

  int below(size_t count) { return static_cast<int>(engine_() % count); }

 private:
  static Dim apply(int op, const Dim& a, const Dim& b) {
    if (op < 4) return op < 2 ? a / b : a % b;
    if (op < 6) return op == 4 ? a + b : a - b;
    if (op == 6) return a * b;
    return op == 7 ? min(a, b) : max(a, b);
  }

  Dim one_of(const Dims& choices) { return choices[below(choices.size())]; }

  Symbols symbols_;
  std::mt19937_64 engine_;
};

bool at_most(const Column& a, const Column& b) {
  return std::ranges::equal(a, b, std::less_equal());
}

TEST(Dim, AgreesWithEnumeration) {
  const auto [n, m, i, j, k] = Symbols();
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    Sampler sampler(seed);
    const auto [dim, values] = sampler.expression(1 + sampler.below(4));
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + dim.to_string());
    ASSERT_TRUE(column_of(dim) == values);

    const auto [lowest, highest] = std::ranges::minmax(values);
    EXPECT_TRUE(dim.bounds().contains({lowest, highest}));
    EXPECT_FALSE(proves_at_most(lowest + 1, dim));
    EXPECT_FALSE(proves_at_most(dim, highest - 1));
    EXPECT_EQ(upper_bound(dim).depth(), 0);
    EXPECT_TRUE(at_most(values, column_of(upper_bound(dim))));
    const Sample other = sampler.expression(1);
    EXPECT_TRUE(!proves_at_most(dim, other.dim) || at_most(values, other.values)) << other.dim;

    const Dim radix = sampler.divisor().dim;
    const Dim digits = dim / radix / 3 * radix * 3 + dim / radix % 3 * radix + dim % radix;
    EXPECT_TRUE(column_of(recombine(digits)) == values) << radix;

    Column substituted;
    for (Point point : kPoints) {
      point[4] = (point[2] + point[3]) % 4;
      substituted.push_back(value_at(dim, point));
    }
    EXPECT_TRUE(column_of(dim.substitute(k, (i + j) % 4)) == substituted);
  }
}

TEST(Dim, BoundsAProductOfFactorsThatOnlyTheirIntervalsShowToBePositive) {
  const auto [n, m, i, j, k] = Symbols();
  const Dim factor = min(4 - k % (4 * m - 5), n);
  EXPECT_TRUE(at_most(column_of(-factor * factor), column_of(upper_bound(-factor * factor))));
}

TEST(Dim, Simplifies) {
  const auto [n, m, i, j, k] = Symbols();
  const Dim x = Dim::index(4, 96);
  const Dim s = Dim::size("s", {1, 512});
  const Dim t = Dim::index(5, s * 12);
  const std::vector<std::pair<Dim, Dim>> cases{
      {(n + 1) * (n - 1), n * n - 1},
      {(x * 4 + k) / 4, x},
      {(x * 4 + k) % 4, k},
      {(x * 4 + k) / 8, x / 2},
      {(x * 4 + k) % 8, x % 2 * 4 + k},
      {x / 4 / 3, x / 12},
      {x % 12 % 4, x % 4},
      {x % 12 / 4, x / 4 % 3},
      {x / 96, 0},
      {(x + 96) % 96, x},
      {(i * m + j) / m, i},
      {(i * m + j) % m, j},
      {((i * m + j) * 4 + k) / (4 * m), i},
      {t / s % 12, t / s},
      {ceil_div(4 * s, 4), s},
      {min(j, m), j},
      {max(s / 2, s), s},
      {recombine(x / 8 * 8 + x % 8), x},
      {recombine(t / s * s + t % s), t},
      {recombine(x / 4 % 3 * 4 + x % 4), x % 12},
      {upper_bound(i * m + j), n * m - 1},
      {Dim::index(1, 1), 0},
  };
  for (const auto& [actual, expected] : cases) EXPECT_EQ(actual, expected);
}

TEST(Dim, ReportsOverflow) {
  const auto overflow = [] { return Dim(int64_t{1} << 40) * Dim(int64_t{1} << 40); };
  EXPECT_THAT(testing::error_of(overflow), HasSubstr("overflows 64 bits"));
}

TEST(Dims, ReshapingKeepsThePosition) {
  const auto [n, m, i, j, k] = Symbols();
  const Dims from{n, m, 4};
  const Dims at{i, j, k};
  const std::vector<Dims> shapes{{n * m * 4},         {n, m * 4},       {n * m, 2, 2},
                                 {m, n, 4},           {4, m, n},        {2, n * m, 2},
                                 {1, n, 1, 2 * m, 2}, {m * 2, n * 2, 1}};
  for (const Dims& to : shapes) {
    SCOPED_TRACE(to_string(to));
    const Dims moved = reshape_coordinates(at, from, to);
    for (size_t axis = 0; axis < to.size(); ++axis) {
      EXPECT_TRUE(at_most(column_of(0), column_of(moved[axis])));
      EXPECT_TRUE(at_most(column_of(moved[axis] + 1), column_of(to[axis])));
    }
    EXPECT_TRUE(column_of(flatten(moved, to)) == column_of(flatten(at, from)));
    // A reshaped buffer is read with no division left.
    EXPECT_EQ(flatten(moved, to), flatten(at, from));
  }
}

TEST(Dims, DecidesOnlyWhatHoldsForAllSizes) {
  const Symbols s;
  EXPECT_TRUE(decide_equal(s.n + s.n, 2 * s.n));
  EXPECT_FALSE(decide_equal(s.m, 1));
  EXPECT_TRUE(decide_less(s.n, s.n + s.m));
  EXPECT_THROW(decide_equal(s.n, s.m), UndecidedSize);
  EXPECT_THROW(decide_less(s.n, 3), UndecidedSize);
  EXPECT_THAT(testing::error_of([&] { decide_value(s.n + 1); }), HasSubstr("value of n+1"));
}

}  // namespace
}  // namespace weft
