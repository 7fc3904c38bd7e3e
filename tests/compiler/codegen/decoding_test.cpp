// The kernels of a decoder's step: GEMV on grouped weights, flash decoding, and writes to a cache.
#include <gmock/gmock.h>

#include "compiler/codegen/ggml_samples.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/update.h"

namespace weft::codegen {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

class Decoding : public ::testing::Test {
 protected:
  static std::vector<std::string> programs_of(const Values& outputs) {
    std::vector<std::string> names;
    for (const auto& program : compiler::compile({outputs}, {}).plan.programs)
      names.push_back(program.name);
    return names;
  }

  testing::Arguments arguments_;
};

TEST_F(Decoding, RegroupingChangesNoWeight) {
  for (const testing::GgmlSample& sample : testing::kGgmlSamples) {
    const auto [grouped, decoded] = testing::sample_matrix(arguments_, sample, {3, 512});
    const std::vector<Array> both = arguments_.evaluate({grouped, decoded});
    EXPECT_EQ(both[0].to_vector<float>(), both[1].to_vector<float>()) << sample.format;
  }
}

TEST_F(Decoding, GemvOnEachKindOfGroup) {
  for (const testing::GgmlSample& sample : std::span(testing::kGgmlSamples).first(5)) {
    // Neither the rows, the columns nor the blocks fill the last threads.
    const int64_t rows = sample.format == "q4_0" ? 5 : 1;
    const Value matrix = testing::sample_matrix(arguments_, sample, {7, 768}).grouped;
    const Value product = matmul(arguments_.input({rows, 768}), swap_axes(matrix, 0, 1));
    EXPECT_THAT(programs_of({product}),
                ::testing::Contains(::testing::StartsWith("gemv_quantised")));
    EXPECT_TRUE(arguments_.device_agrees({{product}}, {}, 1e-4)) << sample.format;
  }
}

TEST_F(Decoding, GroupedWeightsStayPackedAndHaveOneCopy) {
  for (const testing::GgmlSample& sample : testing::kGgmlSamples) {
    const Value matrix = testing::sample_matrix(arguments_, sample, {2048, 2048}).grouped;
    std::map<std::shared_ptr<const void>, int64_t> bytes;
    for (const int rows : {1, 16, 512}) {
      const Value product = matmul(arguments_.input({rows, 2048}), swap_axes(matrix, 0, 1));
      for (const auto& [identity, plan] : compiler::compile({{product}}, {}).constants) {
        bytes[identity] = stored_bytes(plan.outputs[0].dtype, evaluate(plan.outputs[0].shape, {}));
      }
    }
    int64_t total = 0;
    for (const auto& [identity, size] : bytes) total += size;
    const auto [elements, size] = find_ggml_block(sample.format).value();
    EXPECT_LE(total, 1.04 * 2048 * 2048 / elements * size) << sample.format;
  }
}

TEST_F(Decoding, PackedHeadsAndSplitKeys) {
  const Dim keys = arguments_.size("keys", {2, 1 << 14}, 150);
  const Value key = ir::iota({keys}, 0, DType::I32);
  // One sequence sees a window, one a few keys, and one none at all.
  const Value first = arguments_.given(Array({3, 1, 1, 1}, std::vector{70, 0, 9}));
  const Value end = arguments_.given(Array({3, 1, 1, 1}, std::vector{140, 3, 0}));
  for (const auto& [group, size] : {std::pair{7, 12}, {2, 64}}) {
    const Value y =
        attention({.queries = arguments_.input({3, 2 * group, 1, size}),
                   .keys = arguments_.input({3, 2, keys, size}),
                   .values = arguments_.input({3, 2, keys, size}),
                   .keep = ops::apply(Op::And, {less_equal(first, key), less(key, end)}),
                   .scale = 0.25,
                   .zero_undefined_rows = group == 2,
                   .has_grouped_heads = true});
    EXPECT_THAT(programs_of({y}), ::testing::ElementsAre(::testing::StartsWith("attention_rows"),
                                                         ::testing::StartsWith("reduce")));
    EXPECT_TRUE(arguments_.device_agrees({{y}})) << group;
  }
}

TEST_F(Decoding, TheDefinitionOfPartsMergesToTheWhole) {
  const Value whole = attention(
      {arguments_.input({2, 3, 8}), arguments_.input({2, 45, 8}), arguments_.input({2, 45, 4})});
  const Value merged = merge_attention_parts(attention_in_parts(Attention::of(*whole), 3, 8));
  const std::vector<Array> both = arguments_.evaluate({merged, whole});
  EXPECT_TRUE(testing::arrays_close(both[0], both[1], 1e-5));
}

TEST_F(Decoding, RowsAreWrittenInAnyOrder) {
  const Value base = arguments_.given(Array({4, 1}, std::vector{0, 1, 2, 3}));
  const Value rows = arguments_.given(Array({2}, std::vector{3, 0}));
  const Value patch = arguments_.given(Array({2, 1}, std::vector{7, 8}));
  for (const UpdateMode mode : {UpdateMode::InPlace, UpdateMode::Copy}) {
    EXPECT_THAT(arguments_.evaluate({write_rows(base, rows, patch, mode)})[0].to_vector<int32_t>(),
                ::testing::ElementsAre(8, 1, 2, 7));
  }
}

}  // namespace
}  // namespace weft::codegen
