// Shapes and layouts that once fell off a cliff: each gets its algorithm, and the right result.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/gradient/gradient.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/winograd.h"
#include "support/arguments.h"

namespace weft::selection {
namespace {

using ::testing::Contains;
using ::testing::Not;
using ::testing::StartsWith;

class Algorithms : public ::testing::Test {
 protected:
  static plan::Plan plan_of(const ir::Values& outputs, const Options& tuning = {}) {
    const Target large{.max_workgroup_threads = 1024,
                       .shared_memory_bytes = 48 << 10,
                       .max_storage_buffers = 16,
                       .max_binding_bytes = 1 << 30,
                       .max_buffer_bytes = 1 << 30,
                       .compute_units = 132};
    return compiler::compile({outputs}, large, {.verify = true, .tuning = tuning}).plan;
  }

  static std::vector<std::string> kernels_of(const ir::Values& outputs,
                                             const Options& tuning = {}) {
    const plan::Plan plan = plan_of(outputs, tuning);
    std::vector<std::string> names;
    names.reserve(plan.dispatches.size());
    for (const plan::Dispatch& each : plan.dispatches) {
      names.push_back(plan.programs[each.program].name);
    }
    return names;
  }

  /// As PyTorch exports it, on an image of [N, H, W, C].
  static ir::Value group_norm(const ir::Value& image, int groups) {
    const ir::Value x = ir::permute(image, {0, 3, 1, 2});
    const ir::Value rows =
        ir::reshape(x, {x->dim(0), groups, x->dim(1) / groups * x->dim(2) * x->dim(3)});
    const ir::Value scales = ops::add(ir::iota({groups, 1}, 0, DType::F32), 1);
    return ir::permute(ir::reshape(ops::mul(ops::normalise(rows, {2}, 1e-5), scales), x->shape()),
                       {0, 2, 3, 1});
  }

  static ir::Values gradients_of(const ops::Attention& parts, const ir::Value& cotangent) {
    return ops::gradient::backpropagate({ops::attention(parts)}, {cotangent},
                                        {parts.queries, parts.keys, parts.values});
  }

