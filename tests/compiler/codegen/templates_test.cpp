// The templates on a device, with tilings that the heuristics would not choose for such small
// sizes.
#include <limits>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/update.h"
#include "support/arguments.h"

namespace weft::codegen {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Templates : public ::testing::Test {
 protected:
  Value input(const Dims& shape) { return arguments_.input(shape); }
  static Value transposed(const Value& x) { return swap_axes(x, -1, -2); }

  /// A size that is `value`, in a kernel that must also serve far smaller and larger ones.
  Dim symbolic(int64_t value) {
    return arguments_.size("s" + std::to_string(value), {2, 200}, value);
  }

  ::testing::AssertionResult agree(const Values& outputs,
                                   const selection::Options& tuning = {}) const {
    return arguments_.device_agrees({outputs}, {.tuning = tuning});
  }

  /// Small tilings, which a software device compiles quickly.
  static selection::MatmulTiling tiling(int slices) {
    return {.thread_rows = 4,
            .thread_columns = 4,
            .row_quads = 1,
            .column_quads = slices == 1 ? 2 : 1,
            .depth = 8 * slices,
            .slices = slices};
  }

  testing::Arguments arguments_;
};

TEST_F(Templates, MatMulWithEachKindOfTiling) {
  const Dim depth = symbolic(37);
  const Values products{
      matmul(input({32, 64}), input({64, 32})),
      relu(matmul(transposed(input({2, 35, 19})), transposed(input({2, 33, 35})))),
      // The padding of the inner axis must be zero, not exp(0).
      matmul(exp(input({symbolic(21), depth})), exp(input({depth, 4 * symbolic(9)}))),
  };
  const std::vector<selection::MatmulChoice> choices{{tiling(1)}, {tiling(2)}, {tiling(1), 3}};
  for (size_t i = 0; i < choices.size(); ++i) {
    EXPECT_TRUE(agree(products, {.matmul = choices[i]})) << "choice " << i;
  }
}

TEST_F(Templates, SplitKAppliesWhatFollowsOnce) {
  const Value y = relu(add(matmul(input({5, 301}), input({301, 7})), input({7})));
  EXPECT_TRUE(agree({y}, {.matmul = selection::MatmulChoice{tiling(1), 32}}));
}

TEST_F(Templates, MatMulUpdatesInPlace) {
  const Value old = input({19, 21});
  const ir::Graph graph{.outputs = {add(old, matmul(input({19, 40}), input({40, 21})))},
                        .donations = {{0, 0}}};
  for (const int slices : {1, 2}) {
    EXPECT_TRUE(arguments_.device_agrees(
        graph, {.tuning = {.matmul = selection::MatmulChoice{tiling(slices)}}}));
  }
}

TEST_F(Templates, Convolutions) {
  const Value image = input({2, 8, symbolic(9), 7});
  const Sliding sliding{{2, 1}, {1, 2}, {1, 2}, {0, 1}};
  const Value grouped =
      relu(conv(image, arguments_.weight({12, 4, 3, 2}), {.pad_before = {1, 0}}, 2));
  const Values outputs{conv(grouped, arguments_.weight({5, 12, 1, 3}), sliding),
                       conv(image, arguments_.weight({16, 1, 3, 3}), sliding, 8)};
  EXPECT_TRUE(agree(outputs, {.matmul = selection::MatmulChoice{tiling(1), 2}}));
}

TEST_F(Templates, AttentionWithAnyHeadSize) {
  struct Case {
    selection::AttentionTiling tiling;
    int64_t head;
    int64_t value_head;
  };
  const std::vector<Case> cases{{{2, 2}, 6, 3}, {{4, 4}, 32, 32}, {{2, 8}, 80, 12}};
  const Dim keys = symbolic(37);
  for (const auto& [tiling, head, value_head] : cases) {
    const Value y = attention({.queries = input({2, 19, head}),
                               .keys = input({1, keys, head}),
                               .values = input({2, keys, value_head}),
                               .bias = input({2, 1, keys}),
                               .scale = head == 6 ? -0.5 : 0.25});
    EXPECT_TRUE(agree({y}, {.attention = tiling})) << "head " << head;
    EXPECT_TRUE(agree({y}, {.attention = selection::RowAttentionTiling{64}})) << "head " << head;
  }
}

TEST_F(Templates, AttentionMasks) {
  const Dim length = symbolic(21);
  const Attention plain{input({2, length, 4}), input({2, length, 4}), input({2, length, 4})};
  const auto masked = [&](const Value& keep, float fill, bool zero_undefined_rows = false) {
    Attention parts = plain;
    parts.keep = keep;
    parts.fill = ir::full({}, fill);
    parts.zero_undefined_rows = zero_undefined_rows;
    return attention(parts);
  };
  const auto biased = [&](const Value& keep, float bias) {
    Attention parts = plain;
    parts.bias = where(keep, 0, bias);
    return attention(parts);
  };
  const Value causal = causal_mask(length, length);
  // The first queries see no key: a whole block of them, and part of the next.
  const Value late = causal_mask(length, length, -10);
  const Value only_last_keys = ops::apply(Op::Not, {causal_mask(length, length, 9)});
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  const Values outputs{
      masked(causal, -kInfinity),
      masked(causal, -2),
      masked(late, kLowest),
      masked(late, -kInfinity),
      masked(late, -kInfinity, true),
      masked(only_last_keys, -kInfinity, true),
      biased(late, kLowest),
      biased(only_last_keys, -kInfinity),
      masked(arguments_.input({2, 1, length}, DType::Bool), kLowest),
  };
  EXPECT_TRUE(agree(outputs, {.attention = selection::AttentionTiling{2, 2}}));
  EXPECT_TRUE(agree(outputs, {.attention = selection::RowAttentionTiling{2}}));
}

TEST_F(Templates, VectorByPackedMatrices) {
  const Value x = input({1, 96});
  const auto product = [&](int64_t rows) {
    const Value levels = ir::cast(arguments_.input({rows, 96}, DType::I8), DType::F32);
    return matmul(x, transposed(mul(levels, div(input({rows, 1}), 100))));
  };
  EXPECT_TRUE(agree({mul(product(1028), product(1028)), product(5)}));
}

TEST_F(Templates, ProductsOfBytesAreExactBeyondTheRangeOfAFloat) {
  // Each term is near 255 * 255, so the sums need 26 bits.
  const auto large = [&](const Dims& shape) {
    return ir::cast(ops::apply(Op::Or, {arguments_.input(shape, DType::U8), 0xf0}), DType::I32);
  };
  const Value y = matmul(large({9, 1001}), large({1001, 11}));
  EXPECT_TRUE(agree({y}));
  EXPECT_EQ(compiler::compile({{y}}, {}).plan.dispatches.front().kind, "matmul");
}

TEST_F(Templates, UpdatesAtAPlaceForEachSequence) {
  const Value starts = sub(mul(ir::iota({3}, 0, DType::I32), 3), 1);  // The ends stick out.
  const auto updated = [&](int axis, const Dims& patch, UpdateMode mode) {
    return update(input({3, 6, 8}), input(patch), starts, axis, mode);
  };
  EXPECT_TRUE(
      agree({updated(1, {3, 2, 8}, UpdateMode::Copy), updated(1, {3, 2, 8}, UpdateMode::ClearRest),
             updated(2, {3, 6, 5}, UpdateMode::ClearRest),
             update(input({7}), input({2}), ir::full({}, 4, DType::I32), 0, UpdateMode::Copy)}));
}

TEST_F(Templates, ReductionsOfShortAndLongRows) {
  const Value wide = input({3, 4 * symbolic(150)});
  const Value positive = exp(input({2, 140'001}));
  EXPECT_TRUE(agree({softmax(wide, {1}), normalise(input({1001, 12}), {0}, 1e-5),
                     softmax(input({symbolic(2), 5, symbolic(199)}), {0, 2}),
                     mean(positive, {1}, false), ir::scan(Op::Max, wide, 1)}));
}

TEST_F(Templates, AMaskFromATensorLeavesTheKeptScores) {
  const Value keep = ir::cast(arguments_.input({3, 8}, DType::Bool), DType::F32);
  const Value lowest =
      arguments_.given(Array({1}, std::vector{std::numeric_limits<float>::lowest()}));
  const Value scores = input({3, 8});
  EXPECT_TRUE(agree({add(scores, mul(sub(1, keep), lowest))}));
  EXPECT_TRUE(agree({add(scores, sub(lowest, mul(keep, lowest)))}));
}

TEST_F(Templates, ReadThroughManyReshapes) {
  Value x = input({6, 10});
  for (int i = 0; i < 20; ++i) x = ir::reshape(transposed(x), x->shape());
  EXPECT_TRUE(agree({x}));
}

}  // namespace
}  // namespace weft::codegen
