#include "compiler/codegen/sweep.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/codegen/ggml_samples.h"
#include "compiler/select/matmul_cost.h"
#include "compiler/select/matrix_axis.h"
#include "graph/ir/print.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/quantised.h"
#include "graph/ops/recurrent.h"
#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "graph/ops/update.h"
#include "graph/ops/winograd.h"
#include "support/arguments.h"
#include "support/environment.h"

namespace weft::testing {
namespace {

using ir::Op;
using ir::Value;
using selection::GemmKernel;
using selection::MatmulTiling;
using selection::MatrixTiling;

constexpr uint64_t kUsualRounds = 2;
constexpr uint64_t kSmallRounds = 4;

/// One graph for one device. Its elements are such that sums and products are exact. Each random
/// choice is a statement of its own, or in braces, so that all compilers make them in one order.
struct Trial {
  Trial(uint64_t seed, uint64_t round, const Target& device_target)
      : engine(seed),
        is_small(round < kSmallRounds),
        is_aligned(round % 2 == 1),
        target(device_target) {
    // Launch geometry depends on it, and any value is right.
    target.compute_units = one_of({target.compute_units, 1, 132});
  }

  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[engine() % choices.size()];
  }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return one_of(std::vector(choices));
  }
  bool one_in(uint64_t count) { return engine() % count == 0; }

  int awkward(int tile) {
    if (is_aligned) return one_of({tile, 2 * tile});
    return one_of({1, 2, 3, 7, 13, std::max(tile - 1, 1), tile, tile + 1, tile + 4, 2 * tile + 2});
  }

  /// Awkward, and at times known only to the run.
  Dim extent(int tile) {
    const int value = awkward(tile);
    if (!one_in(3)) return value;
    const int unit = value % 4 == 0 && one_in(2) ? 4 : 1;
    const std::string name = "s" + std::to_string(arguments.sizes().size());
    return unit * arguments.size(name, {1, 4 * tile / unit + 16}, value / unit);
  }

  DType any_number() {
    using enum DType;
    return one_of({F32, F32, F32, F16, BF16, I8, U16, I32, I64});
  }

  /// At times it lies with its last two axes swapped.
  Value input(Dims shape, DType dtype) {
    if (shape.size() < 2 || !one_in(3)) return arguments.input(shape, dtype, {Spread::Coarse});
    std::swap(shape.back(), shape[shape.size() - 2]);
    return ops::swap_axes(arguments.input(shape, dtype, {Spread::Coarse}), -1, -2);
  }

  std::mt19937_64 engine;
  bool is_small;
  bool is_aligned;  // Whole tiles on every axis, as in most models, take the vector paths.
  Target target;
  Arguments arguments;
  selection::Options tuning;
  double tolerance = 0;
};

Value swept_product(Trial& trial, const selection::GemmTiling& tiling, int splits, DType dtype) {
  trial.tuning.matmul = {tiling, splits};
  const auto [rows, columns, depth] = tile_of(tiling);
  const Dims sizes{trial.one_of({1, 1, 3}), trial.extent(rows), trial.extent(columns),
                   trial.extent(depth * splits)};
  const Value left = trial.input({sizes[0], sizes[1], sizes[3]}, dtype);
  Value product = ops::matmul(left, trial.input({sizes[0], sizes[3], sizes[2]}, dtype));
  // A float16 product may be rounded before what follows it.
  if (dtype != DType::F32) return product;
  return ops::add(product, trial.input({sizes[2]}, dtype));
}

Value plain_product(Trial& trial, bool sliced, int splits) {
  std::vector<selection::GemmTiling> tilings{MatmulTiling{4, 2, 1, 1, 8, sliced ? 2 : 1}};
  for (const selection::TilingCost& cost :
       selection::tilings_for(trial.target, GemmKernel::Plain)) {
    const bool has_slices = std::get<MatmulTiling>(cost.tiling).slices > 1;
    if (!trial.is_small && has_slices == sliced) tilings.push_back(cost.tiling);
  }
  const selection::GemmTiling tiling = trial.one_of(tilings);
  return swept_product(trial, tiling, splits, trial.one_in(4) ? DType::F16 : DType::F32);
}

