#include <algorithm>

#include "graph/ir/primitives.h"
#include "graph/ir/simplify.h"

namespace weft::ir {
namespace {

bool is_empty(const Value& x) { return std::ranges::count(x->shape(), Dim(0)) > 0; }

Dims without_ones(Dims shape) {
  std::erase(shape, Dim(1));
  return shape;
}

Value remove_empty(const Match& match) {
  const Value& node = match.root();
  if (is_empty(node)) return full_like(node, 0);
  if (std::ranges::none_of(node->inputs(), is_empty)) return nullptr;
  switch (node->op()) {
    case Op::Reduce:
      return full_like(node, identity_of(node->attributes().combiner, node->dtype()));
    case Op::Pad: return full_like(node, node->attributes().scalar);
    case Op::MatMul:
    case Op::Conv: return full_like(node, 0);
    case Op::Concat: {
      Values pieces = node->inputs();
      std::erase_if(pieces, is_empty);
      return concat(std::move(pieces), node->axis());
    }
    default: return nullptr;
  }
}

Value view_of_splat(const Match& match) {
  const Value& view = match.root();
  const Value& x = view->input();
  const bool adds_elements = view->op() == Op::Pad || view->op() == Op::Concat;
  if (adds_elements || (x->op() != Op::Const && x->op() != Op::Size)) return nullptr;
  return Node::make(x->op(), x->dtype(), view->shape(), {}, x->attributes());
}

Value merge_reshapes(const Match& match) {
  return reshape(match.root()->input()->input(), match.root()->shape());
}

Value merge_expands(const Match& match) {
  return expand(match.root()->input()->input(), match.root()->shape());
}

Value merge_permutes(const Match& match) {
  const Value& inner = match.root()->input();
  return permute(inner->input(), pick(inner->attributes().axes, match.root()->attributes().axes));
}

Value merge_slices(const Match& match) {
  const Value& inner = match.root()->input();
  const Attributes& outer = match.root()->attributes();
  Attributes merged = inner->attributes();
  for (int axis = 0; axis < inner->rank(); ++axis) {
    merged.offsets[axis] = merged.offsets[axis] + outer.offsets[axis] * merged.steps[axis];
    merged.steps[axis] *= outer.steps[axis];
  }
  return slice(inner->input(), merged.offsets, merged.steps, match.root()->shape());
}

Value permute_as_reshape(const Match& match) {
  const Value& x = match.root()->input();
  std::vector<int> axes = match.root()->attributes().axes;
  std::erase_if(axes, [&](int axis) { return x->dim(axis) == 1; });
  return std::ranges::is_sorted(axes) ? reshape(x, match.root()->shape()) : nullptr;
}

Value permute_before_expand(const Match& match) {
  const Value& node = match.root();
  return expand(permute(node->input()->input(), node->attributes().axes), node->shape());
}

/// For a reshape that only adds and drops axes of extent one.
Value reshape_before_expand(const Match& match) {
  const Value& expanded = match.root()->input();
  const Dims& shape = match.root()->shape();
  if (without_ones(shape) != without_ones(expanded->shape())) return nullptr;
  Dims small = shape;
  int source = 0;
  for (Dim& extent : small) {
    if (extent == 1) continue;
    while (expanded->dim(source) == 1) ++source;
    extent = expanded->input()->dim(source++);
  }
  return expand(reshape(expanded->input(), small), shape);
}

/// Moves a broadcast that all operands share after the elementwise op.
Value compute_before_expand(const Match& match) {
  const Value& node = match.root();
  Dims small(node->rank(), 1);
  for (const Value& input : node->inputs()) {
    const Value core = unbroadcast(input);
    for (int axis = 0; axis < node->rank(); ++axis) {
      if (core->dim(axis) != 1) small[axis] = core->dim(axis);
    }
    if (small == node->shape()) return nullptr;
  }
  Values inputs;
  for (const Value& input : node->inputs()) inputs.push_back(expand(unbroadcast(input), small));
  return expand(Node::make(node->op(), node->dtype(), small, std::move(inputs)), node->shape());
}

Pattern nested(Op outer, Op inner) { return Pattern(outer, {Pattern(inner)}); }

}  // namespace

const std::vector<Rule>& view_rules() {
  static const std::vector kRules{
      rule("remove_empty", Pattern::any(0), remove_empty),
      rule("view_of_splat", is_view, view_of_splat),
      rule("merge_reshapes", nested(Op::Reshape, Op::Reshape), merge_reshapes),
      rule("merge_expands", nested(Op::Expand, Op::Expand), merge_expands),
      rule("merge_permutes", nested(Op::Permute, Op::Permute), merge_permutes),
      rule("merge_slices", nested(Op::Slice, Op::Slice), merge_slices),
      rule("permute_as_reshape", Pattern(Op::Permute), permute_as_reshape),
      rule("permute_before_expand", nested(Op::Permute, Op::Expand), permute_before_expand),
      rule("reshape_before_expand", nested(Op::Reshape, Op::Expand), reshape_before_expand),
      rule("compute_before_expand", is_elementwise, compute_before_expand),
  };
  return kRules;
}

}  // namespace weft::ir
