// These need a Vulkan device with cooperative matrices; `./dev test-matrix` brings one.
#include <gmock/gmock.h>

#include <limits>
#include <set>

#include "compiler/codegen/ggml_samples.h"
#include "compiler/codegen/sweep.h"
#include "compiler/select/matrix_axis.h"
#include "engine/native/open.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "support/arguments.h"
#include "support/spirv.h"

namespace weft::codegen {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

class MatrixUnits : public ::testing::Test {
 protected:
  static const Target& target() {
    static const Target found = engine::open("vulkan", {})->target();
    return found;
  }

  void SetUp() override { ASSERT_TRUE(target().matrix) << "the device has no matrix units"; }

  /// Float32 values that float16 holds exactly, so that the products lose nothing to rounding.
  Value exact(const Dims& shape) { return ir::cast(half(shape), DType::F32); }
  Value half(const Dims& shape) { return arguments_.input(shape, DType::F16); }
  static Value swapped(const Value& x) { return swap_axes(x, -1, -2); }
  Dim varying(int64_t value) {
    return arguments_.size("s" + std::to_string(value), {2, 200}, value);
  }

  /// Each output takes at least one kernel on matrix units.
  void check(const Values& outputs, selection::Options tuning, double tolerance = 1e-5) const {
    tuning.half_operands = true;
    const compiler::Options options{.verify = true, .tuning = tuning};
    const plan::Plan plan = compiler::compile({outputs}, target(), options).plan;
    size_t on_units = 0;
    for (const plan::Dispatch& dispatch : plan.dispatches) {
      on_units += plan.programs[dispatch.program].name.find("_units") != std::string::npos ? 1 : 0;
    }
    EXPECT_GE(on_units, outputs.size());
    for (const plan::Program& program : plan.programs) {
      EXPECT_TRUE(testing::is_valid_spirv(program.source)) << program.name;
    }
    EXPECT_TRUE(arguments_.device_agrees({outputs}, options, tolerance));
  }