Value split_product(Trial& trial) {
  if (trial.target.has_compute) {
    const bool sliced = trial.one_in(2);
    return plain_product(trial, sliced, trial.one_of({2, 3, 64}));
  }
  const Dims sizes{trial.extent(12), trial.extent(8), trial.extent(4096)};
  const Value left = trial.input({sizes[0], sizes[2]}, DType::F32);
  return ops::matmul(left, trial.input({sizes[2], sizes[1]}, DType::F32));
}

Value unshared_product(Trial& trial) {
  trial.target.has_fast_shared_memory = false;
  return plain_product(trial, false, 1);
}

Value product_on_units(Trial& trial) {
  std::vector<selection::GemmTiling> tilings{MatrixTiling{2, 1, 16, 16, 16}};
  for (const selection::TilingCost& cost :
       selection::tilings_for(trial.target, GemmKernel::TensorCores)) {
    if (!trial.is_small) tilings.push_back(cost.tiling);
  }
  const selection::GemmTiling tiling = trial.one_of(tilings);
  return swept_product(trial, tiling, trial.one_of({1, 1, 3}), DType::F16);
}

Value packed_product(Trial& trial) {
  std::vector<selection::GemmTiling> tilings{smallest_packed(trial.target, 2, 1, 1),
                                             smallest_packed(trial.target, 1, 2, 2)};
  for (const selection::TilingCost& cost :
       selection::tilings_for(trial.target, GemmKernel::Packed)) {
    if (!trial.is_small) tilings.push_back(cost.tiling);
  }
  const selection::GemmTiling tiling = trial.one_of(tilings);
  return swept_product(trial, tiling, trial.one_of({1, 1, 3}), DType::F16);
}

/// Quantised operands, with a zero point for the whole of one, for each of its lines, or none.
Value byte_product(Trial& trial, GemmKernel kernel) {
  trial.target.has_fast_shared_memory = true;
  std::vector<selection::GemmTiling> tilings;
  for (const auto& cost : selection::tilings_for(trial.target, kernel))
    tilings.push_back(cost.tiling);
  const selection::GemmTiling tiling = trial.one_of(tilings);
  trial.tuning.matmul = {tiling, trial.one_of({1, 1, 3})};
  const auto [rows, columns, depth] = tile_of(tiling);
  const Dims sizes{trial.one_of({1, 2}), trial.extent(rows), trial.extent(columns),
                   trial.extent(2 * depth)};
  const auto operand = [&](const Dims& shape, const Dims& lines) {
    const DType dtype = trial.one_of({DType::I8, DType::U8});
    const Value codes = trial.arguments.input(shape, dtype);
    if (trial.one_in(3)) return ops::centred(codes, nullptr);
    return ops::centred(codes, trial.arguments.input(trial.one_of({Dims{}, lines}), dtype));
  };
  const Value left = operand({sizes[0], sizes[1], sizes[3]}, {sizes[1], 1});
  return ops::matmul(left, operand({sizes[0], sizes[3], sizes[2]}, {sizes[2]}));
}

/// `sizes` are the rows, the columns and the depth.
Value grouped_product(Trial& trial, const GgmlSample& sample, const Dims& sizes) {
  const Value matrix =
      sample_matrix(trial.arguments, sample, {sizes[1].offset(), sizes[2].offset()}).grouped;
  const Value left = ops::mul(trial.input({sizes[0], sizes[2]}, DType::F32), 1.0 / 16);
  return ops::matmul(left, ops::swap_axes(matrix, 0, 1));
}

Value grouped_gemv(Trial& trial) {
  trial.tolerance = 1e-4;
  const GgmlSample& sample = kGgmlSamples[trial.engine() % std::size(kGgmlSamples)];
  return grouped_product(trial, sample,
                         {trial.one_of({1, 1, 2}), trial.awkward(8), trial.one_of({256, 768})});
}

Value grouped_product_on_units(Trial& trial) {
  trial.tolerance = 1e-3;
  const int size = trial.target.matrix.value().rows;
  const selection::PackedAxes axes(trial.target, /*run=*/16);
  const selection::PackedTiling tiling{
      {1, 1, size, axes.result_columns.period(), axes.depth.period(), 1}, /*run=*/16};
  trial.tuning.matmul = {tiling, trial.one_of({1, 2})};
  const GgmlSample& sample = kGgmlSamples[trial.engine() % std::size(kGgmlSamples)];
  return grouped_product(trial, sample, {trial.extent(size) + 2, trial.awkward(size), 256});
}

