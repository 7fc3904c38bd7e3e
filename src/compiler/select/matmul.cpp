// The algorithms for MatMul: tiled GEMM with or without split-K, GEMM in registers alone, and a
// reduction for matrix-vector products.
#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "base/math.h"
#include "compiler/select/algorithm.h"
#include "compiler/select/matmul_cost.h"
#include "compiler/select/matrix_axis.h"
#include "compiler/select/splitting.h"
#include "graph/ops/byte_matmul.h"
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"

namespace weft::selection {
namespace {

bool has_room_for_tiles(const ir::Node& matmul) {
  const int64_t rows = matmul.dim(-2).typical();
  const int64_t columns = matmul.dim(-1).typical();
  return std::min(rows, columns) > 2 && rows * columns > 64;
}

bool is_worth_tiling(const ir::Node& matmul) {
  return is_computed_as_float32(matmul.dtype()) && has_room_for_tiles(matmul);
}

/// Whether the right operand can be packed once, at load, in place of the weights that it is from.
/// Quantised weights would grow. So would a vocabulary's, if they are an embedding table too.
bool is_packed_at_load(const Value& right) {
  constexpr int64_t kVocabulary = 1 << 14;
  if (!right->known_at_load() || right->dim(-1).typical() > kVocabulary) return false;
  int64_t bytes = 0;
  for (const Value& node : ir::topological_order({right})) {
    if (node->property<ir::StoredForm>().is_final) return false;
    if (node->op() == Op::Weight) bytes += node->element_count().typical() * size_of(node->dtype());
  }
  // The margin is for an image's channels, which are padded from three to four.
  return std::cmp_less_equal(2 * right->element_count().typical() * size_of(right->dtype()),
                             3 * bytes);
}

/// Parts that are not whole steps need padding and edge checks, which only a long axis repays.
bool can_split(const Dim& depth, const GemmTiling& tiling, int splits) {
  constexpr int64_t kShortestPart = 64;
  constexpr int64_t kShortestPaddedPart = 256;
  const bool even = depth.divisible_by(int64_t{splits} * tile_of(tiling).back());
  return depth.typical() >= splits * (even ? kShortestPart : kShortestPaddedPart);
}

/// With several `splits`, this is split-K: a batch of shorter matmuls, and their sum.
Value gemm(const Value& node, const std::optional<GemmTiling>& tiling, int64_t splits) {
  if (splits == 1) return with_choice(node, {MatmulKernel{tiling}});
  const DType dtype = size_of(node->dtype()) < 4 ? DType::F32 : node->dtype();
  const Value parts = partial_products(node, splits, dtype);
  return sum_of_parts(with_choice(parts, {MatmulKernel{tiling, /*is_split_k=*/true}}), node);
}

/// The same on a packed right operand. The parts of split-K are whole blocks of the packing, so all
/// tilings and splits share one packed copy.
Value packed_gemm(const Value& node, const MatmulChoice& choice, const Target& target) {
  const ops::BlockOrder packing = PackedAxes(target).packing;
  Value left = node->input(0);
  Value right = ops::pack_matrix(node->input(1), packing);
  const MatmulKernel kernel{choice.tiling, choice.splits > 1};
  if (kernel.is_split_k) {
    const DType dtype = size_of(node->dtype()) < 4 ? DType::F32 : node->dtype();
    const int axis = node->rank() - 2;
    const Dim blocks = ceil_div(right->dim(axis), choice.splits);
    left = ops::swap_axes(
        cut_axis(ir::cast(left, dtype), axis + 1, choice.splits, blocks * packing.depth, 0), axis,
        axis + 1);
    right = ir::cast(cut_axis(right, axis, choice.splits, blocks, 0), dtype);
  }
  const Value product =
      with_choice(ops::packed_matmul(left, right, node->dim(-1), packing), {kernel});
  return kernel.is_split_k ? sum_of_parts(product, node) : product;
}

}  // namespace

/// Where every matrix of the batch meets the same right operand, the batch is just more rows.
void batch_as_rows(Problem& problem) {
  const Value& node = problem.node;
  const Value core = ir::unbroadcast(node->input(1));
  if (node->rank() == 2 || core->element_count() != core->dim(-2) * core->dim(-1) ||
      ops::multiplies_bytes(*node))
    return;
  problem.offer("batch as rows", kRequired, [&node, core] {
    const Value& right = node->input(1);
    const Dim rows = product(std::span(node->shape()).first(node->rank() - 1));
    const Value matrix = ir::expand(ir::reshape(core, {core->dim(-2), core->dim(-1)}),
                                    {right->dim(-2), right->dim(-1)});
    return ir::reshape(ops::matmul(ir::reshape(node->input(0), {rows, right->dim(-2)}), matrix),
                       node->shape());
  });
}

/// Quantised operands, on int8 tensor cores or by dot products of four bytes.
void integers_as_bytes(Problem& problem) {
  constexpr int64_t kLeastDepth = 32;
  constexpr int64_t kLeastWidth = 16;  // Repays storing the other operand as bytes.
  const Value& node = problem.node;
  const Target& target = problem.target;
  if (kIsBrowser || node->dtype() != DType::I32 || ops::multiplies_bytes(*node) ||
      !problem.has_workgroups() || (!target.has_byte_dot && !target.byte_matrix) ||
      !has_room_for_tiles(*node) || node->input()->dim(-1).typical() < kLeastDepth ||
      node->dim(-1).typical() < kLeastWidth) {
    return;
  }
  // A convolution's im2col matrix is stored. The margin leaves room for the largest size of a
  // class.
  if (2 * node->input()->element_count().typical() > target.max_binding_bytes) return;
  if (Value product = ops::as_byte_matmul(*node)) {
    problem.offer("integers as bytes", kRequired, [product] { return product; });
  }
}

/// Lets the float kernels multiply small integers, in parts whose float sums are exact.
void integers_as_floats(Problem& problem) {
  constexpr int64_t kExactOperand = 1 << 11;  // Even if tensor cores round it to float16.
  constexpr int64_t kExactSum = 1 << 24;
  constexpr int64_t kShortestPart = 64;
  const Value& node = problem.node;
  if (is_float(node->dtype()) || ops::multiplies_bytes(*node) || !has_room_for_tiles(*node)) return;
  int64_t largest_term = 1;
  for (const Value& operand : node->inputs()) {
    const Interval& range = operand->range();
    if (!Interval{-kExactOperand, kExactOperand}.contains(range)) return;
    largest_term *= std::max({-range.min, range.max, int64_t{1}});
  }
  const int64_t longest_part = kExactSum / largest_term / kShortestPart * kShortestPart;
  if (longest_part == 0) return;
  const int64_t parts = ceil_div(node->input()->dim(-1).bounds().max, longest_part);
  problem.offer("integers as floats", kRequired, [&node, parts] {
    const Value partial = ir::cast(partial_products(node, parts, DType::F32), DType::I32);
    return sum_of_parts(ir::cast(partial, node->dtype()), node);
  });
}

/// Tiles in shared memory, multiplied by plain arithmetic or on tensor cores.
void tiled_gemm(Problem& problem) {
  const Value& node = problem.node;
  const bool in_bytes = !kIsBrowser && ops::multiplies_bytes(*node);
  if (!problem.candidates.empty() || !problem.has_workgroups() ||
      (!in_bytes && !is_computed_as_float32(node->dtype()))) {
    return;
  }
  const Target& target = problem.target;
  const Dim& depth = node->input()->dim(-1);
  const auto offer = [&](const MatmulChoice& choice, double cost) {
    problem.offer(name_of(choice), cost, [&node, &target, choice] {
      return !kIsBrowser && std::holds_alternative<PackedTiling>(choice.tiling)
                 ? packed_gemm(node, choice, target)
                 : gemm(node, choice.tiling, choice.splits);
    });
  };
  const std::optional<MatmulChoice>& forced = problem.options.matmul;
  if (forced && fits(forced->tiling, target)) return offer(*forced, kRequired);

  const GemmSizes sizes{product(std::span(node->shape()).first(node->rank() - 2)).typical(),
                        node->dim(-2).typical(), node->dim(-1).typical(), depth.typical()};
  const auto offer_all = [&](GemmKernel kernel) {
    // A tiling for tensor cores counts its depth in halves, two to a word of bytes.
    const Dim length = depth * (in_bytes && kernel != GemmKernel::Plain ? 2 : 1);
    for (const TilingCost& cost : tilings_for(target, kernel)) {
      for (const int splits : kSplits) {
        if (splits > 1 && !can_split(length, cost.tiling, splits)) continue;
        offer({cost.tiling, splits},
              estimate_time({sizes.batch, sizes.rows, sizes.columns, length.typical()}, cost,
                            splits, target));
      }
    }
  };
  const auto set_key = [&](std::string_view work) {
    problem.set_key(work, {sizes.batch, sizes.rows, sizes.columns, sizes.depth});
  };
  if (in_bytes) {
    set_key("matmul i8");
    return offer_all(target.byte_matrix ? GemmKernel::TensorCores : GemmKernel::Plain);
  }
  const bool on_tensor_cores = problem.allows_tensor_cores(operand_type(*node, 2), depth);
  // Even one row takes the packed weights, so that no size of input needs a second copy of them.
  if (on_tensor_cores && sizes.columns > 2 && is_packed_at_load(node->input(1))) {
    set_key("matmul f16 weights");
    offer_all(GemmKernel::Packed);
  }
  if (!problem.candidates.empty() || !is_worth_tiling(*node)) return;
  set_key(on_tensor_cores ? "matmul f16" : "matmul f32");
  if (on_tensor_cores) offer_all(GemmKernel::TensorCores);
  if (problem.candidates.empty()) offer_all(GemmKernel::Plain);
}

/// Each thread computes a block straight from the buffers, in whole vectors.
void register_gemm(Problem& problem) {
  const Value& node = problem.node;
  if (!problem.candidates.empty() || problem.has_workgroups() || !is_worth_tiling(*node)) return;
  problem.offer("registers", kRequired, [&node, &target = problem.target] {
    const Value& left = node->input(0);
    const Value& right = node->input(1);
    if (!left->dim(-1).divisible_by(kLanes)) {
      constexpr int64_t kManyColumns = 16;  // From here on, aligned rows repay a copy.
      const Value padded = pad_to_vectors(left, -1);
      return ir::with_inputs(
          node, {node->dim(-1).typical() < kManyColumns ? padded : ir::materialise(padded),
                 pad_to_vectors(right, -2)});
    }
    if (!node->dim(-1).divisible_by(kLanes)) {
      return ops::narrow(ops::matmul(left, pad_to_vectors(right, -1)), -1, 0, node->dim(-1));
    }
    const int64_t blocks = node->element_count().typical() / (int64_t{kLanes} * kLanes);
    return gemm(node, std::nullopt,
                parts_for_lone_threads(left->dim(-1).typical(), blocks, target));
  });
}

/// GEMV, and whatever else no tiling suits. The reduction has candidates of its own.
void matmul_as_reduction(Problem& problem) {
  if (!problem.candidates.empty()) return;
  problem.offer("reduction", kRequired, [&node = problem.node] { return ops::decompose(node); });
}

}  // namespace weft::selection
