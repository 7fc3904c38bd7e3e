// Times matmuls and convolutions under every tiling of one GEMM kernel, and prints a line of JSON
// for each timing. bench/fit_tilings.py fits the cost model to those.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "base/parallel.h"
#include "compiler/select/matmul_cost.h"
#include "engine/gpu_engine.h"
#include "engine/native/open.h"
#include "graph/ops/composites.h"
#include "graph/ops/ggml.h"

namespace weft {
namespace {

using ir::Value;
using selection::GemmKernel;

/// A matmul, or with a `side`, a 3 x 3 convolution of square pictures that is such an implicit
/// GEMM.
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t side = 0;
};

// Layers of transformers and of convolutional networks, from one token to large batches.
constexpr auto kProducts = std::to_array<Product>({
    {1, 4096, 4096},         {16, 2048, 8192},       {77, 640, 768},         {49, 2048, 512},
    {49, 160, 960},          {128, 384, 1536},       {128, 1152, 384},       {196, 384, 64},
    {196, 256, 1024},        {197, 768, 3072},       {197, 3072, 768},       {256, 1280, 5120},
    {512, 768, 768},         {512, 768, 3072},       {512, 3072, 768},       {784, 512, 128},
    {1024, 5120, 640},       {1500, 512, 512},       {1500, 512, 2048},      {1500, 2048, 512},
    {2048, 1024, 3072},      {2048, 4096, 1024},     {3136, 256, 64},        {4096, 320, 1280},
    {4096, 4096, 4096},      {6272, 1024, 256},      {8192, 768, 768},       {8192, 3072, 768},
    {12544, 96, 16},         {100352, 256, 64},      {100352, 64, 256},      {49, 512, 4608, 7},
    {196, 256, 2304, 14},    {256, 1280, 11520, 16}, {784, 128, 1152, 28},   {1024, 640, 5760, 32},
    {1600, 128, 1152, 40},   {4096, 320, 2880, 64},  {6272, 256, 2304, 14},  {6400, 64, 576, 80},
    {16384, 512, 4608, 128}, {25600, 32, 288, 160},  {65536, 32, 1152, 256}, {65536, 64, 1728, 256},
    {65536, 128, 1152, 256},
});

// Those of language models, for a batch of sequences and for a prompt.
constexpr auto kQuantisedProducts = std::to_array<Product>({
    {16, 2048, 2048},
    {16, 8192, 2048},
    {16, 2048, 8192},
    {16, 4096, 4096},
    {16, 14336, 4096},
    {16, 4096, 14336},
    {32, 6144, 4096},
    {64, 2048, 8192},
    {64, 14336, 4096},
    {512, 2048, 2048},
    {512, 8192, 2048},
    {512, 2048, 8192},
    {512, 6144, 4096},
    {512, 14336, 4096},
    {512, 4096, 14336},
});

class Case {
 public:
  Case(const Product& product, GemmKernel kernel) {
    const bool is_half = kernel == GemmKernel::TensorCores || kernel == GemmKernel::Packed;
    const DType dtype = dtype_ = is_half ? DType::F16 : DType::F32;
    const auto [rows, columns, depth, side] = product;
    // Within a model, weights come from memory and activations from the cache. So kernels first
    // write and read more than any cache holds, and another then writes the activations.
    constexpr int64_t kFlushed = 1 << 25;
    const Value written = ir::materialise(
        ops::add(ir::iota({kFlushed}, 0, DType::F32), ir::input(0, DType::F32, {})));
    const Value flush = ops::narrow(written, 0, kFlushed - 1, kFlushed, -1);
    const Value one = ir::cast(ops::minimum(ir::reduce(ir::Op::Max, flush, {0}), 1), dtype);
    const auto activations = [&](const Dims& shape) {
      return ir::materialise(ops::mul(weight(shape), one));
    };
    Value result;
    if (side == 0) {
      const Value left = activations({rows, depth});
      result = ops::matmul(left, kernel == GemmKernel::Quantised ? quantised_weight(depth, columns)
                                                                 : weight({depth, columns}));
    } else {
      const Value image = activations({rows / (side * side), side, side, depth / 9});
      const Value maps = ops::conv(ir::permute(image, {0, 3, 1, 2}),
                                   weight({columns, depth / 9, 3, 3}), {{}, {}, {1, 1}, {1, 1}});
      result = ir::permute(maps, {0, 2, 3, 1});
    }
    // The output stays on the device, but for one element.
    const Value stored = ir::materialise(ops::relu(ops::add(result, weight({columns}))));
    graph = {{ops::narrow(ir::reshape(stored, {stored->element_count()}), 0, 0, 1)}};
  }

