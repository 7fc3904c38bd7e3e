#include "graph/ops/recognise.h"

#include <cmath>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"

namespace weft::ops {
namespace {

using ir::Match;
using ir::Pattern;

/// The most ops between the two matmuls. It bounds the search.
constexpr int kLongestChain = 12;

/// Whether `x` is its input in another float type, or with the batch axes regrouped.
bool is_cast_or_rebatch(const Value& x) {
  if (x->op() == Op::Cast) return is_float(x->dtype()) && is_float(x->input()->dtype());
  return x->op() == Op::Reshape && x->rank() >= 2 && x->input()->rank() >= 2 &&
         x->dim(-1) == x->input()->dim(-1) && x->dim(-2) == x->input()->dim(-2);
}

struct Scaled {
  Value value;
  double factor;
};

std::optional<Scaled> as_scaled(const Value& x) {
  if (x->op() != Op::Mul && x->op() != Op::Div) return std::nullopt;
  const size_t side = x->op() == Op::Mul && x->input(0)->constant() ? 0 : 1;
  const std::optional<Scalar> number = x->input(side)->constant();
  if (!number) return std::nullopt;
  const double factor = x->op() == Op::Mul ? number->as_double() : 1 / number->as_double();
  if (!std::isnormal(factor)) return std::nullopt;
  return Scaled{x->input(1 - side), factor};
}

void update_masks(Attention& parts, const std::function<Value(const Value&)>& update) {
  if (parts.bias) parts.bias = update(parts.bias);
  if (parts.fill) parts.fill = update(parts.fill);
}

/// Gives the masks another float type, and other batch axes.
void convert_masks(Attention& parts, DType dtype, const Dims& shape) {
  update_masks(parts, [&](const Value& mask) { return ir::reshape(ir::cast(mask, dtype), shape); });
  if (parts.keep) parts.keep = ir::reshape(parts.keep, shape);
}

Attention from_product(const Value& product) {
  const Scaled queries = as_scaled(product->input(0)).value_or(Scaled{product->input(0), 1});
  const Scaled keys = as_scaled(product->input(1)).value_or(Scaled{product->input(1), 1});
  return {.queries = queries.value,
          .keys = swap_axes(keys.value, -1, -2),
          .scale = queries.factor * keys.factor};
}

void add_bias(Attention& parts, const Value& bias) {
  update_masks(parts, [&](const Value& mask) { return add(mask, bias); });
  if (!parts.bias) parts.bias = bias;
}

void add_condition(Attention& parts, const Value& keep, const Value& fill) {
  parts.fill = parts.keep ? where(keep, parts.fill, fill) : fill;
  parts.keep = parts.keep ? ops::apply(Op::And, {parts.keep, keep}) : keep;
}

/// Parses `x` as a matmul that is scaled and capped, then scaled, biased and masked in any order.
std::optional<Attention> parse_scores(const Match& match, const Value& x, int steps_left) {
  if (steps_left == 0 || match.is_shared(x)) return std::nullopt;
  if (x->op() == Op::MatMul) return from_product(x);
  const auto parse = [&](const Value& inner) { return parse_scores(match, inner, steps_left - 1); };
  std::optional<Attention> parts;
  if (is_cast_or_rebatch(x)) {
    parts = parse(x->input());
    if (parts) convert_masks(*parts, x->dtype(), x->shape());
  } else if (const std::optional<Scaled> scaled = as_scaled(x)) {
    parts = parse(scaled->value);
    if (!parts) return parts;
    parts->scale *= scaled->factor;
    parts->softcap *= std::abs(scaled->factor);
    update_masks(*parts, [&](const Value& mask) { return mul(mask, scaled->factor); });
  } else if (x->op() == Op::Tanh) {
    parts = parse(x->input());
    if (!parts || parts->bias || parts->keep || parts->softcap > 0) return std::nullopt;
    parts->softcap = 1;
  } else if (x->op() == Op::Add) {
    for (size_t side = 0; side < 2 && !parts; ++side) {
      parts = parse(x->input(side));
      if (parts) add_bias(*parts, x->input(1 - side));
    }
  } else if (x->op() == Op::Sub) {
    parts = parse(x->input(0));
    if (parts) add_bias(*parts, unary(Op::Neg, x->input(1)));
  } else if (x->op() == Op::Select) {
    for (size_t side = 1; side <= 2 && !parts; ++side) {
      parts = parse(x->input(side));
      if (!parts) continue;
      const Value keep = side == 1 ? x->input(0) : unary(Op::Not, x->input(0));
      add_condition(*parts, keep, x->input(3 - side));
    }
  }
  return parts;
}

/// `where(isnan(p), 0, p)`
bool is_nan_guard(const Value& x) {
  return x->op() == Op::Select && x->input(0)->op() == Op::IsNan &&
         x->input(0)->input() == x->input(2) && x->input(1) == ir::full_like(x, 0);
}

Value recognise_attention(const Match& match) {
  const Value& root = match.root();
  Value weights = root->input(0);
  bool guarded = false;
  if (match.is_shared(weights)) return nullptr;
  while (is_cast_or_rebatch(weights) || is_nan_guard(weights)) {
    guarded = guarded || weights->op() == Op::Select;
    weights = weights->inputs().back();
  }
  if (weights->op() != Op::Softmax ||
      weights->attributes().axes != std::vector{weights->rank() - 1}) {
    return nullptr;
  }
  std::optional<Attention> parts = parse_scores(match, weights->input(), kLongestChain);
  if (!parts) return nullptr;

  // The scores may be wider than the values; computing in float32 then keeps their masks intact.
  const bool same_types =
      parts->queries->dtype() == root->dtype() && weights->dtype() == root->dtype();
  const auto is_double = [](const Value& x) { return x->dtype() == DType::F64; };
  if (!same_types && std::ranges::any_of(Values{parts->queries, weights, root}, is_double)) {
    return nullptr;
  }
  const DType dtype = same_types ? root->dtype() : DType::F32;
  const auto rebatch = [&](const Value& x) {
    Dims shape = root->shape();
    std::copy(x->shape().end() - 2, x->shape().end(), shape.end() - 2);
    return ir::cast(ir::reshape(x, shape), dtype);
  };
  convert_masks(*parts, dtype, root->input(0)->shape());
  parts->queries = rebatch(parts->queries);
  parts->keys = rebatch(parts->keys);
  parts->values = rebatch(root->input(1));
  parts->zero_undefined_rows = guarded;
  return ir::cast(attention(*parts), root->dtype());
}

ir::Rule softmax_rule() {
  const Pattern x = Pattern::any(0);
  const Pattern peak = Pattern(Op::Reduce, {x}).as(1);
  const Pattern powers = Pattern(Op::Exp, {x - Pattern(Op::Expand, {peak})}).as(2);
  const Pattern total = Pattern(Op::Reduce, {powers}).as(3);
  return ir::rule("softmax", powers / Pattern(Op::Expand, {total}), [=](const Match& match) {
    const ir::Attributes& maximum = match[peak]->attributes();
    const ir::Attributes& sum = match[total]->attributes();
    const bool fits =
        maximum.combiner == Op::Max && sum.combiner == Op::Add && maximum.axes == sum.axes;
    return fits ? softmax(match[x], sum.axes) : nullptr;
  });
}

}  // namespace

const std::vector<ir::Rule>& softmax_rules() {
  static const std::vector kRules{softmax_rule()};
  return kRules;
}

const std::vector<ir::Rule>& attention_rules() {
  static const std::vector kRules{ir::rule("attention", Pattern(Op::MatMul), recognise_attention)};
  return kRules;
}

}  // namespace weft::ops
