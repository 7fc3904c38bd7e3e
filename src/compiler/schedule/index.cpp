#include "compiler/schedule/index.h"

#include <algorithm>

namespace weft::schedule {
namespace {

/// Divisions of sizes alone do not count: the host computes them.
int count_divisions(const Dim& dim) {
  int count = 0;
  for (const Dim::Term& term : dim.terms()) {
    for (const Dim::AtomPtr& atom : term.factors) {
      if (atom->depth > 0 && !atom->is_symbol()) count += 1 + count_divisions(atom->left);
    }
  }
  return count;
}

}  // namespace

bool is_unwieldy(const Dims& coordinates) {
  constexpr int kMaxDivisions = 32;
  return std::ranges::any_of(coordinates,
                             [](const Dim& dim) { return count_divisions(dim) > kMaxDivisions; });
}

Dims domain_coordinates(const Dims& domain) {
  Dims symbols;
  for (const Dim& extent : domain) {
    symbols.push_back(Dim::index(static_cast<int>(symbols.size()) + 1, extent));
  }
  return symbols;
}

Dims place(const Dims& coordinates, const Dims& at) {
  Dims placed;
  for (const Dim& coordinate : coordinates) {
    placed.push_back(recombine(coordinate.substitute([&](const Dim::Atom& symbol) {
      return symbol.depth > 0 ? std::optional(at.at(symbol.depth - 1)) : std::nullopt;
    })));
  }
  return placed;
}

}  // namespace weft::schedule
