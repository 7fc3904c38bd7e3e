#include "compiler/select/select.h"

#include <algorithm>
#include <bit>

#include "compiler/codegen/launch.h"
#include "compiler/select/attention.h"
#include "compiler/select/matmul.h"
#include "compiler/select/padding.h"
#include "compiler/select/splitting.h"
#include "compiler/select/unshared.h"
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"
#include "graph/ops/update.h"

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

/// One workgroup folds a row. A few very long rows are folded in parts first.
Value split_long_reduction(const Value& node, const Target& target) {
  constexpr int64_t kLongRow = int64_t{1} << 17;
  constexpr int64_t kPartLength = int64_t{1} << 13;
  const int64_t columns = product(pick(node->input()->shape(), node->attributes().axes)).typical();
  if (columns < kLongRow || node->element_count().typical() >= target.compute_units) return nullptr;
  return split_reduction(node, std::min(columns / kPartLength, int64_t{8} * target.compute_units));
}

/// Whether a reduction is a vector times a matrix that is known at load.
bool multiplies_weights(const ir::Node& reduction) {
  const auto is_matrix = [](const Value& x) {
    return x->known_at_load() && ir::unbroadcast(x) == x;
  };
  return reduction.input()->op() == Op::Mul &&
         std::ranges::any_of(reduction.input()->inputs(), is_matrix);
}

/// A sum over a batch, as for a bias's gradient or a batch norm, has few results, which lie side by
/// side. A workgroup takes several of them, so only parts of the batch can fill the device.
Value split_reduction_over_batch(const Value& node, const Target& target) {
  constexpr int64_t kLongRow = 8192;
  constexpr int64_t kShortestPart = 128;
  constexpr int64_t kThreadsPerResult = 8;
  const int64_t results = node->element_count().typical();
  const int64_t columns = product(pick(node->input()->shape(), node->attributes().axes)).typical();
  const Dims& shape = node->shape();
  const bool is_outermost = product(std::span(shape).first(node->axis())) == 1;
  if (!is_outermost || results <= 1 || columns < kLongRow || multiplies_weights(*node))
    return nullptr;
  const int64_t parts =
      std::min(threads_to_fill(target) / (results * kThreadsPerResult), columns / kShortestPart);
  constexpr int64_t kFewestParts = 8;
  if (parts < kFewestParts) return nullptr;
  return split_reduction(node, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(parts))));
}

/// One workgroup scans a row, unless it is very long.
Value split_long_scan(const Match& match) {
  constexpr int64_t kLongRow = int64_t{1} << 16;
  constexpr int64_t kPartLength = int64_t{1} << 12;
  const Value& node = match.root();
  return node->dim(node->axis()).typical() < kLongRow ? nullptr : split_scan(node, kPartLength);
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

std::vector<ir::Rule> workgroup_rules(const Target& target, const Tuning& tuning) {
  const auto choose_program = [=](const Match& match) -> Value {
    const auto choice = choose_matmul(*match.root(), target, tuning);
    if (!choice) return decompose(match);
    const int splits = choice->choice.splits;
    return splits > 1 && !is_split(*match.root()) ? split_inner_axis(match.root(), splits)
                                                  : nullptr;
  };
  const auto decompose_unless_tiled = [=](const Match& match) {
    return choose_attention(*match.root(), target, tuning) ? nullptr : decompose(match);
  };
  // Gathering single elements would take far longer than matrix units do to multiply them.
  const auto pack_for_matrix_units = [=](const Match& match) {
    const Value& conv = match.root();
    const Dim depth = product(std::span(conv->input(1)->shape()).subspan(1));
    return tuning.allows_matrix_units(conv->dtype(), depth, target) ? pack_image(conv) : nullptr;
  };
  return {
      ir::rule("pack_image", Pattern(Op::Conv), pack_for_matrix_units),
      ir::rule("attention", Pattern(Op::Attention), decompose_unless_tiled),
      ir::rule("choose_matmul_program", Pattern(Op::MatMul), choose_program),
      ir::rule(
          "split_reduction_over_batch", Pattern(Op::Reduce),
          [=](const Match& match) { return split_reduction_over_batch(match.root(), target); }),
      ir::rule("split_long_reduction", Pattern(Op::Reduce),
               [=](const Match& match) { return split_long_reduction(match.root(), target); }),
      ir::rule("split_long_scan", Pattern(Op::Scan), split_long_scan),
      ir::rule("split_long_recurrence", Pattern(Op::Recurrence), split_long_scan),
  };
}

}  // namespace

std::vector<ir::Rule> lowering_rules(const Target& target, const Tuning& tuning) {
  const bool shares = target.has_compute && target.sharing_pays;
  std::vector<ir::Rule> rules = shares ? workgroup_rules(target, tuning) : unshared_rules(target);
  rules.insert(
      rules.begin(),
      {ir::rule("fold_batch_into_rows", Pattern(Op::MatMul), fold_batch_into_rows),
       ir::rule("multiply_integers_as_floats", Pattern(Op::MatMul),
                [](const Match& match) { return multiply_integers_as_floats(match.root()); })});
  rules.push_back(ir::rule("nest_wide_concat", Pattern(Op::Concat), [=](const Match& match) {
    return nest_wide_concat(match.root(), target);
  }));
  rules.push_back(ir::rule("update", Pattern(Op::Update), [](const Match& match) {
    return ops::update_mode(*match.root()) == ops::UpdateMode::InPlace ? nullptr : decompose(match);
  }));
  // Composites that no template takes whole.
  for (int i = 0; i < ir::kOpCount; ++i) {
    const ir::OpInfo& info = ir::info(static_cast<Op>(i));
    if (info.op_class != ir::OpClass::Composite || info.op == Op::MatMul ||
        info.op == Op::Attention || info.op == Op::Update) {
      continue;
    }
    rules.push_back(ir::rule(info.name, Pattern(info.op), decompose));
  }
  return rules;
}

}  // namespace weft::codegen
