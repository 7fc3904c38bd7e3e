// Proofs of inequalities between Dims, and `min` and `max`, which simplify by those proofs.
#include <algorithm>

#include "base/dim.h"

namespace weft {
namespace {

using Atom = Dim::Atom;
using Kind = Atom::Kind;

enum class Side { Lower, Upper };

Side opposite(Side side) { return side == Side::Lower ? Side::Upper : Side::Lower; }
int64_t end_of(const Interval& range, Side side) {
  return side == Side::Lower ? range.min : range.max;
}

Dim bound(const Dim& value, Side side);

Dim atom_bound(const Dim::AtomPtr& atom, Side side) {
  if (atom->depth == 0) return Dim(atom);
  switch (atom->kind) {
    case Kind::Index: return side == Side::Lower ? 0 : atom->left - 1;
    case Kind::Mod: return side == Side::Lower ? 0 : bound(atom->right, side) - 1;
    case Kind::Div:
      if (atom->right.depth() == 0) return bound(atom->left, side) / atom->right;
      return end_of(atom->bounds, side);
    case Kind::Min: return min(bound(atom->left, side), bound(atom->right, side));
    default: return max(bound(atom->left, side), bound(atom->right, side));
  }
}

/// Puts each coordinate at the end of its range that moves `value` towards `side`.
Dim bound(const Dim& value, Side side) {
  if (value.depth() == 0) return value;
  Dim sum = value.offset();
  for (const Dim::Term& term : value.terms()) {
    const Side factor_side = term.coefficient > 0 ? side : opposite(side);
    const bool monotonic =
        term.factors.size() == 1 ||
        std::ranges::all_of(term.factors, [](const auto& atom) { return atom->bounds.min >= 0; });
    Dim product = term.coefficient;
    if (monotonic) {
      for (const auto& factor : term.factors) {
        const Dim end = atom_bound(factor, factor_side);
        // A loose lower bound may be negative, and two negative bounds make a large product.
        const bool is_loose =
            factor_side == Side::Lower && term.factors.size() > 1 && end.bounds().min < 0;
        product = product * (is_loose ? factor->bounds.min : end);
      }
    } else {
      product = end_of(Dim({term}, 0).bounds(), side);
    }
    sum = sum + product;
  }
  return sum;
}

bool proves_non_negative(const Dim& sizes, int steps_left) {
  if (sizes.bounds().min >= 0) return true;
  if (sizes.bounds().max < 0 || steps_left == 0) return false;
  for (const Dim::Term& term : sizes.terms()) {
    const Atom& atom = *term.factors.front();
    if (term.factors.size() != 1 || atom.is_symbol()) continue;
    const Dim rest = sizes - Dim({term}, 0);
    const auto holds_with = [&](const Dim& operand) {
      return proves_non_negative(rest + operand * term.coefficient, steps_left - 1);
    };
    if (atom.kind == Kind::Min || atom.kind == Kind::Max) {
      // The atom is one of its operands, and is bounded by both on one side.
      const bool either_suffices = (atom.kind == Kind::Max) == (term.coefficient > 0);
      if (either_suffices ? holds_with(atom.left) || holds_with(atom.right)
                          : holds_with(atom.left) && holds_with(atom.right)) {
        return true;
      }
    } else if (atom.kind == Kind::Div && atom.right.constant()) {
      // d * (x / d) lies between x - d + 1 and x. The sum is an integer, so > -1 is enough.
      const Dim& d = atom.right;
      const Dim scaled = term.coefficient > 0 ? atom.left - d + 1 : atom.left;
      if (proves_non_negative(rest * d + scaled * term.coefficient + d - 1, steps_left - 1)) {
        return true;
      }
    }
  }
  return false;
}

Dim extremum(Kind kind, const Dim& a, const Dim& b) {
  const bool is_min = kind == Kind::Min;
  if (proves_at_most(a, b)) return is_min ? a : b;
  if (proves_at_most(b, a)) return is_min ? b : a;
  const auto choose = [&](int64_t x, int64_t y) {
    return is_min ? std::min(x, y) : std::max(x, y);
  };
  const Interval bounds{choose(a.bounds().min, b.bounds().min),
                        choose(a.bounds().max, b.bounds().max)};
  const bool ordered = a.hash() < b.hash();
  return Atom::make(
      {.kind = kind, .left = ordered ? a : b, .right = ordered ? b : a, .bounds = bounds});
}

}  // namespace

Dim upper_bound(const Dim& value) { return bound(value, Side::Upper); }

bool proves_at_most(const Dim& a, const Dim& b) {
  if (a.bounds().max <= b.bounds().min) return true;
  if (a.bounds().min > b.bounds().max) return false;
  constexpr int kProofSteps = 4;
  return proves_non_negative(bound(b - a, Side::Lower), kProofSteps);
}

bool proves_within(const Dim& value, const Dim& extent) {
  return proves_at_most(0, value) && proves_at_most(value + 1, extent);
}

Dim min(const Dim& a, const Dim& b) { return extremum(Kind::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extremum(Kind::Max, a, b); }

// Proofs see through a minimum, but nothing else does.
Dim opaque(const Dim& size) {
  return Atom::make({.kind = Kind::Min, .left = size, .right = size, .bounds = size.bounds()});
}

}  // namespace weft
