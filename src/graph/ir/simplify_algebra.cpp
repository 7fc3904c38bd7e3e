#include <cmath>

#include "graph/ir/evaluate.h"
#include "graph/ir/primitives.h"
#include "graph/ir/simplify.h"

namespace weft::ir {
namespace {

struct Variables {
  Pattern x = Pattern::any(0);
  Pattern y = Pattern::any(1);
  Pattern p = Pattern::any(2);
  Pattern c = Pattern(Op::Const).as(3);
};

Pattern pow(const Pattern& base, const Pattern& exponent) {
  return Pattern(Op::Pow, {base, exponent});
}

bool on_floats(const Match& match) { return is_float(match.root()->dtype()); }
bool on_exact_types(const Match& match) { return !on_floats(match); }
bool on_bools(const Match& match) { return match.root()->dtype() == DType::Bool; }

Condition has_normal_inverse(const Pattern& constant) {
  return [constant](const Match& match) {
    const double inverse = 1 / match[constant]->attributes().scalar.as_double();
    return match.root()->dtype() == DType::F32 && std::isnormal(static_cast<float>(inverse));
  };
}

Value fold_constants(const Match& match) {
  const Value& node = match.root();
  std::vector<Scalar> operands;
  for (const Value& input : node->inputs()) {
    const std::optional<Scalar> value = input->constant();
    if (!value) return nullptr;
    operands.push_back(*value);
  }
  return full(node->shape(), evaluate(node->op(), node->dtype(), operands));
}

Value fold_single_valued(const Match& match) {
  const Interval& range = match.root()->range();
  return range.min == range.max ? full_like(match.root(), range.min) : nullptr;
}

bool keeps_values(const Value& x, DType dtype) {
  if (is_float(x->dtype())) return is_float(dtype) && size_of(dtype) > size_of(x->dtype());
  return x->dtype() != DType::U64 && !is_float(dtype) && range_of(dtype).contains(x->range()) &&
         (dtype != DType::U64 || x->range().min >= 0);
}

Value skip_lossless_cast(const Match& match) {
  const Value& inner = match.root()->input();
  return keeps_values(inner->input(), inner->dtype()) ? cast(inner->input(), match.root()->dtype())
                                                      : nullptr;
}

Value multiply_by_exact_inverse(const Match& match) {
  const Value& divisor = match.root()->input(1);
  const double value = divisor->attributes().scalar.as_double();
  int exponent = 0;
  constexpr int kSafeExponent = 14;  // The inverse is a normal number in every float type.
  const bool is_power_of_two = std::abs(std::frexp(value, &exponent)) == 0.5;
  if (!on_floats(match) || !is_power_of_two || std::abs(exponent) > kSafeExponent) return nullptr;
  return elementwise(Op::Mul, {match.root()->input(0), full_like(divisor, 1 / value)});
}

}  // namespace

const std::vector<Rule>& exact_rules() {
  static const std::vector<Rule> kRules = [] {
    const auto [x, y, p, c] = Variables();
    // NOLINTBEGIN(misc-redundant-expression): a pattern repeats a variable on purpose.
    return std::vector{
        rule("fold_constants", is_elementwise, fold_constants),
        rule("fold_single_valued", is_elementwise, fold_single_valued),
        rule("detach", Pattern(Op::Detach, {x}), x),
        rule("cast_of_cast", Pattern(Op::Cast, {Pattern(Op::Cast)}), skip_lossless_cast),
        rule("add_integer_zero", x + 0, x, on_exact_types),
        rule("sub_integer_self", x - x, Pattern(0), on_exact_types),
        rule("mul_one", x * 1, x),
        rule("div_one", x / 1, x),
        rule("div_power_of_two", x / c, multiply_by_exact_inverse),
        rule("neg_neg", -(-x), x),
        rule("add_neg", x + -y, x - y),
        rule("pow_one", pow(x, 1), x),
        rule("pow_two", pow(x, 2), x * x),
        rule("not_not", ~~x, x),
        rule("and_true", x & 1, x, on_bools),
        rule("and_zero", x & 0, Pattern(0)),
        rule("and_self", x & x, x),
        rule("or_true", x | 1, 1, on_bools),
        rule("or_zero", x | 0, x),
        rule("select_true", select(1, x, y), x),
        rule("select_false", select(0, x, y), y),
        rule("select_same", select(p, x, x), x),
        rule("select_not", select(~p, x, y), select(p, y, x)),
    };
    // NOLINTEND(misc-redundant-expression)
  }();
  return kRules;
}

const std::vector<Rule>& rounding_rules() {
  static const std::vector<Rule> kRules = [] {
    const auto [x, y, p, c] = Variables();
    const auto erf = [](const Pattern& argument) { return Pattern(Op::Erf, {argument}); };
    return std::vector{
        rule("add_zero", x + 0, x),
        rule("sub_zero", x - 0, x),
        rule("pow_three", pow(x, 3), x * x * x),
        rule("pow_minus_one", pow(x, -1), 1 / x, on_floats),
        // An exact division is expensive, and GELU does not need one.
        rule("erf_of_quotient", erf(x / c), erf(x * (1 / c)), has_normal_inverse(c)),
    };
  }();
  return kRules;
}

}  // namespace weft::ir
