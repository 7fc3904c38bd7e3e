#include "codegen/fragment/lowering.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "codegen/matmul_choice.h"
#include "codegen/splitting.h"
#include "ops/composites.h"
#include "ops/decompose.h"
#include "schedule/texels.h"

namespace weft::codegen::fragment {
namespace {

using ir::Match;
using ir::Op;
using ir::Pattern;
using ir::Value;
using kernel::kLanes;

/// The most steps that one thread should take over an axis. It bounds the time of the smallest
/// draw.
constexpr int64_t kLongestFold = 4096;

Value pad_to_quads(const Value& x, int axis) {
  return ops::pad_to(x, axis, ceil_div(x->dim(axis), kLanes) * kLanes, Scalar(0).to(x->dtype()));
}

/// A thread reads each tap again for every few outputs, so it pays to copy an image once into whole
/// texels of channels.
Value pack_image(const Match& match) {
  const Value& conv = match.root();
  const Value& image = conv->input(0);
  const Value& source = image->op() == Op::Pad ? image->input() : image;
  const bool is_packed = image->dim(1).divisible_by(kLanes) && source->op() != Op::Input;
  if (is_packed || conv->attributes().index != 1 || !is_float(conv->dtype())) return nullptr;
  std::vector<int> channels_last = axis_range(0, image->rank());
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  const Value packed = ir::materialise(ir::permute(pad_to_quads(image, 1), channels_last));
  return ir::with_inputs(conv, {ir::permute(packed, inverse_permutation(channels_last)),
                                pad_to_quads(conv->input(1), 1)});
}

/// Into how many parts to cut a fold of `length` steps that only `threads` threads would share.
int64_t count_parts(int64_t length, int64_t threads, const Target& target) {
  constexpr int64_t kShortestPart = 256;
  const int64_t to_fill = schedule::fragments_to_fill(target) / std::max<int64_t>(threads, 1);
  const auto useful = static_cast<uint64_t>(std::min(to_fill, length / kShortestPart));
  return std::max(static_cast<int64_t>(std::bit_floor(useful)), ceil_div(length, kLongestFold));
}

Value fit_product(const Value& node, const Target& target) {
  if (!is_worth_tiling(*node)) return ops::decompose(node);
  const Value& left = node->input(0);
  const Value& right = node->input(1);
  if (!left->dim(-1).divisible_by(kLanes)) {
    constexpr int64_t kManyColumns = 16;  // From here on, aligned rows repay a copy.
    const Value padded = pad_to_quads(left, -1);
    return ir::with_inputs(
        node, {node->dim(-1).typical() < kManyColumns ? padded : ir::materialise(padded),
               pad_to_quads(right, -2)});
  }
  if (!node->dim(-1).divisible_by(kLanes)) {
    return ops::narrow(ops::matmul(left, pad_to_quads(right, -1)), -1, 0, node->dim(-1));
  }
  if (is_split(*node)) return nullptr;
  const int64_t blocks = node->element_count().typical() / (int64_t{kLanes} * kLanes);
  const int64_t parts = count_parts(left->dim(-1).typical(), blocks, target);
  return parts > 1 ? split_inner_axis(node, parts) : nullptr;
}

Value fit_reduction(const Value& node, const Target& target) {
  const int64_t length = product(pick(node->input()->shape(), node->attributes().axes)).typical();
  // Vectors make a row four times as short, or leave a quarter of the threads.
  const int64_t parts = count_parts(length / 2, node->element_count().typical(), target);
  return parts > 1 ? split_reduction(node, parts) : nullptr;
}

/// Each element folds its row again, so rows must be very short.
Value fit_scan(const Match& match) {
  constexpr int64_t kPartLength = 16;
  const Value& node = match.root();
  return node->dim(node->axis()).bounds().max > 2 * kPartLength ? split_scan(node, kPartLength)
                                                                : nullptr;
}

}  // namespace

std::vector<ir::Rule> lowering_rules(const Target& target) {
  return {
      ir::rule("pack_image", Pattern(Op::Conv), pack_image),
      ir::rule("attention", Pattern(Op::Attention),
               [](const Match& match) { return ops::decompose(match.root()); }),
      ir::rule("fit_product", Pattern(Op::MatMul),
               [=](const Match& match) { return fit_product(match.root(), target); }),
      ir::rule("fit_reduction", Pattern(Op::Reduce),
               [=](const Match& match) { return fit_reduction(match.root(), target); }),
      ir::rule("fit_scan", Pattern(Op::Scan), fit_scan),
  };
}

}  // namespace weft::codegen::fragment
