#include "compiler/select/reshapes.h"

#include <algorithm>

#include "compiler/select/algorithm.h"

namespace weft::selection {
namespace {

/// The coarsest shape from which both sides of a reshape come by merging axes.
struct Refinement {
  Dims shape;
  std::vector<int> merged_into;  // For each of its axes, the axis of the reshape's result.
};

std::optional<Refinement> refine(const ir::Node& reshape) {
  Dims from = reshape.input()->shape();
  std::erase(from, Dim(1));
  Refinement fine;
  for (int axis = reshape.rank() - 1; axis >= 0; --axis) {
    for (Dim rest = reshape.dim(axis); rest != 1;) {
      if (from.empty()) return std::nullopt;
      const Dim part = rest % from.back() == 0 ? from.back() : rest;
      if (from.back() % part != 0) return std::nullopt;
      fine.shape.insert(fine.shape.begin(), part);
      fine.merged_into.insert(fine.merged_into.begin(), axis);
      rest = rest == part ? 1 : rest / part;
      from.back() = from.back() == part ? 1 : from.back() / part;
      if (from.back() == 1) from.pop_back();
    }
  }
  return fine;
}

/// Null unless `x` is a large reshape that scatters.
std::optional<Refinement> scattering(const Value& x, ir::Strides& strides) {
  constexpr int64_t kManyElements = 1 << 14;
  if (x->op() != Op::Reshape || x->element_count().typical() < kManyElements) return std::nullopt;
  std::optional<Refinement> fine = refine(*x);
  if (!fine || std::ranges::adjacent_find(fine->merged_into) == fine->merged_into.end()) {
    return std::nullopt;
  }
  const Value split = ir::reshape(x->input(), fine->shape);
  strides.add(split);
  const std::vector<int> places = inverse_permutation(strides.axis_order(*split));
  for (size_t i = 1; i < places.size(); ++i) {
    const bool is_merged = fine->merged_into[i] == fine->merged_into[i - 1];
    if (is_merged && places[i] != places[i - 1] + 1) return fine;
  }
  return std::nullopt;
}

Value delay_reshape(const Value& node, ir::Strides& strides) {
  // An operand of another order has as good a claim on the result's.
  const auto is_whole = [](const Value& x) { return ir::unbroadcast(x) == x; };
  const auto first = std::ranges::find_if(node->inputs(), is_whole);
  if (first == node->inputs().end() || node->attributes().algorithm) return nullptr;
  const auto is_alike = [&](const Value& x) {
    return !is_whole(x) ||
           (x->op() == Op::Reshape && x->input()->shape() == (*first)->input()->shape());
  };
  if ((*first)->op() != Op::Reshape || !std::ranges::all_of(node->inputs(), is_alike)) {
    return nullptr;
  }
  const std::optional<Refinement> fine = scattering(*first, strides);
  if (!fine) return nullptr;

  ir::Attributes attributes = node->attributes();
  attributes.axes.clear();
  Dims shape = fine->shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(node->attributes().axes, fine->merged_into[axis]) == 0) continue;
    attributes.axes.push_back(axis);
    if (node->op() == Op::Reduce) shape[axis] = 1;
  }
  if (attributes.axes.empty() != node->attributes().axes.empty()) return nullptr;
  ir::Values inputs;
  for (const Value& input : node->inputs()) {
    // A broadcast stays one.
    const Value core = ir::unbroadcast(input);
    Dims small = fine->shape;
    for (size_t axis = 0; axis < small.size(); ++axis) {
      if (core->dim(fine->merged_into[axis]) == 1) small[axis] = 1;
    }
    inputs.push_back(ir::expand(ir::reshape(core, small), fine->shape));
  }
  return ir::reshape(ir::Node::make(node->op(), node->dtype(), shape, inputs, attributes),
                     node->shape());
}

}  // namespace

ir::Rule delay_scattering_reshapes(const std::shared_ptr<ir::Strides>& strides) {
  const auto can_go_first = [](Op op) {
    return ir::is_elementwise(op) || op == Op::Reduce || op == Op::Normalise || op == Op::Softmax;
  };
  return ir::rule("delay_reshape", can_go_first, [strides](const ir::Match& match) {
    return delay_reshape(match.root(), *strides);
  });
}

}  // namespace weft::selection