Value swept_reduction(Trial& trial) {
  const int longest = trial.one_of({8, 32, 256, 2048});
  const Dims shape{trial.extent(4), trial.extent(longest), trial.one_in(2) ? 1 : trial.extent(8)};
  const std::vector<int> axes = trial.one_of<std::vector<int>>({{1}, {1}, {1, 2}, {0, 2}, {0, 1}});
  if (trial.one_in(4)) {
    trial.tolerance = 1e-5;
    return ops::normalise(trial.input(shape, DType::F32), axes, 0.25);
  }
  const Op combiner = trial.one_of({Op::Add, Op::Add, Op::Min, Op::Max});
  return ops::reduce(combiner, trial.input(shape, trial.any_number()), axes, false);
}

Value swept_windows(Trial& trial, bool has_filters) {
  const int channels = trial.awkward(4);
  const DType dtype = trial.any_number();
  const Value image = trial.input({2, channels, trial.extent(4), trial.extent(8)}, dtype);
  const Dims taps{trial.one_of({1, 2, 3, 7}), trial.one_of({2, 3, 5, 9})};
  const ops::Sliding sliding{.strides = {trial.one_of({1, 2}), trial.one_of({1, 1, 2})},
                             .pad_before = {taps[0] / 2, taps[1] / 2},
                             .pad_after = {(taps[0] - 1) / 2, (taps[1] - 1) / 2}};
  if (!has_filters) return ops::pool(trial.one_of({Op::Max, Op::Add}), image, taps, sliding);
  return ops::conv(image, trial.input({channels, 1, taps[0], taps[1]}, dtype), sliding, channels);
}

Value swept_attention(Trial& trial, const selection::AttentionChoice& tiling, int queries, int keys,
                      DType dtype) {
  trial.tuning.attention = tiling;
  trial.tolerance = dtype == DType::F32 ? 1e-5 : 1e-3;
  const int head = trial.is_small ? 8 : 32;
  // So many keys get a summary of their masks.
  const Dims sizes{trial.extent(queries), trial.extent(trial.one_in(3) ? 260 : keys),
                   trial.awkward(head), trial.awkward(head)};
  ops::Attention parts{trial.input({2, sizes[0], sizes[2]}, dtype),
                       trial.input({2, sizes[1], sizes[2]}, dtype),
                       trial.input({2, sizes[1], sizes[3]}, dtype)};
  parts.scale = 0.25;
  if (trial.one_in(2)) parts.bias = trial.input({sizes[0], sizes[1]}, dtype);
  if (trial.one_in(2)) parts.keep = ops::causal_mask(sizes[0], sizes[1], trial.one_of({0, keys}));
  // The steps of the backward pass run on the plain kernel alone.
  if (!std::holds_alternative<selection::AttentionTiling>(tiling) || trial.one_in(2)) {
    return ops::attention(parts);
  }
  using enum ops::AttentionResult;
  trial.tolerance = 1e-4;
  parts.softcap = trial.one_of({0, 2});
  parts.result = trial.one_of({Statistics, WeightedSum, SlopeSum});
  if (parts.result == Statistics) parts.values = ir::full({sizes[1], 4}, 0.0F);
  if (parts.result != Statistics) parts.maxima = ops::add(trial.input({sizes[1]}, dtype), 3);
  if (parts.result == SlopeSum) {
    parts.slopes = {trial.input({2, sizes[0], 6}, dtype), trial.input({2, sizes[1], 6}, dtype),
                    trial.input({sizes[0], 1}, dtype)};
  }
  return ops::attention(parts);
}

Value tiled_attention(Trial& trial) {
  using Tiling = selection::AttentionTiling;
  const Tiling tiling = trial.one_of(trial.is_small ? std::vector<Tiling>{{2, 2}, {2, 2, 4}}
                                                    : std::vector<Tiling>{{8, 16},
                                                                          {4, 32},
                                                                          {4, 16},
                                                                          {8, 8},
                                                                          {4, 8},
                                                                          {4, 4},
                                                                          {2, 4},
                                                                          {16, 16, 32},
                                                                          {8, 16, 32},
                                                                          {4, 32, 8},
                                                                          {4, 8, 16}});
  trial.target.has_many_registers = trial.one_in(2);
  return swept_attention(trial, tiling, tiling.queries(), tiling.keys(), DType::F32);
}

Value attention_by_rows(Trial& trial) {
  const int threads = trial.is_small ? 64 : trial.one_of({64, 128, 256, 512, 1024});
  return swept_attention(trial, selection::RowAttentionTiling{threads}, 1, threads / 4, DType::F32);
}

