// The polynomial form of a Dim: construction, ring arithmetic, evaluation and printing.
#include "base/dim.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "base/error.h"
#include "base/math.h"
#include "base/os/platform.h"
#include "base/text.h"

namespace weft {

struct Dim::Polynomial {
  std::vector<Term> terms;
  Interval bounds = Interval::point(0);
  uint64_t hash = 0;
  int64_t length = 0;
};

namespace {

using Atom = Dim::Atom;
using AtomPtr = Dim::AtomPtr;
using Kind = Atom::Kind;
using Term = Dim::Term;

[[noreturn]] void overflowed() {
  fail(ErrorKind::Unsupported, "arithmetic on tensor sizes overflows 64 bits");
}

int64_t checked_add(int64_t a, int64_t b) {
  if (add_overflows(a, b, a)) overflowed();
  return a;
}

int64_t checked_mul(int64_t a, int64_t b) {
  if (multiply_overflows(a, b, a)) overflowed();
  return a;
}

// Shallow atoms come first, so that sums share their loop-invariant prefixes.
std::strong_ordering compare_atoms(const AtomPtr& a, const AtomPtr& b) {
  return std::tie(a->depth, a->hash) <=> std::tie(b->depth, b->hash);
}

bool factors_before(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(a.factors.rbegin(), a.factors.rend(),
                                                b.factors.rbegin(), b.factors.rend(),
                                                compare_atoms) < 0;
}

bool same_factors(const Term& a, const Term& b) {
  return std::ranges::equal(a.factors, b.factors,
                            [](const AtomPtr& x, const AtomPtr& y) { return x == y || *x == *y; });
}

void collect_like_terms(std::vector<Term>& terms) {
  std::ranges::sort(terms, factors_before);
  for (size_t i = 1; i < terms.size(); ++i) {
    if (!same_factors(terms[i - 1], terms[i])) continue;
    terms[i].coefficient =
        checked_add(terms[i].coefficient, std::exchange(terms[i - 1].coefficient, 0));
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
}

void append_scaled(std::vector<Term>& terms, const Dim& dim, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : dim.terms()) {
    terms.push_back({checked_mul(term.coefficient, scale), term.factors});
  }
}

template <typename SymbolValue>
int64_t evaluate_with(const Dim& dim, const SymbolValue& symbol_value) {
  const auto atom_value = [&](const Atom& atom) -> int64_t {
    if (atom.is_symbol()) return symbol_value(atom);
    const int64_t left = evaluate_with(atom.left, symbol_value);
    const int64_t right = evaluate_with(atom.right, symbol_value);
    if (atom.kind == Kind::Div) return floor_div(left, right);
    if (atom.kind == Kind::Mod) return floor_mod(left, right);
    if (atom.kind == Kind::Call) return atom.function(left, right);
    return atom.kind == Kind::Min ? std::min(left, right) : std::max(left, right);
  };
  int64_t sum = dim.offset();
  for (const Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const AtomPtr& factor : term.factors) product = checked_mul(product, atom_value(*factor));
    sum = checked_add(sum, product);
  }
  return sum;
}

template <typename Predicate>
bool any_symbol(const Dim& dim, const Predicate& predicate) {
  for (const Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->is_symbol()
              ? predicate(atom)
              : any_symbol(atom->left, predicate) || any_symbol(atom->right, predicate)) {
        return true;
      }
    }
  }
  return false;
}

std::string atom_text(const AtomPtr& atom) {
  const auto operand = [](const Dim& dim) {
    return dim.constant() || dim.atom() ? dim.to_string() : "(" + dim.to_string() + ")";
  };
  switch (atom->kind) {
    case Kind::Size: return atom->name;
    case Kind::Index: return fmt::format("i{}", atom->depth);
    case Kind::Div: return fmt::format("({}/{})", operand(atom->left), operand(atom->right));
    case Kind::Mod: return fmt::format("({}%{})", operand(atom->left), operand(atom->right));
    default: break;
  }
  const char* name = atom->kind == Kind::Call ? "f" : atom->kind == Kind::Min ? "min" : "max";
  return fmt::format("{}({}, {})", name, atom->left.to_string(), atom->right.to_string());
}

}  // namespace

