// Dim: a symbolic integer expression over bounded symbols, for tensor extents and indices.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/interval.h"

namespace weft {

/// The run-time value of each size symbol, by name.
using SymbolValues = std::map<std::string, int64_t, std::less<>>;

/// A Dim is kept as a sorted polynomial whose factors (atoms) are symbols, or quotients,
/// remainders, minima, maxima and calls that do not simplify. `==` compares that form, so it can
/// prove equality but not inequality. Division rounds down, and divisors are positive.
class Dim {
 public:
  struct Atom;
  using AtomPtr = std::shared_ptr<const Atom>;

  /// `coefficient` times the product of `factors`, of which there is at least one.
  struct Term {
    int64_t coefficient;
    std::vector<AtomPtr> factors;
  };

  /// A function that only the host evaluates. It must be monotonic in each operand.
  struct Function {
    int64_t (*evaluate)(uint32_t variant, int64_t a, int64_t b) = nullptr;
    uint32_t variant = 0;

    int64_t operator()(int64_t a, int64_t b) const { return evaluate(variant, a, b); }
    bool operator==(const Function&) const = default;
  };

  Dim() = default;
  Dim(int64_t value) : offset_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(const AtomPtr& atom);
  Dim(std::vector<Term> terms, int64_t offset);

  /// A size that is known only at run time. For a multiple of four, use `4 * Dim::size(...)`.
  /// A positive `typical` is what heuristics assume, in place of the middle of the bounds.
  static Dim size(std::string name, Interval bounds, int64_t typical = 0);
  /// `function(a, b)`, for sizes `a` and `b`.
  static Dim call(Function function, const Dim& a, const Dim& b);
  /// A coordinate below `extent`, identified by a positive id. Inner loops take higher ids.
  static Dim index(int id, const Dim& extent);

  std::span<const Term> terms() const;
  int64_t offset() const { return offset_; }
  /// Null unless the expression is a single atom.
  const Atom* atom() const;

  std::optional<int64_t> constant() const;
  Interval bounds() const;
  /// A value from the middle of the symbols' ranges, for heuristics.
  int64_t typical() const;
  bool divisible_by(int64_t divisor) const;
  /// The highest id of a coordinate in the expression; zero if it holds only sizes.
  int depth() const;
  /// The number of atoms in the expression as a tree, which is the cost of traversing it.
  int64_t length() const;
  bool depends_on(const Dim& symbol) const;
  /// The distinct size and coordinate symbols.
  std::vector<Dim> symbols() const;

  int64_t evaluate(const SymbolValues& sizes) const;
  /// Replaces each symbol for which `replacement` has a value, and simplifies.
  Dim substitute(const std::function<std::optional<Dim>(const Atom&)>& replacement) const;
  Dim substitute(const Dim& symbol, const Dim& value) const;

  uint64_t hash() const;
  std::string to_string() const;

  friend bool operator==(const Dim& a, const Dim& b);

 private:
  struct Polynomial;

  std::shared_ptr<const Polynomial> polynomial_;
  int64_t offset_ = 0;
};

struct Dim::Atom {
  enum class Kind : uint8_t { Size, Index, Div, Mod, Min, Max, Call };

  Kind kind;
  std::string name;  // Of a Size.
  Dim left;          // An Index's extent, a Size's typical value, or the first operand.
  Dim right;
  Interval bounds;
  int depth = 0;  // An Index's id.
  uint64_t hash = 0;
  Function function;  // Of a Call.

  static Dim make(Atom atom);
  bool is_symbol() const { return kind == Kind::Size || kind == Kind::Index; }
  bool operator==(const Atom&) const = default;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim operator/(const Dim& a, const Dim& b);
Dim operator%(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);

/// The value of `size`, hidden from simplification. Kernels get it as one uniform, so sizes that
/// differ by a constant give the same shader.
Dim opaque(const Dim& size);

/// Merges matching quotients and remainders: `x / 8 * 8 + x % 8` becomes `x`.
Dim recombine(const Dim& sum);

/// An expression in sizes alone that `value` never exceeds.
Dim upper_bound(const Dim& value);
/// True if `a <= b` whatever the symbols' values. False means "not proved".
bool proves_at_most(const Dim& a, const Dim& b);
/// True if `0 <= value < extent` whatever the symbols' values.
bool proves_within(const Dim& value, const Dim& extent);

struct DimHash {
  size_t operator()(const Dim& dim) const { return static_cast<size_t>(dim.hash()); }
};

}  // namespace weft