Value attention_on_units(Trial& trial, bool is_direct) {
  if (!is_direct) trial.target.matrix_registers.reset();
  const selection::MatrixAttentionTiling tiling{
      trial.is_small ? 2 : trial.one_of({2, 4, 8, 16}),
      trial.is_small ? 32 : trial.one_of({16, 32, 64, 128}), is_direct ? trial.one_of({1, 2}) : 1};
  const int queries = tiling.subgroups * tiling.row_blocks * trial.target.matrix->rows;
  return swept_attention(trial, tiling, queries, tiling.keys, DType::F16);
}

Value swept_scan(Trial& trial) {
  const int longest = trial.one_of({16, 64, 1024});
  const Dims shape{trial.extent(4), trial.extent(longest), trial.one_in(2) ? 1 : trial.extent(8)};
  if (trial.one_in(4)) {
    trial.tolerance = 1e-5;
    const Value decay = trial.input(shape, DType::F32);
    return ir::recurrence(decay, trial.input(shape, DType::F32), 1);
  }
  const Op combiner = trial.one_of({Op::Add, Op::Add, Op::Max});
  return ir::scan(combiner, trial.input(shape, trial.any_number()), 1);
}

Value swept_update(Trial& trial) {
  const DType dtype = trial.any_number();
  Dims shape{trial.one_of({1, 3}), trial.extent(8), trial.extent(4)};
  const Value base = trial.arguments.input(shape, dtype);
  const int axis = trial.one_of({1, 1, 2});
  shape[axis] = trial.extent(4);
  const Value start =
      trial.arguments.input({trial.one_in(2) ? 1 : shape[0]}, DType::I32, {Spread::Coarse});
  return ops::update(base, trial.input(shape, dtype), start, axis, ops::UpdateMode::InPlace);
}

Value swept_map(Trial& trial) {
  // A grid this small must be folded.
  if (trial.target.has_compute && trial.one_in(2)) trial.target.max_workgroups_per_axis = 16;
  const DType dtype = trial.any_number();
  const Dims shape{trial.extent(4), trial.extent(8), trial.extent(64)};
  const Value x = trial.input(shape, dtype);
  const Value y = trial.input({shape[1], 1}, dtype);
  return trial.one_in(4) ? ops::less(x, y) : ops::add(x, y);
}

Value swept_transpose(Trial& trial) {
  const DType dtype = trial.one_in(2) ? DType::F32 : trial.any_number();
  const Dims shape{trial.one_of({1, 3}), trial.extent(64) + 256, trial.extent(64) + 256};
  const Value x = trial.arguments.input(shape, dtype, {Spread::Coarse});
  return ops::add(ops::swap_axes(x, 1, 2), trial.input({shape[2], shape[1]}, dtype));
}

/// A cell of two states and three gates, whose products all matter.
Value swept_rnn(Trial& trial, int units) {
  trial.tolerance = 1e-4;
  const auto leaf = [](int index) { return ir::input(index, DType::F32, {}); };
  constexpr int kStates = ops::RnnCell::kMaxGates;
  const Value memory =
      ops::add(ops::mul(leaf(kStates + 1), ops::sigmoid(leaf(0))), leaf(kStates + 2));
  const Value output = ops::mul(ops::unary(Op::Tanh, ops::add(leaf(1), memory)),
                                ops::sigmoid(ops::add(leaf(2), leaf(kStates + 3))));
  const Dims sizes{trial.extent(3), trial.one_of({1, 2}), trial.extent(4), units};
  const Value operands = trial.input({sizes[0], sizes[1], sizes[2], 2, units}, DType::F32);
  const Value weights = trial.input({sizes[1], 3, units, units}, DType::F32);
  return ops::rnn(operands, ops::mul(weights, 1 / std::sqrt(units)),
                  trial.input({sizes[1], sizes[2], 2, units}, DType::F32), {{output, memory}});
}

Value swept_delta_rule(Trial& trial) {
  trial.tolerance = 1e-4;
  const Dims sizes{trial.one_of({1, 3}), trial.extent(3), trial.awkward(32), trial.extent(16),
                   trial.one_of({1, 2})};
  const auto input = [&](const Dims& shape) { return trial.input(shape, DType::F32); };
  const Dims keys{sizes[0], sizes[1], sizes[2]};
  const Dims values{sizes[0], sizes[1], sizes[3]};
  return ops::delta_rule({input({sizes[0], sizes[2], sizes[3]}),
                          input({sizes[0], sizes[1], sizes[4], sizes[2]}),
                          ops::mul(input(keys), 0.25), input(keys), input(values),
                          trial.one_in(2) ? input(values) : nullptr});
}

