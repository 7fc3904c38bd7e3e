// The algorithms for a MatMul whose right operand is a GroupedMatrix: GEMV for a few rows, and GEMM
// on tensor cores that dequantises in registers. Where neither applies, any other algorithm reads
// the decomposition.
#include <fmt/format.h>

#include "base/math.h"
#include "base/os/platform.h"
#include "compiler/select/algorithm.h"
#include "compiler/select/matmul_cost.h"
#include "compiler/select/splitting.h"
#include "graph/ops/grouped.h"
#include "graph/ops/rearrange.h"

namespace weft::selection {
namespace {

using ops::GroupedMatrix;

constexpr int kRun = GemvTiling::kRun;

std::optional<GroupedMatrix> transposed_grouped(const Value& right) {
  if (right->op() != Op::Permute) return std::nullopt;
  return right == ops::swap_axes(right->input(), -1, -2) ? ops::as_grouped(*right->input())
                                                         : std::nullopt;
}

/// `x`, stored such that threads which take neighbouring runs of a row load neighbouring vectors.
Value with_interleaved_runs(const Value& x) {
  const int last = x->rank() - 1;
  const Value runs = ops::split_axis(x, last, {x->dim(last) / kRun, kRun / kLanes, kLanes});
  const Value stored = ir::materialise(ops::swap_axes(runs, last, last + 1));
  return ir::reshape(ops::swap_axes(stored, last, last + 1), x->shape());
}

/// `x` as `rest * factors`, where the factors have one number for each row, or are null.
struct RowScaled {
  Value rest;
  Value factors;
};

RowScaled without_row_factors(const Value& x, int depth = 3) {
  if (depth > 0 && x->op() == Op::Reshape && x->input()->dim(-1) == x->dim(-1)) {
    const auto [rest, factors] = without_row_factors(x->input(), depth - 1);
    if (!factors) return {x};
    return {ir::reshape(rest, x->shape()),
            ir::reshape(factors, ops::joined(ops::extents(x, 0, x->rank() - 1), {1}))};
  }
  if (x->op() == Op::Div && ir::unbroadcast(x->input(1))->dim(-1) == 1) {
    return {x->input(0), ops::div(1, ops::narrow(x->input(1), -1, 0, 1))};
  }
  for (size_t side = 0; depth > 0 && x->op() == Op::Mul && side < 2; ++side) {
    const Value& other = x->input(1 - side);
    if (ir::unbroadcast(x->input(side))->dim(-1) == 1)
      return {other, ops::narrow(x->input(side), -1, 0, 1)};
    const auto [rest, factors] = without_row_factors(x->input(side), depth - 1);
    if (factors) return {ops::mul(rest, other), factors};
  }
  return {x};
}

/// A norm's factor is applied after the product, so that the two kernels need not wait for each
/// other.
Value quantised_gemv(const Value& node, const GroupedMatrix& matrix, const GemvTiling& tiling) {
  const auto [rest, factors] = without_row_factors(node->input(0));
  const Value left = tiling.cluster_size > 1 ? with_interleaved_runs(rest) : rest;
  const Value product = with_choice(ops::grouped_matmul(left, matrix), {tiling});
  return factors ? ops::mul(product, factors) : product;
}

/// The preferred clusters are the smallest that fill the device, since their sums cost least.
void offer_gemvs(Problem& problem, const GroupedMatrix& matrix, const GemmSizes& sizes) {
  constexpr int kUsualThreads = 128;
  constexpr int kWholeCacheLines = 32;  // In threads.
  const Target& target = problem.target;
  const int rows = static_cast<int>(std::min<int64_t>(sizes.rows, kLanes));
  const int64_t quads = sizes.batch * ceil_div(sizes.rows, rows) * ceil_div(sizes.columns, kLanes);
  const int most = std::min(2 * kUsualThreads, target.max_workgroup_threads);
  const int widest =
      problem.has_workgroups() ? power_of_two_within(3 * sizes.depth / kRun / 2, most) : 1;
  int best = std::min(kWholeCacheLines, widest);
  while (best < widest && quads * best < target.threads_to_fill()) best *= 2;
  for (const int size : {best, best / 2, best * 2}) {
    if (size < 1 || size > widest) continue;
    const GemvTiling tiling{rows, std::max(std::min(kUsualThreads, most) / size, 1), size};
    problem.offer(
        fmt::format("gemv, {} threads a column", size), size == best ? kPreferred : kAlternative,
        [&node = problem.node, matrix, tiling] { return quantised_gemv(node, matrix, tiling); });
  }
}

Value quantised_gemm(const Value& node, const GroupedMatrix& matrix, const MatmulChoice& choice) {
  const Choice kernel{MatmulKernel{choice.tiling, choice.splits > 1}};
  if (choice.splits == 1) return with_choice(ops::grouped_matmul(node->input(0), matrix), kernel);
  const auto cut = [&](const Value& x) {
    return ops::swap_axes(ops::split_groups(x, x->rank() - 1, choice.splits), -3, -2);
  };
  return sum_of_parts(
      with_choice(ops::grouped_matmul(cut(node->input(0)), matrix.map(cut)), kernel), node);
}

void offer_gemms(Problem& problem, const GroupedMatrix& matrix, const GemmSizes& sizes) {
  for (const TilingCost& cost : tilings_for(problem.target, GemmKernel::Quantised)) {
    for (const int splits : kSplits) {
      if (splits > 1 && sizes.depth % (int64_t{splits} * tile_of(cost.tiling).back()) != 0)
        continue;
      const MatmulChoice choice{cost.tiling, splits};
      problem.offer(
          name_of(choice), estimate_time(sizes, cost, splits, problem.target),
          [&node = problem.node, matrix, choice] { return quantised_gemm(node, matrix, choice); });
    }
  }
}

}  // namespace

void quantised_matmul(Problem& problem) {
  if (!kHasLanguageModels) return;
  constexpr int64_t kRowsForGemv = 16;  // Beyond these, plain tiles dequantise less often.
  const Value& node = problem.node;
  const std::optional<GroupedMatrix> matrix = transposed_grouped(node->input(1));
  if (!matrix || !problem.target.has_compute) return;
  const Dim& depth = node->input()->dim(-1);
  const GemmSizes sizes{product(std::span(node->shape()).first(node->rank() - 2)).typical(),
                        node->dim(-2).typical(), node->dim(-1).typical(), depth.typical()};
  problem.set_key("matmul " + describe(matrix->format),
                  {sizes.batch, sizes.rows, sizes.columns, sizes.depth});
  if (const auto& forced = problem.options.matmul; forced && fits(forced->tiling, problem.target)) {
    const auto* packed = std::get_if<PackedTiling>(&forced->tiling);
    if (packed == nullptr || packed->run == kOctet) return;
    return problem.offer(name_of(*forced), kRequired, [&node, matrix, forced] {
      return quantised_gemm(node, *matrix, *forced);
    });
  }
  if (sizes.rows > 2 && problem.allows_tensor_cores(node->dtype(), depth)) {
    offer_gemms(problem, *matrix, sizes);
  }
  // A software driver's plain tiles would dequantise for each block of results.
  const bool has_few_rows = sizes.rows <= kRowsForGemv || !problem.has_workgroups();
  if (problem.candidates.empty() && has_few_rows) offer_gemvs(problem, *matrix, sizes);
}

}  // namespace weft::selection
