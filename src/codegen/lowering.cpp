#include "codegen/lowering.h"

#include <algorithm>

#include "codegen/attention_choice.h"
#include "codegen/matmul_choice.h"
#include "ops/composites.h"
#include "ops/decompose.h"

namespace weft::codegen {
namespace {

using ir::Match;
using ir::Op;
using ir::Pattern;
using ir::Value;

Value decompose(const Match& match) { return ops::decompose(match.root()); }

/// Where every matrix of the batch meets the same right operand, the batch is just more rows.
Value fold_batch_into_rows(const Match& match) {
  const Value& node = match.root();
  const Value& right = node->input(1);
  const Value core = ir::unbroadcast(right);
  if (node->rank() == 2 || core->element_count() != core->dim(-2) * core->dim(-1)) return nullptr;
  const Dim rows = product(std::span(node->shape()).first(node->rank() - 1));
  const Value matrix = ir::expand(ir::reshape(core, {core->dim(-2), core->dim(-1)}),
                                  {right->dim(-2), right->dim(-1)});
  return ir::reshape(ops::matmul(ir::reshape(node->input(0), {rows, right->dim(-2)}), matrix),
                     node->shape());
}

/// Cuts `axis` into `parts` of equal length, padding it if need be. The parts are a new axis there.
Value split_axis(const Value& x, int axis, int64_t parts, const Scalar& fill) {
  const Dim length = ceil_div(x->dim(axis), parts * kernel::kLanes) * kernel::kLanes;
  Dims shape = x->shape();
  shape[axis] = length;
  shape.insert(shape.begin() + axis, parts);
  return ir::reshape(ops::pad_to(x, axis, length * parts, fill), shape);
}

/// Split-K is a batch of shorter products, and their sum. A short sum is spelled out as
/// elementwise work, so that it can run inside the kernel that uses it.
Value split_inner_axis(const Value& node, int splits) {
  const int parts_axis = node->rank() - 2;
  const auto operand = [&](size_t side, int axis) {
    const Value wide =
        size_of(node->dtype()) < 4 ? ir::cast(node->input(side), DType::F32) : node->input(side);
    return split_axis(wide, axis, splits, 0);
  };
  const Value batch =
      ops::matmul(ops::swap_axes(operand(0, parts_axis + 1), parts_axis, parts_axis + 1),
                  operand(1, parts_axis));
  const Value partial = ir::Node::make(Op::MatMul, batch->dtype(), batch->shape(), batch->inputs(),
                                       {.index = kSplitProduct});
  constexpr int kLongestSpelledOut = 16;
  Value total = splits > kLongestSpelledOut ? ir::reduce(Op::Add, partial, {parts_axis})
                                            : ops::narrow(partial, parts_axis, 0, 1);
  for (int part = 1; splits <= kLongestSpelledOut && part < splits; ++part) {
    total = ops::add(total, ops::narrow(partial, parts_axis, part, 1));
  }
  return ir::cast(ir::reshape(total, node->shape()), node->dtype());
}

/// One workgroup folds a row. A few very long rows are folded in parts first.
Value split_long_reduction(const Value& node, const Target& target) {
  constexpr int64_t kLongRow = int64_t{1} << 17;
  constexpr int64_t kPartLength = int64_t{1} << 13;
  const Value& x = node->input();
  const std::vector<int>& axes = node->attributes().axes;
  const Dim columns = product(pick(x->shape(), axes));
  if (columns.typical() < kLongRow || node->element_count().typical() >= target.compute_units) {
    return nullptr;
  }
  std::vector<int> order = axis_range(0, x->rank());
  std::ranges::stable_partition(order,
                                [&](int axis) { return std::ranges::count(axes, axis) == 0; });
  const Op combiner = node->attributes().combiner;
  const int64_t parts =
      std::min(columns.typical() / kPartLength, int64_t{8} * target.compute_units);
  return ops::in_float32(x, [&](const Value& wide) {
    const Value rows = ir::reshape(ir::permute(wide, order), {node->element_count(), columns});
    const Value cut = split_axis(rows, 1, parts, ir::identity_of(combiner, wide->dtype()));
    return ir::reshape(ir::reduce(combiner, ir::reduce(combiner, cut, {2}), {1}), node->shape());
  });
}

/// One workgroup scans a row. A very long row is scanned in parts, each of which then takes in the
/// total of those before it.
Value split_long_scan(const Match& match) {
  constexpr int64_t kLongRow = int64_t{1} << 16;
  constexpr int64_t kPartLength = int64_t{1} << 12;
  const Value& node = match.root();
  const int axis = node->axis();
  const Dim& length = node->dim(axis);
  if (length.typical() < kLongRow) return nullptr;
  const Op combiner = node->attributes().combiner;
  const Dim parts = ceil_div(length, kPartLength);
  return ops::in_float32(node->input(), [&](const Value& x) {
    const Scalar identity = ir::identity_of(combiner, x->dtype());
    const Value padded = ops::pad_to(x, axis, parts * kPartLength, identity);
    Dims shape = x->shape();
    shape[axis] = kPartLength;
    shape.insert(shape.begin() + axis, parts);
    const Value cut = ir::reshape(padded, shape);

    const Value totals = ir::scan(combiner, ir::reduce(combiner, cut, {axis + 1}), axis);
    Dims shift(shape.size());
    shift[axis] = 1;
    const Value before =
        ops::narrow(ir::pad(totals, shift, Dims(shape.size()), identity), axis, 0, parts);
    const Value whole = ops::apply(combiner, {before, ir::scan(combiner, cut, axis + 1)});
    return ops::narrow(ir::reshape(whole, padded->shape()), axis, 0, length);
  });
}

/// A tree of narrow concats can be cut to fit the binding budget; one wide concat cannot.
Value nest_wide_concat(const Value& node, const Target& target) {
  const int widest = std::clamp(target.max_storage_buffers - 2, 2, 16);
  const ir::Values& pieces = node->inputs();
  if (std::ssize(pieces) <= widest) return nullptr;
  ir::Values runs;
  for (auto first = pieces.begin(); first != pieces.end();) {
    const auto last = std::ranges::next(first, widest, pieces.end());
    runs.push_back(ir::concat({first, last}, node->axis()));
    first = last;
  }
  return ir::concat(runs, node->axis());
}

}  // namespace

std::vector<ir::Rule> lowering_rules(const Target& target, const Tuning& tuning) {
  const auto choose_program = [=](const Match& match) -> Value {
    const auto choice = choose_matmul(*match.root(), target, tuning);
    if (!choice) return decompose(match);
    return choice->splits > 1 ? split_inner_axis(match.root(), choice->splits) : nullptr;
  };
  const auto decompose_unless_tiled = [=](const Match& match) {
    return choose_attention(*match.root(), target, tuning) ? nullptr : decompose(match);
  };
  return {
      ir::rule("conv", Pattern(Op::Conv), decompose),
      ir::rule("softmax", Pattern(Op::Softmax), decompose),
      ir::rule("normalise", Pattern(Op::Normalise), decompose),
      ir::rule("argsort", Pattern(Op::ArgSort), decompose),
      ir::rule("scatter", Pattern(Op::Scatter), decompose),
      ir::rule("attention", Pattern(Op::Attention), decompose_unless_tiled),
      ir::rule("fold_batch_into_rows", Pattern(Op::MatMul), fold_batch_into_rows),
      ir::rule("choose_matmul_program", Pattern(Op::MatMul), choose_program),
      ir::rule("split_long_reduction", Pattern(Op::Reduce),
               [=](const Match& match) { return split_long_reduction(match.root(), target); }),
      ir::rule("split_long_scan", Pattern(Op::Scan), split_long_scan),
      ir::rule("nest_wide_concat", Pattern(Op::Concat),
               [=](const Match& match) { return nest_wide_concat(match.root(), target); }),
  };
}

}  // namespace weft::codegen