  ir::Graph graph;
  std::vector<Array> weights;

 private:
  /// Random, since a GPU draws less power on zeros and so runs faster.
  Value weight(const Dims& shape) {
    static const Array kPool = [&] {
      std::mt19937 engine;  // NOLINT(*-seed, cert-msc*): any numbers will do.
      std::vector<float> numbers(1 << 16);
      std::ranges::generate(numbers, [&] { return std::normal_distribution(0.0F, 0.1F)(engine); });
      return Array({std::ssize(numbers)}, numbers).astype(dtype_);
    }();
    std::vector<std::byte> bytes(product(shape).offset() * size_of(dtype_));
    for (size_t at = 0; at < bytes.size(); at += kPool.bytes().size()) {
      std::copy_n(kPool.bytes().begin(), std::min(kPool.bytes().size(), bytes.size() - at),
                  &bytes[at]);
    }
    weights.emplace_back(dtype_, evaluate(shape, {}), std::move(bytes));
    return ir::weight(std::ssize(weights) - 1, dtype_, shape);
  }

  /// Q4_K, whose bytes are small enough that its float16 scales are too.
  Value quantised_weight(int64_t depth, int64_t columns) {
    const auto [elements, size] = ops::find_ggml_block("q4_k").value();
    std::vector<uint8_t> bytes(columns * depth / elements * size);
    std::minstd_rand engine;  // NOLINT(*-seed, cert-msc*): any numbers will do.
    for (int64_t i = 0; i < std::ssize(bytes); ++i) bytes[i] = engine() % (i % size < 4 ? 8 : 256);
    const Array& array = weights.emplace_back(Shape{columns, depth / elements * size}, bytes);
    const Value blocks = ir::weight(std::ssize(weights) - 1, DType::U8, to_dims(array.shape()));
    return ops::swap_axes(ops::dequantise(ops::regroup_ggml(blocks, "q4_k", nullptr).value()), 0,
                          1);
  }

