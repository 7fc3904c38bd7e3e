#include "graph/ir/simplify.h"

#include <cmath>
#include <limits>
#include <set>

#include "graph/ir/print.h"
#include "graph/ir/rewrite.h"
#include "graph/ops/composites.h"
#include "support/arguments.h"
#include "support/arrays.h"

namespace weft::ir {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

struct Case {
  Value before;
  Value after;
};

class Simplify : public ::testing::Test {
 protected:
  /// Each case must simplify as it says and keep its value, and each rule must have a case.
  void check(const std::vector<Rule>& rules, const std::vector<Case>& cases, bool exact) const {
    std::set<std::string_view> unused;
    std::vector<Rule> watched = rules;
    for (Rule& rule : watched) {
      unused.insert(rule.name);
      rule.replacement = [&unused, original = rule](const Match& match) {
        Value result = original.replacement(match);
        if (result && result != match.root()) unused.erase(original.name);
        return result;
      };
    }
    for (const auto& [before, after] : cases) {
      SCOPED_TRACE(to_string({{before}}));
      EXPECT_EQ(to_string(rewrite({{before}}, {watched})), to_string({{after}}));
      const std::vector<Array> results = arguments_.evaluate({after, before});
      EXPECT_TRUE(testing::arrays_close(results[0], results[1], exact ? 0 : 1e-6));
      if (exact) expect_same_zeros(results[0], results[1]);
    }
    for (const std::string_view name : unused) ADD_FAILURE() << "no case uses " << name;
  }

  static void expect_same_zeros(const Array& a, const Array& b) {
    const auto is_minus_zero = [](double value) { return value == 0 && std::signbit(value); };
    EXPECT_TRUE(std::ranges::equal(a.to_vector<double>(), b.to_vector<double>(), {}, is_minus_zero,
                                   is_minus_zero));
  }

  static Value neg(const Value& x) { return ops::apply(Op::Neg, {x}); }
  static Value invert(const Value& x) { return ops::apply(Op::Not, {x}); }
  static Value pow(const Value& x, double power) { return ops::apply(Op::Pow, {x, power}); }
  static Case unchanged(const Value& x) { return {x, x}; }

  testing::Arguments arguments_;
  Value x_ = arguments_.given(
      Array({8}, std::vector{0.0F, -0.0F, 1.7F, -3.1F, 1e-40F, 3e38F,
                             std::numeric_limits<float>::infinity(), std::nanf("")}));
  Value y_ = arguments_.input({8});
};

TEST_F(Simplify, ExactRules) {
  const Value i = arguments_.input({8}, DType::I32);
  const Value p = arguments_.input({8}, DType::Bool);
  const Value steps = iota({8}, 0, DType::I64);
  check(exact_rules(),
        {
            {add(full_like(x_, 2), 3), full_like(x_, 5)},
            {less(steps, 8), full_like(p, true)},
            unchanged(less(steps, 7)),
            {cast(cast(i, DType::I64), DType::F32), cast(i, DType::F32)},
            {cast(cast(x_, DType::F64), DType::F32), x_},
            unchanged(cast(cast(x_, DType::F16), DType::F32)),
            unchanged(cast(cast(i, DType::U8), DType::I32)),
            unchanged(cast(cast(i, DType::U64), DType::F32)),
            {add(0, i), i},
            {mul(i, 0), full_like(i, 0)},
            {sub(i, i), full_like(i, 0)},
            unchanged(add(x_, 0)),
            unchanged(mul(x_, 0)),
            unchanged(sub(x_, x_)),
            {mul(1, x_), x_},
            {div(x_, 1), x_},
            {div(x_, -4), mul(x_, -0.25)},
            unchanged(div(x_, 3)),
            unchanged(div(i, 4)),
            {neg(neg(x_)), x_},
            {ops::apply(Op::Detach, {x_}), x_},
            {add(neg(x_), y_), sub(y_, x_)},
            {pow(x_, 1), x_},
            {pow(x_, 2), mul(x_, x_)},
            {invert(invert(i)), i},
            {ops::apply(Op::And, {p, true}), p},
            unchanged(ops::apply(Op::And, {i, 1})),
            {ops::apply(Op::And, {i, 0}), full_like(i, 0)},
            {ops::apply(Op::And, {i, i}), i},
            {ops::apply(Op::Or, {p, true}), full_like(p, true)},
            unchanged(ops::apply(Op::Or, {i, 1})),
            {ops::apply(Op::Or, {i, 0}), i},
            {where(full_like(p, true), x_, y_), x_},
            {where(full_like(p, false), x_, y_), y_},
            {where(p, x_, x_), x_},
            {where(invert(p), x_, y_), where(p, y_, x_)},
        },
        true);
}

TEST_F(Simplify, RoundingRules) {
  check(rounding_rules(),
        {
            {add(x_, 0), x_},
            {sub(x_, 0), x_},
            {pow(x_, 3), mul(mul(x_, x_), x_)},
            {pow(x_, -1), div(1, x_)},
            {ops::apply(Op::Erf, {div(x_, 5)}),
             ops::apply(Op::Erf, {mul(x_, div(1, full_like(x_, 5)))})},
        },
        false);
}

TEST_F(Simplify, ViewRules) {
  const Value cube = arguments_.input({2, 3, 4});
  const Value row = arguments_.input({1, 4});
  const Value rows = expand(row, {3, 4});
  const Value empty = narrow(y_, 0, 0, 0);
  check(view_rules(),
        {
            {concat({empty, y_}, 0), y_},
            {ops::reduce(Op::Mul, empty, {0}, true), full({1}, 1.0F)},
            {pad(empty, {1}, {1}, 7), full({2}, 7.0F)},
            {matmul(reshape(empty, {2, 0}), reshape(empty, {0, 3})), full({2, 3}, 0.0F)},
            {permute(full({2, 3}, 4), {1, 0}), full({3, 2}, 4)},
            unchanged(pad(full({2}, 4), {1}, {0}, 0)),
            {reshape(reshape(cube, {24}), {6, 4}), reshape(cube, {6, 4})},
            {expand(expand(unsqueeze(row, 0), {1, 3, 4}), {2, 3, 4}),
             expand(unsqueeze(row, 0), {2, 3, 4})},
            {permute(permute(cube, {1, 2, 0}), {0, 2, 1}), permute(cube, {1, 0, 2})},
            {narrow(narrow(y_, 0, 7, 4, -2), 0, 3, 2, -2), narrow(y_, 0, 1, 2, 4)},
            {permute(row, {1, 0}), reshape(row, {4, 1})},
            {permute(rows, {1, 0}), expand(reshape(row, {4, 1}), {4, 3})},
            {reshape(rows, {3, 1, 4}), expand(reshape(row, {1, 1, 4}), {3, 1, 4})},
            unchanged(reshape(rows, {4, 3})),
            {add(exp(rows), 1), expand(add(exp(row), 1), {3, 4})},
        },
        true);
}

}  // namespace
}  // namespace weft::ir
