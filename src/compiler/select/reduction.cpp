// The algorithms for Reduce, Scan and Recurrence: one pass over each row, or two passes over its
// parts. Matrix-vector products, softmax and the norms all arrive here as reductions.
#include <algorithm>
#include <bit>

#include "base/error.h"
#include "compiler/select/algorithm.h"
#include "compiler/select/splitting.h"
#include "compiler/select/two_pass_reduction.h"
#include "graph/ops/quantised.h"

namespace weft::selection {
namespace {

/// Below this many elements, a kernel's time is its launch, and tuning has nothing to find.
constexpr int64_t kFewestToTune = 1 << 16;

int64_t row_length(const ir::Node& reduction) {
  return product(pick(reduction.input()->shape(), reduction.attributes().axes)).typical();
}

bool is_worth_tuning(const Problem& problem) {
  return problem.has_workgroups() &&
         problem.node->input()->element_count().typical() >= kFewestToTune;
}

/// The bits that are stored for each element of `x`, if it is a quantised matrix, or else zero.
int packed_bits_of(const Value& x) {
  const ir::Node* node = x.get();
  // Integer operands arrive less their zero points.
  while (ir::is_view(node->op()) || node->op() == Op::Cast ||
         (node->op() == Op::Sub && is_integer(node->dtype()))) {
    if (node->op() == Op::Expand) return 0;  // The vector, which each row reads again.
    node = node->input().get();
  }
  if (node->op() == Op::Dequantise) return node->property<ops::Quantisation>().bits;
  return node->dtype() == DType::I8 || node->dtype() == DType::U8 ? 8 : 0;
}

/// Whether a reduction is a vector times a matrix that is known at load.
bool multiplies_weights(const ir::Node& reduction) {
  const auto is_matrix = [](const Value& x) {
    return x->known_at_load() && ir::unbroadcast(x) == x;
  };
  return reduction.input()->op() == Op::Mul &&
         std::ranges::any_of(reduction.input()->inputs(), is_matrix);
}

/// The length of the parts for a first pass, or zero if one pass keeps the device as busy.
int64_t preferred_part(const ir::Node& node, const ReductionRuns& runs, const Target& target) {
  const int64_t rows = node.element_count().typical();
  const int64_t length = row_length(node);
  if (runs.has_contiguous_rows()) {
    // One workgroup reduces a row, so a few very long rows leave the device idle.
    constexpr int64_t kLongRow = int64_t{1} << 17;
    constexpr int64_t kPart = int64_t{1} << 13;
    return length >= kLongRow && rows < target.compute_units ? kPart : 0;
  }
  // A workgroup takes a cache line of results, so only so many threads can share each. A part is
  // then as long as they hold in registers.
  constexpr int64_t kLongColumn = 2048;
  constexpr int64_t kPart = 256;
  constexpr int64_t kManyElements = 1 << 20;
  constexpr int64_t kThreadsPerResult = 8;
  const bool is_idle = rows * kThreadsPerResult < target.threads_to_fill() &&
                       length >= kLongColumn && !runs.is_interleaved();
  if (!is_idle && !(runs.is_interleaved() && kLanes * rows * length >= kManyElements)) return 0;
  return rows * length >= kManyElements ? kPart : kPart / 4;
}

}  // namespace

void two_pass_reduction(Problem& problem) {
  const Value& node = problem.node;
  const Target& target = problem.target;
  const int64_t rows = node->element_count().typical();
  const int64_t length = row_length(*node);
  if (!problem.has_workgroups()) {
    // Vectors make a row four times as short, or leave a quarter of the threads.
    const int64_t parts = parts_for_lone_threads(length / 2, rows, target);
    if (parts <= 1) return;
    return problem.offer("two passes", kRequired,
                         [&node, parts] { return split_reduction(node, parts); });
  }
  constexpr int64_t kShortRow = 256;
  if (!is_worth_tuning(problem) || length < kShortRow || multiplies_weights(*node)) return;
  const ReductionRuns runs(node, problem.strides);
  const auto offer = [&](int64_t part, double cost) {
    if (part == 0 || runs.divisible_length() < 2 * part) return;
    problem.offer(fmt::format("two passes, parts of {}", part), cost,
                  [runs, part] { return runs.in_parts(part); });
  };
  const int64_t best = preferred_part(*node, runs, target);
  offer(best, kPreferred);
  if (rows >= int64_t{16} * target.compute_units) return;
  for (const int64_t part : {256, 2048}) {
    if (part != best) offer(part, kAlternative);
  }
}

void one_pass_reduction(Problem& problem) {
  const Value& node = problem.node;
  const Value& terms = node->input();
  const int bits = terms->op() != Op::Mul
                       ? 0
                       : std::max(packed_bits_of(terms->input(0)), packed_bits_of(terms->input(1)));
  const bool is_innermost = product(std::span(node->shape()).subspan(node->axis())) == 1;
  const int64_t length = row_length(*node);
  const std::string work = terms->op() != Op::Mul ? "reduce"
                           : bits > 0             ? fmt::format("dot q{}", bits)
                                                  : "dot";
  problem.set_key(work + (is_innermost ? " rows" : " columns"),
                  {node->element_count().typical(), length});
  const auto offer = [&](std::string name, double cost, int threads) {
    problem.offer(std::move(name), cost, [&node, threads, bits] {
      return with_choice(node, {ReduceKernel{threads, bits}});
    });
  };
  offer("one pass", kPreferred, 0);
  if (!is_worth_tuning(problem)) return;
  for (const int threads : {8, 32, 128, 512}) {
    if (length >= int64_t{threads} * kLanes && threads <= problem.target.max_workgroup_threads) {
      offer(fmt::format("one pass, {} threads a row", threads), kAlternative, threads);
    }
  }
}

void two_pass_scan(Problem& problem) {
  const Value& node = problem.node;
  const Dim& length = node->dim(node->axis());
  const auto offer = [&](int64_t part_length, double cost) {
    problem.offer(fmt::format("two passes, parts of {}", part_length), cost,
                  [&node, part_length] { return split_scan(node, part_length); });
  };
  if (!problem.has_workgroups()) {
    constexpr int64_t kPartLength = 16;  // Each element reduces its part again, so parts are short.
    if (length.bounds().max > 2 * kPartLength) offer(kPartLength, kRequired);
    return;
  }
  constexpr int64_t kLongRow = int64_t{1} << 16;
  constexpr int64_t kPartLength = int64_t{1} << 12;
  if (length.typical() < 2 * kPartLength) return;
  problem.set_key(ir::info(node->op()).name,
                  {node->element_count().typical() / length.typical(), length.typical()});
  offer(kPartLength, length.typical() >= kLongRow ? kPreferred : kAlternative);
}

void one_pass_scan(Problem& problem) {
  problem.offer("one pass", kPreferred,
                [&node = problem.node] { return with_choice(node, {ReduceKernel{}}); });
}

}  // namespace weft::selection
