// Interval analysis: bounds on the elements of integer nodes.
#include "graph/ir/node.h"

namespace weft::ir {
namespace {

Interval comparison_range(Op op, const Interval& a, const Interval& b) {
  constexpr Interval kUnknown{0, 1};
  if (op == Op::Equal) return a.max < b.min || b.max < a.min ? Interval::point(0) : kUnknown;
  const bool strict = op == Op::Less;
  if (strict ? a.max < b.min : a.max <= b.min) return Interval::point(1);
  if (strict ? a.min >= b.max : a.min > b.max) return Interval::point(0);
  return kUnknown;
}

bool has_range(DType dtype) { return !is_float(dtype) && dtype != DType::U64; }

/// The bounds if nothing wraps.
Interval exact_range(const Node& node) {
  const auto of = [&](size_t i) { return node.input(i)->range(); };
  const Attributes& attributes = node.attributes();
  switch (node.op()) {
    case Op::Const: return Interval::point(attributes.scalar.as_int());
    case Op::Size: return attributes.offsets.at(0).bounds();
    case Op::Iota: return {0, std::max<int64_t>(node.dim(node.axis()).bounds().max, 1) - 1};
    case Op::ArgSort: return {0, std::max<int64_t>(node.input()->dim(-1).bounds().max, 1) - 1};
    case Op::Add: return of(0) + of(1);
    case Op::Sub: return of(0) - of(1);
    case Op::Mul: return of(0) * of(1);
    case Op::Neg: return Interval::point(0) - of(0);
    case Op::Abs: return of(0).hull(Interval::point(0) - of(0));
    case Op::Min: return {std::min(of(0).min, of(1).min), std::min(of(0).max, of(1).max)};
    case Op::Max: return {std::max(of(0).min, of(1).min), std::max(of(0).max, of(1).max)};
    case Op::Div:
    case Op::Rem: return of(1).min >= 0 ? of(0).hull(Interval::point(0)) : Interval{};
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual:
      return has_range(node.input()->dtype()) ? comparison_range(node.op(), of(0), of(1))
                                              : Interval{};
    case Op::Select: return of(1).hull(of(2));
    case Op::Pad: return of(0).hull(Interval::point(attributes.scalar.as_int()));
    case Op::Concat: {
      Interval range = of(0);
      for (const Value& input : node.inputs()) range = range.hull(input->range());
      return range;
    }
    // Never a single value, or users would be constant-folded and the indices never checked.
    case Op::Gather: return of(0).min == of(0).max ? of(0) + Interval{0, 1} : of(0);
    case Op::Cast:
    case Op::Detach:
    case Op::Materialise: return of(0);
    default: return is_view(node.op()) ? of(0) : Interval{};
  }
}

}  // namespace

Interval infer_range(const Node& node) {
  const Interval whole = range_of(node.dtype());
  if (!has_range(node.dtype())) return whole;
  const Interval exact = exact_range(node);
  return whole.contains(exact) ? exact : whole;
}

}  // namespace weft::ir
