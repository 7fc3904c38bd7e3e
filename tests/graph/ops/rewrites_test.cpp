// Recognition of composites, and the rewrites that rest on linearity.
#include <gmock/gmock.h>

#include <limits>

#include "graph/ir/print.h"
#include "graph/ir/rewrite.h"
#include "graph/ir/simplify.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"
#include "graph/ops/linear.h"
#include "graph/ops/quantised.h"
#include "graph/ops/recognise.h"
#include "graph/ops/rotary.h"
#include "support/arguments.h"
#include "support/arrays.h"
#include "support/errors.h"

namespace weft::ops {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

ir::Graph rewritten(const ir::Graph& graph, const std::vector<ir::Rule>& rules) {
  return ir::rewrite(graph, {ir::view_rules(), ir::exact_rules(), rules});
}

ir::Graph recognise(const ir::Graph& graph) {
  return rewritten(rewritten(graph, softmax_rules()), attention_rules());
}

ir::Graph fold(const ir::Graph& graph) { return rewritten(graph, convolution_folding_rules()); }

class Rewrites : public ::testing::Test {
 protected:
  /// Checks that `pass` keeps the values, and counts the nodes of `op` that are left for run time.
  int64_t count_after(ir::Graph (*pass)(const ir::Graph&), const Values& outputs, Op op) const {
    const ir::Graph graph = pass({outputs});
    const std::vector<Array> actual = arguments_.evaluate(graph.outputs);
    const std::vector<Array> expected = arguments_.evaluate(outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(testing::arrays_close(actual[i], expected[i], 1e-5)) << to_string(graph);
    }
    return std::ranges::count_if(ir::topological_order(graph.outputs), [&](const Value& node) {
      return node->op() == op && !node->known_at_load();
    });
  }

  static Value spelled_softmax(const Value& x, int peak_axis = -1) {
    const Value powers = exp(sub(x, reduce(Op::Max, x, {peak_axis}, true)));
    return div(powers, reduce(Op::Add, powers, {-1}, true));
  }