  DType dtype_;
};

/// The tiling as it is written in the cost model's table.
std::string spelling(const selection::GemmTiling& any) {
  if (const auto* plain = std::get_if<selection::MatmulTiling>(&any)) {
    const auto [a, b, c, d, e, f] = *plain;
    return fmt::format("MatmulTiling{{{}, {}, {}, {}, {}, {}}}", a, b, c, d, e, f);
  }
  const auto* packed = std::get_if<selection::PackedTiling>(&any);
  const auto [a, b, c, d, e, f] = packed ? *packed : std::get<selection::MatrixTiling>(any);
  const std::string fields = fmt::format("{{{}, {}, {}, {}, {}, {}}}", a, b, c, d, e, f);
  return packed ? fmt::format("PackedTiling{{{}, {}}}", fields, packed->run)
                : "MatrixTiling" + fields;
}

/// Every tiling, with each split that leaves the device short of work. Those that the present model
/// expects to be many times slower than the best are left out.
std::vector<selection::MatmulChoice> choices_for(const Product& product, GemmKernel kernel,
                                                 const Target& target) {
  constexpr double kHopeless = 2;
  const selection::GemmSizes sizes{1, product.rows, product.columns, product.depth};
  std::vector<std::pair<double, selection::MatmulChoice>> all;
  for (const selection::TilingCost& cost : selection::tilings_for(target, kernel)) {
    const auto [rows, columns, depth] = tile_of(cost.tiling);
    const int64_t tiles = (sizes.rows / rows + 1) * (sizes.columns / columns + 1);
    for (const int splits : {1, 2, 4, 8}) {
      const bool pays = tiles * splits < int64_t{3} * target.compute_units &&
                        sizes.depth >= int64_t{splits} * std::max(depth, 256);
      const bool divides =
          kernel != GemmKernel::Quantised || sizes.depth % (int64_t{splits} * depth) == 0;
      if (splits > 1 && !(pays && divides)) continue;
      all.push_back({estimate_time(sizes, cost, splits, target), {cost.tiling, splits}});
    }
  }
  std::ranges::sort(all, {}, [](const auto& entry) { return entry.first; });
  std::vector<selection::MatmulChoice> choices;
  for (const auto& [time, choice] : all) {
    if (time <= kHopeless * all.front().first) choices.push_back(choice);
  }
  return choices;
}

/// The median microseconds of the matmul and of the kernels after it. A GPU that has idled runs
/// several times slower, so a run counts only if its first kernel is about as fast as ever.
double time_product(engine::GpuExecutable& executable, double& fastest_flush) {
  constexpr int kRuns = 5;
  constexpr int kMaxTries = 2000;
  constexpr double kSlowdown = 1.15;
  const auto dispatches = executable.dispatches({});
  const auto first = std::ranges::find(dispatches, "matmul", &plan::Dispatch::kind);
  const std::vector inputs{Array({}, std::vector{0.0F})};
  std::vector<double> totals;
  // The first call takes all its tries, to see the GPU at full speed.
  const int least_tries = std::isinf(fastest_flush) ? kMaxTries : 0;
  for (int i = 0; totals.size() < kRuns; ++i) {
    const std::vector<double> times = executable.time(inputs, {});
    fastest_flush = std::min(fastest_flush, times.front());
    if (i < least_tries || (i < kMaxTries && times.front() > kSlowdown * fastest_flush)) continue;
    totals.push_back(
        std::accumulate(times.begin() + (first - dispatches.begin()), times.end(), 0.0));
  }
  std::ranges::sort(totals);
  return totals[kRuns / 2];
}

void time_tilings(engine::GpuEngine& gpu, GemmKernel kernel) {
  struct Trial {
    size_t product;
    selection::MatmulChoice choice;
    compiler::Compilation compiled;
  };
  std::vector<Case> cases;
  std::vector<Trial> trials;
  std::span<const Product> products = kProducts;
  if (kernel == GemmKernel::Quantised) products = kQuantisedProducts;
  for (const Product& product : products) {
    for (const auto& choice : choices_for(product, kernel, gpu.target())) {
      trials.push_back({cases.size(), choice});
    }
    cases.emplace_back(product, kernel);
  }
  parallel_for(trials.size(), [&](size_t i) {
    trials[i].compiled = compiler::compile(
        cases[trials[i].product].graph, gpu.target(),
        {.precision = kernel == GemmKernel::Quantised ? Precision::F16 : Precision::F32,
         .tuning = {.matmul = trials[i].choice}});
  });
  std::vector<const plan::Plan*> plans;
  for (const Trial& trial : trials) {
    plans.push_back(&trial.compiled.plan);
    for (const plan::Constant& constant : trial.compiled.constants) plans.push_back(&constant.plan);
  }
  gpu.build_programs(plans);

  std::optional<engine::GpuModule> module;
  std::vector<std::unique_ptr<engine::GpuExecutable>> executables;  // They keep the weights loaded.
  double fastest_flush = HUGE_VAL;
  for (size_t i = 0; i < trials.size(); ++i) {
    auto& [index, choice, compiled] = trials[i];
    if (i == 0 || index != trials[i - 1].product) {
      executables.clear();
      module.emplace(gpu.runtime());
    }
    executables.push_back(module->load(std::move(compiled), cases[index].weights));
    const Product& product = products[index];
    const nlohmann::json timing{{"tiling", spelling(choice.tiling)},
                                {"tile", tile_of(choice.tiling)},
                                {"splits", choice.splits},
                                {"sizes", {product.rows, product.columns, product.depth}},
                                {"compute_units", gpu.target().compute_units},
                                {"microseconds", time_product(*executables.back(), fastest_flush)}};
    fmt::print("{}\n", timing.dump());
  }
}

}  // namespace
}  // namespace weft

int main(int count, char** arguments) try {
  constexpr std::array<std::string_view, 4> kKernels{"plain", "units", "packed", "quantised"};
  const auto* name = count == 3 ? std::ranges::find(kKernels, arguments[2]) : kKernels.end();
  const auto engine = name != kKernels.end() ? weft::engine::open(arguments[1], {}) : nullptr;
  if (!engine || engine->gpu() == nullptr) {
    fmt::print(stderr, "usage: time_tilings vulkan|webgpu plain|units|packed|quantised\n");
    return EXIT_FAILURE;
  }
  weft::time_tilings(*engine->gpu(),
                     static_cast<weft::selection::GemmKernel>(name - kKernels.begin()));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