Dim Dim::Atom::make(Atom atom) {
  if (atom.bounds.min == atom.bounds.max) return atom.bounds.min;
  if (!atom.is_symbol()) atom.depth = std::max(atom.left.depth(), atom.right.depth());
  atom.hash = hash_text(atom.name) + atom.function.variant;
  for (const uint64_t part :
       {static_cast<uint64_t>(atom.kind), static_cast<uint64_t>(atom.depth), atom.left.hash(),
        atom.right.hash(), static_cast<uint64_t>(atom.bounds.min),
        static_cast<uint64_t>(atom.bounds.max)}) {
    atom.hash = hash_combine(atom.hash, part);
  }
  return Dim(std::make_shared<const Atom>(std::move(atom)));
}

Dim::Dim(const AtomPtr& atom) : Dim({Term{1, {atom}}}, 0) {}

Dim::Dim(std::vector<Term> terms, int64_t offset) : offset_(offset) {
  collect_like_terms(terms);
  if (terms.empty()) return;
  Polynomial polynomial{std::move(terms)};
  for (const Term& term : polynomial.terms) {
    Interval bounds = Interval::point(term.coefficient);
    polynomial.hash = hash_combine(polynomial.hash, static_cast<uint64_t>(term.coefficient));
    for (const AtomPtr& factor : term.factors) {
      bounds = bounds * factor->bounds;
      polynomial.hash = hash_combine(polynomial.hash, factor->hash);
      polynomial.length += 1 + factor->left.length() + factor->right.length();
    }
    polynomial.bounds = polynomial.bounds + bounds;
  }
  polynomial_ = std::make_shared<const Polynomial>(std::move(polynomial));
}

Dim Dim::size(std::string name, Interval bounds, int64_t typical) {
  ensure(0 <= bounds.min && bounds.min <= bounds.max, "a size needs non-negative bounds");
  return Atom::make(
      {.kind = Kind::Size, .name = std::move(name), .left = typical, .bounds = bounds});
}

Dim Dim::call(Function function, const Dim& a, const Dim& b) {
  Interval bounds{INT64_MAX, INT64_MIN};
  for (const int64_t x : {a.bounds().min, a.bounds().max}) {
    for (const int64_t y : {b.bounds().min, b.bounds().max}) {
      bounds = bounds.hull(Interval::point(function(x, y)));
    }
  }
  return Atom::make(
      {.kind = Kind::Call, .left = a, .right = b, .bounds = bounds, .function = function});
}

Dim Dim::index(int id, const Dim& extent) {
  ensure(id > 0 && extent.depth() == 0, "a coordinate needs an id, and a size as its extent");
  const Interval bounds{0, std::max<int64_t>(extent.bounds().max, 1) - 1};
  return Atom::make({.kind = Kind::Index, .left = extent, .bounds = bounds, .depth = id});
}

std::span<const Term> Dim::terms() const {
  return polynomial_ ? std::span(polynomial_->terms) : std::span<const Term>();
}

const Atom* Dim::atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

std::optional<int64_t> Dim::constant() const {
  return polynomial_ ? std::nullopt : std::optional(offset_);
}

Interval Dim::bounds() const {
  const Interval offset = Interval::point(offset_);
  return polynomial_ ? polynomial_->bounds + offset : offset;
}

int64_t Dim::typical() const {
  return evaluate_with(*this, [](const Atom& symbol) {
    const auto low = static_cast<double>(std::max<int64_t>(symbol.bounds.min - 1, 1));
    const int64_t middle = std::llround(std::sqrt(low * static_cast<double>(symbol.bounds.max)));
    const int64_t stated = symbol.kind == Kind::Size ? symbol.left.offset() : 0;
    return std::clamp(stated > 0 ? stated : middle, symbol.bounds.min, symbol.bounds.max);
  });
}

bool Dim::divisible_by(int64_t divisor) const {
  return offset_ % divisor == 0 && std::ranges::all_of(terms(), [&](const Term& term) {
           return term.coefficient % divisor == 0;
         });
}

int Dim::depth() const { return polynomial_ ? terms().back().factors.back()->depth : 0; }

int64_t Dim::length() const { return polynomial_ ? polynomial_->length : 0; }

bool Dim::depends_on(const Dim& symbol) const {
  const Atom* wanted = symbol.atom();
  return wanted && depth() >= wanted->depth &&
         any_symbol(*this, [&](const AtomPtr& atom) { return atom->hash == wanted->hash; });
}