  testing::Arguments arguments_;
};

TEST_F(Rewrites, FindSoftmax) {
  const Value x = arguments_.input({3, 5});
  EXPECT_EQ(count_after(recognise, {spelled_softmax(x)}, Op::Softmax), 1);
  EXPECT_EQ(count_after(recognise, {spelled_softmax(x, 0)}, Op::Softmax), 0);
}

TEST_F(Rewrites, FindAttention) {
  const Dim length = arguments_.size("length", {2, 64}, 5);
  const Value q = arguments_.input({2, 3, length, 4});
  const Value k = swap_axes(arguments_.input({2, 3, length, 4}), -1, -2);
  const Value v = arguments_.input({2, 3, length, 6});
  const Value bias = arguments_.input({2, 1, 1, length});
  const Value causal = causal_mask(length, length);
  const Value padding = arguments_.input({length, 1}, DType::Bool);
  const Value scores = matmul(q, k);
  const Value undefined = softmax(where(padding, scores, -kInfinity), {-1});
  const auto join_heads = [&](const Value& x) {
    return ir::reshape(x, {6, x->dim(-2), x->dim(-1)});
  };

  const Values recognised{
      softmax(scores, {-1}),
      softmax(add(bias, div(scores, 3)), {-1}),
      softmax(matmul(mul(q, 0.6), mul(0.7, k)), {-1}),
      softmax(mul(sub(scores, bias), -2), {-1}),
      softmax(add(where(causal, mul(scores, 0.5), -1e4), bias), {-1}),
      softmax(mul(where(padding, 2, where(causal, scores, -3)), 0.5), {-1}),
      softmax(add(ir::reshape(matmul(join_heads(q), join_heads(k)), scores->shape()), bias), {-1}),
      where(ops::apply(Op::IsNan, {undefined}), 0, undefined),
      undefined,
      softmax(add(mul(unary(Op::Tanh, div(scores, 3)), 3), bias), {-1}),
      softmax(mul(unary(Op::Tanh, scores), -2), {-1}),
      spelled_softmax(mul(scores, 0.5)),
  };
  for (const Value& weights : recognised) {
    EXPECT_EQ(count_after(recognise, {matmul(weights, v)}, Op::MatMul), 0)
        << ir::to_string({{weights}});
  }

  const Value weights = softmax(scores, {-1});
  const std::vector<Values> left_alone{
      {matmul(softmax(scores, {-2}), v)},
      {matmul(softmax(mul(scores, bias), {-1}), v)},
      {matmul(softmax(unary(Op::Tanh, add(scores, bias)), {-1}), v)},
      {matmul(weights, v), weights},
      {matmul(weights, v), scores},
  };
  for (const Values& outputs : left_alone) {
    EXPECT_EQ(count_after(recognise, outputs, Op::Attention), 0);
  }
}

TEST_F(Rewrites, FoldBatchNormIntoConvolution) {
  const auto per_channel = [&] { return arguments_.weight({4, 1, 1}); };
  const Value y = conv(arguments_.input({2, 4, 4, 4}), arguments_.weight({4, 2, 3, 3}),
                       {.pad_before = {1, 1}, .pad_after = {1, 1}}, 2);
  const Value normed = add(mul(add(y, per_channel()), per_channel()), per_channel());
  EXPECT_EQ(count_after(fold, {normed}, Op::Mul), 0);
  EXPECT_EQ(count_after(fold, {normed}, Op::Add), 1);

  EXPECT_EQ(count_after(fold, {normed, y}, Op::Conv), 1);
  EXPECT_EQ(count_after(fold, {mul(y, arguments_.weight({4}))}, Op::Mul), 1);
  EXPECT_EQ(count_after(fold, {mul(y, arguments_.input({4, 1, 1}))}, Op::Mul), 1);
}

TEST_F(Rewrites, FoldingEndsWhenTheBiasIsAConvolutionToo) {
  const auto constant = [&] {
    return conv(arguments_.weight({1, 2, 1}), arguments_.weight({4, 2, 1}), {});
  };
  const Value sum = add(add(constant(), constant()), constant());
  EXPECT_EQ(count_after(fold, {mul(sum, arguments_.input({4, 1}))}, Op::Conv), 0);
}

TEST_F(Rewrites, MergeSiblingProducts) {
  const Value x = arguments_.input({4, arguments_.size("length", {2, 64}, 3), 4});
  const auto project = [&](const Dims& matrix) { return matmul(x, arguments_.weight(matrix)); };
  const auto viewed = [](const Value& y) { return swap_axes(y, 0, 1); };
  const auto products = [&](const Values& outputs) {
    return count_after(merge_sibling_matmuls, outputs, Op::MatMul);
  };
  const Value biased = viewed(add(project({4, 6}), arguments_.weight({6})));
  EXPECT_EQ(products({biased, viewed(project({4, 2})), viewed(project({4, 5}))}), 1);
  EXPECT_EQ(products({biased, relu(project({4, 2}))}), 2);
  EXPECT_EQ(products({biased, viewed(project({4, 4, 2}))}), 2);

  // As many elements as one matrix has, but a row for each of the batch.
  const Value rows = ir::expand(arguments_.weight({4, 1, 2}), {4, 4, 2});
  EXPECT_EQ(products({biased, viewed(matmul(x, rows))}), 2);
}

TEST_F(Rewrites, JoinQuantisedSiblingsWhilePacked) {
  const Value x = arguments_.input({3, 64});
  const auto project = [&](const Dim& rows) {
    const Value bytes = arguments_.weight({rows, 32}, DType::U8);
    const Value weights =
        dequantise_blocks(bytes, arguments_.weight({rows, 2}), nullptr, 4, 32, 64);
    return swap_axes(matmul(x, swap_axes(weights, 0, 1)), 0, 1);
  };
  const ir::Graph merged = merge_sibling_matmuls({{project(8), project(4)}});
  const Values nodes = ir::topological_order(merged.outputs);
  EXPECT_EQ(std::ranges::count(nodes, Op::Dequantise, &ir::Node::op), 1);
  EXPECT_EQ(std::ranges::count(nodes, Op::MatMul, &ir::Node::op), 1);
}

TEST_F(Rewrites, LeaveADecompositionItsNameWhenItsLastViewIsAbsorbed) {
  const Value cosines = arguments_.input({4});
  const Value sines = arguments_.input({4});
  const Value rotated = rotary(arguments_.input({3, 8}), 4, cosines, sines, RotaryLayout::Halves);
  ir::Graph graph{{exp(ir::reshape(rotated, {24}))}};
  graph.sources.attribute(rotated, {"rotary"});
  graph.sources.attribute(graph.outputs[0], {"exp"});
  const auto expand = [](const ir::Match& match) { return decompose(match.root()); };
  const ir::Graph expanded =
      rewritten(graph, {ir::rule("rotary", ir::Pattern(Op::Rotary), expand)});
  for (const Value& node : ir::topological_order(expanded.outputs)) {
    if (node->op() != Op::Mul) continue;
    EXPECT_EQ(expanded.sources.of(*node), ir::Sources::Names{"rotary"});
  }
  EXPECT_EQ(std::ranges::count(ir::topological_order(expanded.outputs), Op::Mul, &ir::Node::op), 2);
}

TEST(Ops, ErrorsNameTheOpAndTheShapes) {
  const Value x = ir::input(0, DType::F32, {2, 3});
  const Value image = ir::input(1, DType::F32, {1, 3, 8, 8});
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { add(x, image); }, "add: shapes [2, 3] and [1, 3, 8, 8] do not broadcast"},
      {[&] { matmul(x, x); }, "matmul: cannot multiply float32[2, 3] by float32[2, 3]"},
      {[&] { conv(image, image, {}, 2); }, "in 2 group(s) do not fit the input float32[1, 3, 8"},
      {[&] { conv(image, image, {.strides = {1}}); }, "needs 2 strides, but got 1"},
      {[&] { softmax(x, {2}); }, "softmax: axis 2 is out of range for rank 2"},
      {[&] { mean(x, {1, -1}, true); }, "mean: axis 1 is repeated in [1, -1]"},
      {[&] { squeeze(x, {0}); }, "squeeze: axis 0 of float32[2, 3] does not have extent one"},
      {[&] { slice(x, 0, 0, 1, 0); }, "slice: the step is zero"},
      {[&] { attention({x, image, image}); }, "attention: queries float32[2, 3], keys"},
      {[&] { attention({x, x, x, nullptr, x}); }, "attention: expected a bool mask"},
  };
  for (const auto& [action, message] : cases) {
    EXPECT_THAT(testing::error_of(action), ::testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace weft::ops