  testing::Arguments arguments_;
};

/// Attention rounds its weights to float16.
constexpr double kRoundedWeights = 1e-3;

TEST_F(MatrixUnits, ProductsWithEachKindOfTiling) {
  const Dim depth = varying(37);
  const Values products{
      matmul(exact({64, 128}), exact({128, 64})),
      relu(add(matmul(swapped(exact({2, 72, 40})), swapped(exact({2, 36, 72}))), exact({36}))),
      matmul(exact({varying(21), depth}), exact({depth, 19})),
  };
  const std::vector<selection::MatmulChoice> choices{
      {selection::MatrixTiling{2, 1, 16, 32, 32}},
      {selection::MatrixTiling{1, 2, 32, 16, 16}},
      {selection::MatrixTiling{1, 2, 16, 16, 64, 4}},
      {selection::MatrixTiling{1, 1, 16, 16, 16}, 3},
      {testing::smallest_packed(target(), 1, 2, 1)},
      {testing::smallest_packed(target(), 2, 1, 2), 2}};
  for (size_t i = 0; i < choices.size(); ++i) {
    SCOPED_TRACE(i);
    check(products, {.matmul = choices[i]});
  }
}

TEST_F(MatrixUnits, PassTheChecksOfADriver) {
  std::vector<std::string> passed;
  for (const DeviceCheck& check : engine::test("vulkan", {})) {
    EXPECT_EQ(check.failure, "") << check.name;
    passed.push_back(check.name);
  }
  EXPECT_THAT(passed, ::testing::IsSupersetOf({"tensor cores", "tensor core registers"}));
}

TEST_F(MatrixUnits, AwkwardSizes) {
  for (const std::string_view program : testing::swept_programs()) {
    if (program.find("_units") != std::string_view::npos) testing::sweep(program);
  }
}

TEST_F(MatrixUnits, Float16TakesThemUnasked) {
  const Values outputs{relu(matmul(half({48, 96}), half({96, 40})))};
  const plan::Plan plan = compiler::compile({outputs}, target()).plan;
  EXPECT_THAT(plan.programs.at(0).name, ::testing::StartsWith("matmul_units"));
  check(outputs, {}, 1.0 / 1024);
}

TEST_F(MatrixUnits, AnyNumberOfRowsSharesOnePackedCopyOfTheWeights) {
  ASSERT_TRUE(target().matrix_registers) << "the probe found no register layouts";
  const Value weights = arguments_.weight({2048, 96}, DType::F16, {testing::Spread::Coarse});
  std::set<std::shared_ptr<const void>> copies;
  for (const int rows : {1, 40, 4000}) {
    const Value product = matmul(half({rows, 2048}), weights);
    const auto [plan, constants] = compiler::compile({{product}}, target());
    EXPECT_THAT(plan.programs.at(0).name, ::testing::StartsWith("matmul_units_packed"));
    ASSERT_EQ(constants.size(), 1);
    copies.insert(constants[0].identity);
  }
  EXPECT_EQ(copies.size(), 1);
}

TEST_F(MatrixUnits, GroupedWeightsAreDecodedInRegisters) {
  const int size = target().matrix.value().rows;
  for (size_t i = 0;
       const testing::GgmlSample& sample : std::span(testing::kGgmlSamples).first(4)) {
    const int run = i % 2 == 0 ? 32 : 16;
    const selection::PackedAxes axes(target(), run);
    const int slices = i == 1 ? 2 : 1;
    const selection::PackedTiling tiling{{1, i >= 2 ? 2 : 1, size, axes.result_columns.period(),
                                          axes.depth.period() * slices, slices},
                                         run};
    const int64_t depth = i == 3 ? 288 : 512;
    const Value matrix = testing::sample_matrix(arguments_, sample, {size + 4, depth}).grouped;
    const Value product = matmul(mul(exact({size + 1, depth}), 1.0 / 16), swap_axes(matrix, 0, 1));
    const selection::Options forced{.matmul = {{tiling, i++ == 0 ? 2 : 1}}};
    const plan::Plan plan = compiler::compile({{product}}, target(), {.tuning = forced}).plan;
    EXPECT_THAT(plan.programs.at(0).name, ::testing::StartsWith("matmul_units_quantised"));
    EXPECT_TRUE(arguments_.device_agrees({{product}}, {.tuning = forced}, 1.0 / 1024))
        << sample.format;
  }
}

TEST_F(MatrixUnits, Float32DoesNot) {
  const Value product = matmul(arguments_.input({48, 96}), arguments_.input({96, 40}));
  const plan::Plan plan = compiler::compile({{product}}, target()).plan;
  EXPECT_THAT(plan.programs.at(0).name, ::testing::Not(::testing::HasSubstr("_units")));
}

TEST_F(MatrixUnits, AttentionTakesThemOnceTheKeysFillOne) {
  const auto kernel_for = [&](int64_t keys) {
    const Value result = attention({half({24, 16}), half({keys, 16}), half({keys, 16})});
    return compiler::compile({{result}}, target()).plan.programs.back().name;
  };
  EXPECT_THAT(kernel_for(32), ::testing::HasSubstr("_units"));
  EXPECT_THAT(kernel_for(5), ::testing::Not(::testing::HasSubstr("_units")));
}

TEST_F(MatrixUnits, Convolutions) {
  const Sliding sliding{{2, 1}, {1, 2}, {1, 2}, {0, 1}};
  const Value channels_last = ir::permute(exact({2, varying(9), 7, 16}), {0, 3, 1, 2});
  check({conv(exact({2, 3, 11, 9}), exact({12, 3, 3, 3}), sliding),
         relu(conv(channels_last, exact({24, 16, 3, 2}), sliding))},
        {.matmul = selection::MatmulChoice{selection::MatrixTiling{2, 1, 16, 16, 32}}});
}

TEST_F(MatrixUnits, AttentionWithAnyHeadSize) {
  const Dim keys = varying(70);
  const auto heads = [&](int64_t size, int64_t value_size) {
    return attention({.queries = exact({2, 35, size}),
                      .keys = exact({1, keys, size}),
                      .values = exact({2, keys, value_size}),
                      .bias = arguments_.input({2, 1, keys}),
                      .scale = 0.25});
  };
  check({heads(6, 3), heads(32, 32), heads(80, 24)},
        {.attention = selection::MatrixAttentionTiling{2, 32}}, kRoundedWeights);
}

TEST_F(MatrixUnits, AttentionMasks) {
  const Dim length = varying(53);
  const Attention plain{exact({2, length, 8}), exact({2, length, 8}), exact({2, length, 8})};
  const auto masked = [&](const Value& keep, float fill, bool zero_undefined_rows = false) {
    Attention parts = plain;
    parts.keep = keep;
    parts.fill = ir::full({}, fill);
    parts.zero_undefined_rows = zero_undefined_rows;
    return attention(parts);
  };
  constexpr float kMasked = -std::numeric_limits<float>::infinity();
  // The first queries see no key.
  const Value late = causal_mask(length, length, -20);
  check({masked(causal_mask(length, length), kMasked), masked(late, kMasked),
         masked(late, kMasked, true), masked(late, std::numeric_limits<float>::lowest())},
        {.attention = selection::MatrixAttentionTiling{2, 32}}, kRoundedWeights);
}

}  // namespace
}  // namespace weft::codegen
