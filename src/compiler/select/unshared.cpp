#include "compiler/select/unshared.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "compiler/schedule/texels.h"
#include "compiler/select/matmul.h"
#include "compiler/select/padding.h"
#include "compiler/select/splitting.h"
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"

namespace weft::codegen {
namespace {

using ir::Match;
using ir::Op;
using ir::Pattern;
using ir::Value;
using kernel::kLanes;

/// The most steps that one thread should take over an axis. It bounds the time of the smallest
/// draw.
constexpr int64_t kLongestFold = 4096;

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

std::vector<ir::Rule> unshared_rules(const Target& target) {
  return {
      // A thread reads each tap again for every few outputs.
      ir::rule("pack_image", Pattern(Op::Conv),
               [](const Match& match) { return pack_image(match.root()); }),
      ir::rule("attention", Pattern(Op::Attention),
               [](const Match& match) { return ops::decompose(match.root()); }),
      ir::rule("fit_product", Pattern(Op::MatMul),
               [=](const Match& match) { return fit_product(match.root(), target); }),
      ir::rule("fit_reduction", Pattern(Op::Reduce),
               [=](const Match& match) { return fit_reduction(match.root(), target); }),
      ir::rule("fit_scan", Pattern(Op::Scan), fit_scan),
      ir::rule("fit_recurrence", Pattern(Op::Recurrence), fit_scan),
  };
}

}  // namespace weft::codegen