Value swept_sort(Trial& trial) {
  // Small blocks take the stages that span several.
  if (trial.one_in(2)) trial.target.shared_memory_bytes = 512 * 9;
  const Dims shape{trial.extent(2), trial.extent(trial.one_of({100, 1024}))};
  const DType dtype = trial.any_number();
  const Value keys =
      trial.arguments.input(shape, dtype, {trial.one_of({Spread::Fine, Spread::Extreme})});
  const auto order = trial.one_of({ops::SortOrder::Ascending, ops::SortOrder::Descending});
  return ops::argsort_rows(keys, order, shape[1]);
}

Value swept_scatter(Trial& trial) {
  const DType dtype = trial.one_of({DType::F32, DType::I32, DType::I64});
  const Dims sizes{trial.one_of({1, 2}), trial.extent(8) + 600, trial.extent(1500) + 2000,
                   trial.one_of({3, 4, 8})};
  // The rows are so few that their segments are long, or else spread widely.
  const Value rows =
      ops::unary(Op::Abs, trial.arguments.input({sizes[0], sizes[2]}, DType::I32,
                                                {trial.one_of({Spread::Coarse, Spread::Fine})}));
  const Value data = trial.input({sizes[0], sizes[1], sizes[3]}, dtype);
  const Value updates = trial.input({sizes[0], sizes[2], sizes[3]}, dtype);
  return ops::scatter_rows(data, rows, updates, trial.one_of({Op::Add, Op::Add, Op::Min}));
}

Value swept_element_scatter(Trial& trial) {
  const Dims sizes{trial.one_of({16, 40}), trial.one_of({300, 1024, 5000}), trial.extent(512)};
  const DType dtype = trial.any_number();
  const Value data = trial.input({sizes[0], sizes[1], 1}, dtype);
  // Few distinct rows make many rounds.
  const Value picks = ir::cast(trial.arguments.input({sizes[0], sizes[2]}, DType::U16), DType::I32);
  const Value rows =
      ops::apply(Op::Rem, {ops::mul(picks, 7), trial.one_of({int64_t{9}, sizes[1].offset()})});
  const Value updates = trial.input({sizes[0], sizes[2], 1}, dtype);
  return ops::scatter_rows(data, rows, updates, trial.one_of({Op::Add, Op::Max, ops::kReplace}));
}

Value swept_winograd(Trial& trial) {
  trial.tolerance = 1e-4;
  const Dims sizes{trial.one_of({1, 2}), trial.one_of({4, 6, 12}), trial.extent(4), trial.extent(8),
                   trial.one_of({3, 8})};
  const Value image = trial.input({sizes[0], sizes[1], sizes[2], sizes[3]}, DType::F32);
  const Value filters = trial.input({sizes[4], sizes[1], 3, 3}, DType::F32);
  return ops::winograd_conv(
      *ops::conv(image, filters, {.pad_before = {1, 1}, .pad_after = {1, 1}}));
}

enum class Needs : uint8_t { Nothing, Compute, MatrixUnits, ByteDot, ByteUnits };

bool has(const Target& target, Needs needs) {
  switch (needs) {
    case Needs::Compute: return target.has_compute;
    case Needs::MatrixUnits: return target.matrix.has_value();
    case Needs::ByteDot: return target.has_byte_dot;
    case Needs::ByteUnits: return target.byte_matrix.has_value();
    default: return true;
  }
}

struct Swept {
  std::string_view program;
  Needs needs;
  Value (*build)(Trial&);
};