  testing::Arguments arguments_;
};

TEST_F(Algorithms, GroupNormOnChannelsLastReadsItsInputTwiceAndFillsTheDevice) {
  const Dim side = 8 * Dim::size("side", {9, 16});
  for (const Dims& shape : {Dims{1, 64, 64, 320}, Dims{2, side, side, 128}}) {
    const plan::Plan plan = plan_of({group_norm(ir::input(0, DType::F32, shape), 32)});
    int reads = 0;
    for (const plan::Dispatch& dispatch : plan.dispatches) {
      if (product(dispatch.reads.front().shape) != product(shape)) continue;
      ++reads;
      EXPECT_GE(product(dispatch.workgroups).typical(), 132);
    }
    EXPECT_EQ(reads, 2);
  }
}

TEST_F(Algorithms, AVarianceInPartsIsAccurateFarFromZero) {
  const Dim width = arguments_.size("width", {100, 140}, 107);
  const ir::Value image = ops::add(arguments_.input({1, 75, width, 40}), 100);
  // The inputs are only known to 1e-5. A difference of two sums of squares would be off by 1e-2.
  EXPECT_TRUE(arguments_.device_agrees({{group_norm(image, 4)}}, {}, 3e-4));
}

TEST_F(Algorithms, LongReductionsOverAnyAxesAndLayout) {
  const ir::Value x = ir::permute(arguments_.input({3, 2100, 7, 6}, DType::I32), {2, 0, 3, 1});
  EXPECT_TRUE(arguments_.device_agrees(
      {{ops::reduce(ir::Op::Add, x, {2, 3}, false), ops::reduce(ir::Op::Max, x, {1, 3}, false),
        ops::reduce(ir::Op::Add, x, {1, 2, 3}, false),
        ops::reduce(ir::Op::Min, x, {0, 3}, false)}}));
}

TEST_F(Algorithms, ATransposeWithWholeVectorsOnBothSides) {
  for (const DType dtype : {DType::F32, DType::F16, DType::U8, DType::I64}) {
    const ir::Value x = ir::permute(arguments_.input({160, 576}, dtype), {1, 0});
    EXPECT_THAT(kernels_of({x}), Contains(StartsWith("transpose")));
    EXPECT_TRUE(arguments_.device_agrees({{x}}));
  }
}

TEST_F(Algorithms, WinogradIsForLargeConvolutionsWithManyChannels) {
  const auto kernels = [](int channels, int side, int64_t stride) {
    const ir::Value maps = ops::conv(ir::input(0, DType::F32, {1, channels, side, side}),
                                     ir::weight(0, DType::F32, {channels, channels, 3, 3}),
                                     {.strides = {stride, stride}});
    return kernels_of({maps});
  };
  EXPECT_THAT(kernels(128, 130, 1), Contains(StartsWith("transform")));
  EXPECT_THAT(kernels(128, 130, 2), Not(Contains(StartsWith("transform"))));
  EXPECT_THAT(kernels(128, 16, 1), Not(Contains(StartsWith("transform"))));
  EXPECT_THAT(kernels(16, 1024, 1), Not(Contains(StartsWith("transform"))));
}

TEST_F(Algorithms, AnExtremeElementInWinogradReachesOnlyItsOwnWindows) {
  constexpr int kSide = 14;  // The last tiles are partly outside.
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const float extreme : {kInfinity, -kInfinity, std::nanf(""), 1e37F, 1e8F}) {
    SCOPED_TRACE(extreme);
    std::vector<float> pixels(8 * kSide * kSide, 1);
    for (const int place : {0, 4 * kSide + 5, kSide * kSide - 1}) pixels[place] = extreme;
    // Filters of one sign, so that the order of a sum does not matter.
    const ir::Value filters = ops::add(arguments_.weight({8, 8, 3, 3}, DType::F32), 2);
    const ir::Value direct = ops::conv(arguments_.given(Array({1, 8, kSide, kSide}, pixels)),
                                       filters, {.pad_before = {1, 1}, .pad_after = {1, 1}});
    for (const testing::TestDevice& device : testing::TestDevice::all()) {
      if (!device.target().has_compute) continue;
      const ir::Graph fast{{ops::winograd_conv(*direct)}};
      EXPECT_TRUE(testing::arrays_close(
          arguments_.run(device, compiler::compile(fast, device.target())).at(0),
          arguments_.evaluate({direct}).at(0), 1e-4));
    }
  }
}

TEST_F(Algorithms, QuantisedConvolutionsMultiplyBytes) {
  const auto centred = [&](const Dims& shape, const Dims& zeros) {
    return ops::centred(arguments_.input(shape, DType::U8, {testing::Spread::Extreme}),
                        arguments_.input(zeros, DType::U8));
  };
  const auto conv = [&](const Dims& image_zeros, const Dims& filter_zeros) {
    const ir::Value image = centred({2, 6, 7, 5}, image_zeros);
    return ops::conv(image, centred({20, 6, 3, 3}, filter_zeros),
                     {.pad_before = {1, 2}, .pad_after = {1, 0}});
  };
  const auto takes_bytes = [](const ir::Value& result) {
    return std::ranges::any_of(
        compiler::compile({{result}}, {.has_byte_dot = true}).plan.programs,
        [](const plan::Program& each) { return each.name.starts_with("matmul_bytes"); });
  };
  const ir::Values results{conv({}, {}), conv({}, {20, 1, 1, 1}), conv({}, {6, 1, 1}),
                           conv({2, 1, 1, 1}, {})};
  EXPECT_TRUE(takes_bytes(results[0]));
  EXPECT_TRUE(takes_bytes(results[1]));
  // A zero point that varies along the sum, or that the padding would have to follow, stays inside
  // it.
  EXPECT_FALSE(takes_bytes(results[2]));
  EXPECT_FALSE(takes_bytes(results[3]));
  EXPECT_TRUE(arguments_.device_agrees({results}));
}

TEST_F(Algorithms, WideHeadsInFloat16TakeTensorCores) {
  const ir::Value x = ir::input(0, DType::F16, {1, 1024, 512});
  const Target target{.shared_memory_bytes = 48 << 10,
                      .subgroup_size = 32,
                      .max_subgroup_size = 32,
                      .matrix = {{16, 16, 16}}};
  const plan::Plan plan = compiler::compile({{ops::attention({x, x, x})}}, target).plan;
  int products = 0;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    if (dispatch.kind != "matmul") continue;
    EXPECT_THAT(plan.programs[dispatch.program].name, StartsWith("matmul_units"));
    ++products;
  }
  EXPECT_EQ(products, 2);
}