std::vector<Dim> Dim::symbols() const {
  std::vector<Dim> found;
  any_symbol(*this, [&](const AtomPtr& atom) {
    Dim symbol(atom);
    if (std::ranges::find(found, symbol) == found.end()) found.push_back(std::move(symbol));
    return false;
  });
  return found;
}

int64_t Dim::evaluate(const SymbolValues& sizes) const {
  return evaluate_with(*this, [&](const Atom& symbol) {
    const auto found = sizes.find(symbol.name);
    if (found == sizes.end()) internal_error(fmt::format("size '{}' has no value", symbol.name));
    return found->second;
  });
}

Dim Dim::substitute(const std::function<std::optional<Dim>(const Atom&)>& replacement) const {
  const auto rebuild = [&](const AtomPtr& atom) -> std::optional<Dim> {
    if (atom->is_symbol()) return replacement(*atom);
    const Dim left = atom->left.substitute(replacement);
    const Dim right = atom->right.substitute(replacement);
    if (left == atom->left && right == atom->right) return std::nullopt;
    if (atom->kind == Kind::Div) return left / right;
    if (atom->kind == Kind::Mod) return left % right;
    if (atom->kind == Kind::Call) return call(atom->function, left, right);
    return atom->kind == Kind::Min ? min(left, right) : max(left, right);
  };
  std::vector<Term> sum;
  int64_t offset = offset_;
  bool changed = false;
  for (const Term& term : terms()) {
    Term kept{term.coefficient};
    Dim scale = 1;
    for (const AtomPtr& factor : term.factors) {
      if (const std::optional<Dim> value = rebuild(factor)) {
        scale = scale * *value;
        changed = true;
      } else {
        kept.factors.push_back(factor);
      }
    }
    if (scale == 1 && !kept.factors.empty()) {
      sum.push_back(std::move(kept));
      continue;
    }
    const Dim product = scale * (kept.factors.empty() ? Dim(kept.coefficient) : Dim({kept}, 0));
    append_scaled(sum, product, 1);
    offset = checked_add(offset, product.offset());
  }
  return changed ? Dim(std::move(sum), offset) : *this;
}

Dim Dim::substitute(const Dim& symbol, const Dim& value) const {
  if (!depends_on(symbol)) return *this;
  return substitute([&](const Atom& atom) {
    return atom.hash == symbol.atom()->hash ? std::optional(value) : std::nullopt;
  });
}

uint64_t Dim::hash() const {
  return hash_combine(polynomial_ ? polynomial_->hash : 0, static_cast<uint64_t>(offset_));
}

std::string Dim::to_string() const {
  std::string text;
  for (const Term& term : terms()) {
    if (term.coefficient < 0 || !text.empty()) text += term.coefficient < 0 ? '-' : '+';
    if (std::abs(term.coefficient) != 1) text += fmt::format("{}*", std::abs(term.coefficient));
    text += join(term.factors, "*", atom_text);
  }
  if (text.empty()) return std::to_string(offset_);
  return offset_ == 0 ? text : fmt::format("{}{:+}", text, offset_);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.offset_ != b.offset_) return false;
  if (a.polynomial_ == b.polynomial_) return true;
  return a.hash() == b.hash() &&
         std::ranges::equal(a.terms(), b.terms(), [](const Term& x, const Term& y) {
           return x.coefficient == y.coefficient && same_factors(x, y);
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (b == 0) return a;
  if (a == 0) return b;
  std::vector<Term> terms;
  append_scaled(terms, a, 1);
  append_scaled(terms, b, 1);
  return {std::move(terms), checked_add(a.offset(), b.offset())};
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  if (b == 1) return a;
  if (a == 1) return b;
  std::vector<Term> terms;
  append_scaled(terms, a, b.offset());
  append_scaled(terms, b, a.offset());
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      Term& product = terms.emplace_back(Term{checked_mul(x.coefficient, y.coefficient)});
      std::ranges::merge(
          x.factors, y.factors, std::back_inserter(product.factors),
          [](const AtomPtr& p, const AtomPtr& q) { return compare_atoms(p, q) < 0; });
    }
  }
  return {std::move(terms), checked_mul(a.offset(), b.offset())};
}

}  // namespace weft
