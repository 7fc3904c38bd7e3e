#include "compiler/schedule/index.h"

#include <algorithm>

#include "base/error.h"

namespace weft::schedule {
namespace {

using ir::Op;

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

Dims input_coordinates(const ir::Node& view, const Dims& at, size_t piece) {
  const ir::Node& input = *view.input(piece);
  const ir::Attributes& with = view.attributes();
  if (view.op() == Op::Reshape) return reshape_coordinates(at, view.shape(), input.shape());
  if (view.op() == Op::Permute) return pick(at, inverse_permutation(with.axes));

  Dims result(at.begin(), at.begin() + input.rank());
  for (int axis = 0; axis < input.rank(); ++axis) {
    Dim& coordinate = result[axis];
    if (view.op() == Op::Expand && input.dim(axis) == 1) coordinate = 0;
    if (view.op() == Op::Slice) coordinate = with.offsets[axis] + coordinate * with.steps[axis];
    if (view.op() == Op::Pad) coordinate = coordinate - with.offsets[axis];
  }
  for (size_t earlier = 0; earlier < piece; ++earlier) {
    result[view.axis()] = result[view.axis()] - view.input(earlier)->dim(view.axis());
  }
  for (size_t i = 0; view.op() == Op::Window && i < with.axes.size(); ++i) {
    Dim& coordinate = result[with.axes[i]];
    coordinate = coordinate * with.steps[i] + at[input.rank() + i] * with.dilations[i];
  }
  return result;
}

Dims output_coordinates(const ir::Node& view, const Dims& at) {
  if (view.op() == Op::Permute) return pick(at, view.attributes().axes);
  ensure(view.op() == Op::Reshape, "the view is not one to one");
  return reshape_coordinates(at, view.input()->shape(), view.shape());
}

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