TEST_F(Algorithms, AStaticCausalMaskIsSummarisedAtLoad) {
  const ir::Value x = ir::input(0, DType::F32, {4, 1024, 64});
  ops::Attention parts{x, x, x};
  parts.keep = ops::causal_mask(1024, 1024);
  EXPECT_THAT(kernels_of({ops::attention(parts)}), ::testing::ElementsAre(StartsWith("attention")));
}

TEST_F(Algorithms, SkippingMaskedKeysKeepsRowsThatAreMaskedThroughout) {
  constexpr int kKeys = 300;
  const ops::Attention plain{arguments_.input({2, 70, 8}), arguments_.input({2, kKeys, 8}),
                             arguments_.input({2, kKeys, 8})};
  // A window, and none for the first queries.
  const ir::Value keep =
      ops::apply(ir::Op::Xor, {ops::causal_mask(70, kKeys, 200), ops::causal_mask(70, kKeys, 130)});
  const ir::Value late = ops::less(8, ir::iota({70, 1}, 0, DType::I32));
  ir::Values outputs;
  for (const float fill : {std::numeric_limits<float>::lowest(), -INFINITY}) {
    ops::Attention parts = plain;
    parts.keep = ops::apply(ir::Op::And, {keep, late});
    parts.fill = ir::full({}, fill);
    outputs.push_back(ops::attention(parts));
  }
  EXPECT_TRUE(
      arguments_.device_agrees({outputs}, {.tuning = {.attention = AttentionTiling{2, 4}}}));
}

TEST_F(Algorithms, AttentionBackwardTakesLinearMemory) {
  constexpr int64_t kLength = 16384;
  const auto input = [](int index, int heads) {
    return ir::input(index, DType::F32, {1, heads, kLength, 64});
  };
  const plan::Plan plan = plan_of(gradients_of({.queries = input(0, 8),
                                                .keys = input(1, 2),
                                                .values = input(2, 2),
                                                .keep = ops::causal_mask(kLength, kLength),
                                                .softcap = 30,
                                                .has_grouped_heads = true},
                                               input(3, 8)));
  const int64_t operand_bytes = input(0, 8)->element_count().offset() * 4;
  for (const Dim& live : plan.live_bytes) EXPECT_LE(live.offset(), 16 * operand_bytes);
}

TEST_F(Algorithms, AttentionBackwardWithoutStoredScoresGivesTheSameGradients) {
  const auto gradients = [](testing::Arguments& arguments, const Dim& length, float fill) {
    const auto input = [&](int heads, int size, uint64_t seed) {
      return arguments.input({heads, length, size}, DType::F32, {.seed = seed});
    };
    // The first queries see no key.
    return gradients_of({.queries = input(4, 8, 1),
                         .keys = input(2, 8, 2),
                         .values = input(2, 4, 3),
                         .keep = ops::causal_mask(length, length, -2),
                         .fill = ir::full({}, fill),
                         .scale = 0.5,
                         .softcap = 2,
                         .zero_undefined_rows = true,
                         .has_grouped_heads = true},
                        input(4, 4, 4));
  };
  for (const float fill : {std::numeric_limits<float>::lowest(), -INFINITY}) {
    testing::Arguments few;
    testing::Arguments many;
    const ir::Values stored = gradients(few, 37, fill);
    const ir::Values recomputed = gradients(many, many.size("length", {2, 1 << 24}, 37), fill);
    EXPECT_THAT(kernels_of(recomputed), Not(Contains(StartsWith("matmul"))));
    for (size_t i = 0; i < stored.size(); ++i) {
      EXPECT_TRUE(
          testing::arrays_close(many.evaluate(recomputed)[i], few.evaluate(stored)[i], 1e-5));
    }
  }
}

}  // namespace
}  // namespace weft::selection
