// Whenever a rule fires, the reference evaluator compares what it replaced with what it made. The
// rules meet every small expression, some random graphs, and examples of what those are too small
// for; each must fire at least once.
#include <cmath>
#include <map>

#include "compiler/random/generator.h"
#include "compiler/select/select.h"
#include "graph/ir/print.h"
#include "graph/ir/rewrite.h"
#include "graph/ir/simplify.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/linear.h"
#include "graph/ops/recognise.h"
#include "graph/ops/recurrent.h"
#include "support/environment.h"

namespace weft::testing {
namespace {

using ir::Op;
using ir::Value;

enum class Claim : uint8_t { Exact, Rounds };

::testing::AssertionResult keeps_value(Claim claim, const Array& after, const Array& before,
                                       double tolerance) {
  if (claim == Claim::Rounds) return arrays_close(after, before, tolerance);
  const auto is_minus_zero = [](double x) { return x == 0 && std::signbit(x); };
  if (!std::ranges::equal(after.to_vector<double>(), before.to_vector<double>(), {}, is_minus_zero,
                          is_minus_zero)) {
    return ::testing::AssertionFailure() << "a zero changed its sign";
  }
  return arrays_close(after, before);
}

std::vector<DType> every_type() {
  std::vector<DType> types;
  for (int i = 0; i <= static_cast<int>(DType::F64); ++i) types.push_back(static_cast<DType>(i));
  return types;
}

/// Each elementwise op on each choice of these operands that it takes.
ir::Values every_op_on(const ir::Values& firsts, const ir::Values& seconds) {
  ir::Values made;
  for (int i = 0; i < ir::kOpCount; ++i) {
    const ir::OpInfo& op = ir::info(static_cast<Op>(i));
    if (!ir::is_elementwise(op.op) || op.op == Op::Cast || op.op == Op::Bitcast) continue;
    try {
      for (const Value& a : firsts) {
        if (op.arity == 1) made.push_back(ops::unary(op.op, a));
        for (size_t k = 0; op.arity == 2 && k < seconds.size(); ++k) {
          made.push_back(ops::apply(op.op, {a, seconds[k]}));
          made.push_back(ops::apply(op.op, {seconds[k], a}));
        }
      }
    } catch (const Error&) {
      continue;  // The op is not defined for this type.
    }
  }
  return made;
}

ir::Values small_expressions(Arguments& arguments, DType dtype) {
  const Dims shape{128};
  const Value x = arguments.input(shape, dtype, {Spread::Extreme});
  const Value y = arguments.input(shape, dtype, {Spread::Extreme});
  const Value p = arguments.input(shape, DType::Bool);
  ir::Values atoms{x, y};
  for (const double number : {0.0, -0.0, 1.0, -1.0, 2.0, 3.0, -4.0, 0x1p-15, 0x1p127}) {
    atoms.push_back(ir::full_like(x, number));
  }
  ir::Values inner = every_op_on({x}, {});
  if (dtype != DType::Bool) {
    inner.insert(inner.end(),
                 {ops::div(x, 3), ops::div(x, 0), ir::iota(shape, 0, dtype), ir::cast(p, dtype)});
  }
  std::erase_if(inner, [&](const Value& each) { return each->dtype() != dtype; });

  ir::Values all = every_op_on({x}, atoms);
  const auto append = [&](const ir::Values& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  append(every_op_on(inner, {y, atoms[2], atoms[5]}));
  append(every_op_on({ir::full_like(x, -3)}, {ir::full_like(x, 7)}));
  for (const Value& condition :
       {p, ops::unary(Op::Not, p), ir::full_like(p, true), ir::full_like(p, false)}) {
    append({ops::where(condition, x, y), ops::where(condition, x, x)});
  }
  for (const DType middle : every_type()) {
    for (const DType last : every_type()) all.push_back(ir::cast(ir::cast(x, middle), last));
  }
  return all;
}

/// Shapes that exporters write, and sizes at which a lowering splits the work.
ir::Values larger_examples(Arguments& arguments) {
  using namespace ops;  // NOLINT(google-build-using-namespace)
  const auto input = [&](const Dims& shape, DType dtype = DType::F32) {
    return arguments.input(shape, dtype, {Spread::Coarse});
  };
  const auto per_channel = [&] { return arguments.weight({4, 1}); };
  const Value scores = matmul(input({3, 5}), input({5, 7}));
  const Value powers = exp(sub(scores, reduce(Op::Max, scores, {-1}, true)));
  const Value filtered = conv(input({2, 3, 6}), arguments.weight({4, 3, 3}), {});
  const Value cube = input({2, 3, 4});
  const Value long_row = input({66'001});
  return {
      div(powers, reduce(Op::Add, powers, {-1}, true)),
      matmul(softmax(div(matmul(input({3, 5}), input({5, 7})), 3), {-1}), input({7, 2})),
      add(mul(add(filtered, per_channel()), per_channel()), per_channel()),
      attention({.queries = input({2, 520}),
                 .keys = input({3, 520}),
                 .values = input({3, 2}),
                 .scale = 0.125}),
      narrow(narrow(cube, 2, 3, 3, -1), 2, 1, 2),
      conv(input({1, 3, 9}, DType::F16), input({4, 3, 3}, DType::F16), {}),
      matmul(input({9, 70}, DType::I8), input({70, 11}, DType::I8)),
      matmul(input({9, 1025}), input({1025, 11})),
      reduce(Op::Add, input({131'101}), {0}, false),
      reduce(Op::Add, input({8201, 2}), {0}, false),
      ir::scan(Op::Add, long_row, 0),
      ir::recurrence(long_row, long_row, 0),
      exp(normalise(ir::reshape(ir::permute(input({2100, 8}), {1, 0}), {2, 8400}), {1}, 0.25)),
      rnn(input({3, 1, 2, 1, 5}), input({1, 1, 5, 5}), input({1, 2, 1, 5}),
          {{unary(Op::Tanh, ir::input(0, DType::F32, {}))}}),
  };
}

class RuleChecker {
 public:
  RuleChecker(std::vector<ir::Rule> rules, Claim claim) : rules_(std::move(rules)), claim_(claim) {
    for (ir::Rule& rule : rules_) {
      checks_[rule.name] = 0;
      rule.replacement = [this, original = rule](const ir::Match& match) {
        Value result = original.replacement(match);
        if (result && result != match.root())
          fired_.push_back({original.name, match.root(), result});
        return result;
      };
    }
  }
  RuleChecker(const RuleChecker&) = delete;
  RuleChecker& operator=(const RuleChecker&) = delete;

  void check_small_expressions() {
    const ir::RuleSet set{rules_};
    for (const DType dtype : every_type()) {
      Arguments arguments;
      for (const Value& x : small_expressions(arguments, dtype)) set.apply(x, {});
      check_firings(arguments, INT_MAX);
    }
  }

  /// The rules work beside the simplifier's, as they do in a compilation.
  void check_graphs() {
    const ir::RuleSet set{rules_, ir::view_rules(), ir::exact_rules()};
    Arguments arguments;
    ir::rewrite({larger_examples(arguments)}, set);
    check_firings(arguments, INT_MAX);
    static const std::vector<RandomGraph> kGraphs = [] {
      const Seeds seeds(120);
      std::vector<RandomGraph> graphs;
      for (auto seed = seeds.first; seed < seeds.end; ++seed) graphs.push_back(random_graph(seed));
      return graphs;
    }();
    for (const RandomGraph& example : kGraphs) {
      ir::rewrite(example.graph, set);
      // A few rules fire in every graph, and would take all the time.
      check_firings(example.arguments, std::ssize(kGraphs) / 6);
    }
  }

  void expect_all_fired() const {
    for (const auto& [name, count] : checks_) EXPECT_GT(count, 0) << name << " never fired";
  }

 private:
  struct Firing {
    std::string_view rule;
    Value before;
    Value after;
  };

  void check_firings(const Arguments& arguments, int64_t most) {
    for (const auto& [rule, before, after] : std::exchange(fired_, {})) {
      if (checks_[rule]++ >= most) continue;
      const std::vector<Array> results = arguments.evaluate({after, before});
      // One step of a 16-bit float, where the two round to different sides.
      const double tolerance = size_of(before->dtype()) == 2 ? 0x1p-7 : 1e-5;
      EXPECT_TRUE(keeps_value(claim_, results[0], results[1], tolerance))
          << rule << " turned the first output into the second:\n"
          << to_string(ir::Graph{{before, after}});
    }
  }

  std::vector<ir::Rule> rules_;
  Claim claim_;
  std::map<std::string_view, int64_t> checks_;
  std::vector<Firing> fired_;
};

void check_rules(const std::vector<ir::Rule>& rules, Claim claim) {
  RuleChecker checker(rules, claim);
  checker.check_graphs();
  if (std::ranges::any_of(rules, [](const ir::Rule& rule) {
        return ir::is_elementwise(rule.pattern.op().value_or(Op::Add));
      })) {
    checker.check_small_expressions();
  }
  checker.expect_all_fired();
}

TEST(EveryRule, OfExactAlgebra) { check_rules(ir::exact_rules(), Claim::Exact); }
TEST(EveryRule, OfRoundingAlgebra) { check_rules(ir::rounding_rules(), Claim::Rounds); }
TEST(EveryRule, OfViews) { check_rules(ir::view_rules(), Claim::Exact); }
TEST(EveryRule, ThatFindsSoftmax) { check_rules(ops::softmax_rules(), Claim::Rounds); }
TEST(EveryRule, ThatFindsAttention) { check_rules(ops::attention_rules(), Claim::Rounds); }

TEST(EveryRule, ThatFoldsIntoConvolutions) {
  check_rules(ops::convolution_folding_rules(), Claim::Rounds);
}

TEST(EveryRule, ThatLowersForWorkgroups) {
  const Target target{.subgroup_size = 32, .matrix = MatrixShape{16, 16, 16}};
  check_rules(selection::rules(target, {}), Claim::Rounds);
}

TEST(EveryRule, ThatLowersForLoneThreads) {
  check_rules(selection::rules({.has_compute = false}, {}), Claim::Rounds);
}

}  // namespace
}  // namespace weft::testing