constexpr auto kSwept = std::to_array<Swept>({
    {"map", Needs::Nothing, swept_map},
    {"matmul_packed", Needs::Nothing, [](Trial& trial) { return plain_product(trial, false, 1); }},
    {"matmul_small_output", Needs::Compute,
     [](Trial& trial) { return plain_product(trial, true, 1); }},
    {"matmul_split_k", Needs::Nothing, split_product},
    {"matmul_units", Needs::MatrixUnits, product_on_units},
    {"matmul_units_packed", Needs::MatrixUnits, packed_product},
    {"matmul_bytes", Needs::ByteDot,
     [](Trial& trial) { return byte_product(trial, GemmKernel::Plain); }},
    {"matmul_units_bytes", Needs::ByteUnits,
     [](Trial& trial) { return byte_product(trial, GemmKernel::TensorCores); }},
    {"gemv_quantised", Needs::Compute, grouped_gemv},
    {"matmul_units_quantised", Needs::MatrixUnits, grouped_product_on_units},
    {"matmul_unshared", Needs::Compute, unshared_product},
    {"reduce", Needs::Nothing, swept_reduction},
    {"depthwise", Needs::Nothing, [](Trial& trial) { return swept_windows(trial, true); }},
    {"pool", Needs::Nothing, [](Trial& trial) { return swept_windows(trial, false); }},
    {"attention", Needs::Compute, tiled_attention},
    {"attention_units", Needs::MatrixUnits,
     [](Trial& trial) { return attention_on_units(trial, false); }},
    {"attention_units_direct", Needs::MatrixUnits,
     [](Trial& trial) { return attention_on_units(trial, true); }},
    {"attention_rows", Needs::Compute, attention_by_rows},
    {"update", Needs::Compute, swept_update},
    {"scan", Needs::Nothing, swept_scan},
    {"transpose", Needs::Compute, swept_transpose},
    {"rnn", Needs::Compute, [](Trial& trial) { return swept_rnn(trial, trial.awkward(32)); }},
    {"rnn_step", Needs::Compute,
     [](Trial& trial) { return swept_rnn(trial, 160 + trial.awkward(16)); }},
    {"delta_rule", Needs::Compute, swept_delta_rule},
    {"sort", Needs::Compute, swept_sort},
    {"segments", Needs::Compute, swept_scatter},
    {"scatter", Needs::Compute, swept_element_scatter},
    {"transform", Needs::Compute, swept_winograd},
});

bool has_program(const plan::Plan& plan, std::string_view name) {
  return std::ranges::any_of(plan.programs, [&](const plan::Program& program) {
    // The sizes follow the last underscore.
    const std::string kind = program.name.substr(0, program.name.rfind('_'));
    return kind == name || kind == std::string(name) + "_split_k";
  });
}

/// Some sizes leave nothing for the program to do, so a round tries until they do.
void run_round(const Swept& swept, const TestDevice& device, uint64_t round) {
  constexpr uint64_t kAttempts = 50;
  const uint64_t salt = (&swept - kSwept.data()) * 1000 + device.backend().front();
  for (uint64_t attempt = 0; attempt < kAttempts; ++attempt) {
    Trial trial((round * kAttempts + attempt) << 16 | salt, round, device.target());
    const ir::Graph graph{{swept.build(trial)}};
    SCOPED_TRACE(to_string(graph) + ::testing::PrintToString(trial.arguments.sizes()));
    compiler::Compilation compilation =
        compiler::compile(graph, trial.target, {.verify = true, .tuning = trial.tuning});
    if (!has_program(compilation.plan, swept.program)) continue;
    EXPECT_TRUE(arrays_close(trial.arguments.run(device, std::move(compilation)).at(0),
                             trial.arguments.evaluate(graph.outputs).at(0), trial.tolerance));
    return;
  }
  ADD_FAILURE() << "no graph reached the program";
}

}  // namespace

selection::PackedTiling smallest_packed(const Target& target, int subgroup_rows,
                                        int subgroup_columns, int slices) {
  const ops::BlockOrder block = selection::PackedAxes(target).packing;
  return {{subgroup_rows, subgroup_columns, target.matrix.value().rows, block.columns,
           block.depth * slices, slices}};
}

std::vector<std::string_view> swept_programs() {
  std::vector<std::string_view> names;
  for (const Swept& swept : kSwept) names.push_back(swept.program);
  return names;
}

void sweep(std::string_view program) {
  const Swept& swept =
      kSwept.at(std::ranges::find(kSwept, program, &Swept::program) - kSwept.begin());
  const Seeds rounds(kUsualRounds);
  for (const TestDevice& device : TestDevice::all()) {
    if (!has(device.target(), swept.needs)) continue;
    for (uint64_t round = rounds.first; round < rounds.end; ++round) {
      SCOPED_TRACE(std::string(program) + " on " + device.backend() + ", seed " +
                   std::to_string(round));
      EXPECT_NO_THROW(run_round(swept, device, round));
    }
  }
}

}  // namespace weft::testing
