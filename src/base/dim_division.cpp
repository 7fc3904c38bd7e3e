// Division and modulo of Dims. Reshapes produce them, and the rules here simplify most away.
#include <algorithm>
#include <numeric>

#include "base/dim.h"
#include "base/error.h"
#include "base/math.h"

namespace weft {
namespace {

using Atom = Dim::Atom;
using Kind = Atom::Kind;
using Term = Dim::Term;

Dim from_term(const Term& term) {
  return term.factors.empty() ? Dim(term.coefficient) : Dim({term}, 0);
}

/// Takes one copy of `atom` out of `term`, if it has one.
bool remove_factor(Term& term, const Dim::AtomPtr& atom) {
  const auto found =
      std::ranges::find_if(term.factors, [&](const auto& factor) { return *factor == *atom; });
  if (found == term.factors.end()) return false;
  term.factors.erase(found);
  return true;
}

std::optional<Dim> divide_exactly(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto& factor : divisor.factors) {
    if (!remove_factor(term, factor)) return std::nullopt;
  }
  return from_term(term);
}

size_t term_count(const Dim& dim) { return dim.terms().size() + (dim.offset() != 0 ? 1 : 0); }

/// `quotient * divisor + rest` is the number that was divided.
struct Division {
  Dim quotient;
  Dim rest;
};

/// Takes the terms that are plain multiples of `divisor` out of `value`.
Division take_multiples(const Dim& value, const Dim& divisor) {
  if (const auto d = divisor.constant()) {
    std::vector<Term> multiples;
    std::vector<Term> rest;
    for (const Term& term : value.terms()) {
      if (term.coefficient % *d == 0) {
        multiples.push_back({term.coefficient / *d, term.factors});
      } else {
        rest.push_back(term);
      }
    }
    return {Dim(std::move(multiples), floor_div(value.offset(), *d)),
            Dim(std::move(rest), floor_mod(value.offset(), *d))};
  }
  Division division{0, value};
  for (const Term& term : value.terms()) {
    const std::optional<Dim> multiple = divide_exactly(term, divisor.terms().back());
    if (!multiple) continue;
    // The constant term may stay: it mixes with those of other multiples.
    const Dim rest = division.rest - *multiple * divisor;
    if (rest.terms().size() < division.rest.terms().size()) {
      division = {division.quotient + *multiple, rest};
    }
  }
  return division;
}

/// The quotient, if the bounds leave only one.
std::optional<int64_t> only_quotient(const Dim& value, const Dim& divisor) {
  if (const auto d = divisor.constant()) {
    const int64_t lowest = floor_div(value.bounds().min, *d);
    return lowest == floor_div(value.bounds().max, *d) ? std::optional(lowest) : std::nullopt;
  }
  if (proves_within(value, divisor)) return 0;
  if (proves_within(value + divisor, divisor)) return -1;
  return std::nullopt;
}

Term common_factor(const Term& a, Term b) {
  Term common{std::gcd(a.coefficient, b.coefficient)};
  for (const auto& factor : a.factors) {
    if (factor->bounds.min > 0 && remove_factor(b, factor)) common.factors.push_back(factor);
  }
  return common;
}

/// `value = high * radix + low` with `0 <= low < radix`, and `divisor = reduced_divisor * radix`.
struct Digits {
  Dim radix;
  Dim high;
  Dim low;
  Dim reduced_divisor;
};

/// Finds low digits of `value` that cannot carry into its quotient by `divisor`.
std::optional<Digits> split_low_digits(const Dim& value, const Dim& divisor) {
  Term content = divisor.offset() != 0 ? Term{divisor.offset()} : divisor.terms().front();
  for (const Term& term : divisor.terms()) content = common_factor(content, term);
  for (const Term& term : value.terms()) {
    const Dim radix = from_term(common_factor(content, term));
    if (radix == 1) continue;
    const auto [high, low] = take_multiples(value, radix);
    if (proves_within(low, radix)) {
      return Digits{radix, high, low, take_multiples(divisor, radix).quotient};
    }
  }
  return std::nullopt;
}

Interval quotient_bounds(const Dim& value, const Dim& divisor) {
  const Interval x = value.bounds();
  const int64_t low = std::max<int64_t>(divisor.bounds().min, 1);
  const int64_t high = divisor.bounds().max;
  Interval bounds{std::min(floor_div(x.min, low), floor_div(x.min, high)),
                  std::max(floor_div(x.max, low), floor_div(x.max, high))};
  if (value.depth() > 0 && divisor.depth() == 0 && !divisor.constant()) {
    // A coordinate below `12 * n` gives a quotient by `n` below 12, which intervals cannot see.
    bounds.max = std::clamp((upper_bound(value) / divisor).bounds().max, bounds.min, bounds.max);
  }
  return bounds;
}

Dim divide_rest(const Dim& rest, const Dim& divisor) {
  if (const auto quotient = only_quotient(rest, divisor)) return *quotient;
  if (const auto digits = split_low_digits(rest, divisor)) {
    return digits->high / digits->reduced_divisor;
  }
  const Dim variable = rest - rest.offset();
  if (const Atom* inner = variable.atom(); inner && inner->kind == Kind::Div) {
    return (inner->left + inner->right * rest.offset()) / (inner->right * divisor);
  }
  if (const Atom* inner = rest.atom(); inner && inner->kind == Kind::Mod) {
    const Division period = take_multiples(inner->right, divisor);
    if (period.rest == 0) return inner->left / divisor % period.quotient;
  }
  return Atom::make({.kind = Kind::Div,
                     .left = rest,
                     .right = divisor,
                     .bounds = quotient_bounds(rest, divisor)});
}

Dim remainder_of_rest(const Dim& rest, const Dim& divisor) {
  if (const auto quotient = only_quotient(rest, divisor)) return rest - divisor * *quotient;
  if (const auto digits = split_low_digits(rest, divisor)) {
    return digits->high % digits->reduced_divisor * digits->radix + digits->low;
  }
  if (const Atom* inner = rest.atom(); inner && inner->kind == Kind::Mod) {
    if (take_multiples(inner->right, divisor).rest == 0) return inner->left % divisor;
  }
  Interval bounds{0, divisor.bounds().max - 1};
  if (rest.bounds().min >= 0) bounds.max = std::min(bounds.max, rest.bounds().max);
  return Atom::make({.kind = Kind::Mod, .left = rest, .right = divisor, .bounds = bounds});
}

/// One step of `recombine`, for the term `scale * remainder` of `sum`.
std::optional<Dim> join_remainder(const Dim& sum, const Dim& scale, const Dim::AtomPtr& remainder) {
  const Dim& x = remainder->left;
  const Dim& radix = remainder->right;
  const Dim quotient = x / radix;
  const Dim others = sum - scale * Dim(remainder);
  const auto without = [&](const Dim& next_digit) -> std::optional<Dim> {
    const Dim part = scale * radix * next_digit;
    const Dim rest = others - part;
    const bool was_there = rest.terms().size() + part.terms().size() == others.terms().size();
    return was_there && !part.constant() ? std::optional(rest) : std::nullopt;
  };
  if (const auto rest = without(quotient)) return *rest + scale * x;
  for (const Term& term : others.terms()) {
    for (const auto& digit : term.factors) {
      if (digit->kind != Kind::Mod || digit->left != quotient) continue;
      if (const auto rest = without(Dim(digit))) {
        Dim joined = *rest + scale * (x % (radix * digit->right));
        if (term_count(joined) < term_count(sum)) return joined;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Dim operator/(const Dim& a, const Dim& b) {
  ensure(b.bounds().max >= 0, "a Dim's divisor is negative");
  if (b == 1) return a;
  if (b.bounds().max == 0) return 0;
  const auto [quotient, rest] = take_multiples(a, b);
  return rest == 0 ? quotient : quotient + divide_rest(rest, b);
}

Dim operator%(const Dim& a, const Dim& b) {
  ensure(b.bounds().max >= 0, "a Dim's divisor is negative");
  if (b.bounds().max <= 1) return 0;
  const Dim rest = take_multiples(a, b).rest;
  return rest == 0 ? rest : remainder_of_rest(rest, b);
}

Dim ceil_div(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

Dim recombine(const Dim& sum) {
  if (sum.terms().size() < 2) return sum;
  for (const Term& term : sum.terms()) {
    for (const auto& factor : term.factors) {
      if (factor->kind != Kind::Mod) continue;
      Term scale = term;
      remove_factor(scale, factor);
      if (const auto joined = join_remainder(sum, from_term(scale), factor)) {
        return recombine(*joined);
      }
    }
  }
  return sum;
}

}  // namespace weft
