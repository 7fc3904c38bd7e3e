#include <gmock/gmock.h>

#include <algorithm>

#include "running.h"
#include "support/errors.h"

namespace weft::testing {
namespace {

using ir::Op;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Array integer(int64_t value) { return {{}, std::vector{value}}; }

ir::Value output_of(const OnnxBuilder& builder, const std::vector<Shape>& shapes = {}) {
  return import(*load(builder), {shapes}).graph.outputs.at(0);
}

bool uses(const ir::Value& value, Op op) {
  return std::ranges::count(ir::topological_order({value}), op, &ir::Node::op) != 0;
}

/// Has "length", the size of the axis, as a scalar.
OnnxBuilder measuring(int axis) {
  return OnnxBuilder()
      .input("x", DType::F32, {"n", 16})
      .initializer("axis", integer(axis))
      .node("Shape", {"x"}, {"shape"})
      .node("Gather", {"shape", "axis"}, {"length"});
}

TEST(Folding, AStaticSizeBecomesAConstant) {
  const auto builder = measuring(1)
                           .node("Cast", {"length"}, {"real"}, {{"to", 1}})
                           .node("Sqrt", {"real"}, {"root"})
                           .node("Reciprocal", {"root"}, {"y"})
                           .output("y");
  EXPECT_EQ(output_of(builder, {{5, 16}})->constant(), Scalar(0.25F));
}

TEST(Folding, ADynamicSizeStaysSymbolicThroughShapeArithmetic) {
  // PyTorch's `expand(-1)` compares the shape with -1.
  const auto builder = measuring(0)
                           .integers("zero", {0})
                           .integers("four", {4})
                           .integers("any", {-1})
                           .node("Unsqueeze", {"length", "zero"}, {"list"})
                           .node("Mul", {"list", "four"}, {"rows"})
                           .node("Concat", {"rows", "any"}, {"wanted"}, {{"axis", 0}})
                           .node("Equal", {"wanted", "any"}, {"open"})
                           .node("Where", {"open", "four", "wanted"}, {"full"})
                           .node("Reshape", {"x", "full"}, {"y"})
                           .output("y");
  const ir::Value y = output_of(builder, {{5, 16}});
  EXPECT_EQ(to_string(y->shape()), "[4*n, 4]");
  EXPECT_EQ(y->input()->op(), Op::Input);
}

TEST(Folding, AFloatOfADynamicSizeIsLeftToTheDevice) {
  const auto builder = measuring(0)
                           .node("Cast", {"length"}, {"real"}, {{"to", 1}})
                           .node("Div", {"x", "real"}, {"y"})
                           .output("y");
  EXPECT_EQ(to_string(output_of(builder, {{5, 16}})->shape()), "[n, 16]");
  EXPECT_EQ(run(builder, {counting({5, 16})}).to_vector<float>().at(10), 2);
}

TEST(Folding, RangeIsAnIota) {
  const auto builder = measuring(0)
                           .initializer("one", integer(1))
                           .node("Range", {"axis", "length", "one"}, {"y"})
                           .output("y");
  const ir::Value y = output_of(builder, {{5, 16}});
  EXPECT_EQ(y->op(), Op::Iota);
  EXPECT_EQ(to_string(y->shape()), "[n]");
}

TEST(Folding, RegularConstantsNeedNoWeight) {
  const auto stored = [](const Array& array) {
    return OnnxBuilder().initializer("w", array).output("w");
  };
  EXPECT_EQ(output_of(stored(Array({1000}, std::vector(1000, 1.5F))))->constant(), Scalar(1.5F));

  const auto steps = stored(Array({2, 2}, std::vector{7, 4, 1, -2}));
  EXPECT_FALSE(uses(output_of(steps), Op::Weight));
  EXPECT_THAT(run(steps).to_vector<int>(), ElementsAre(7, 4, 1, -2));

  EXPECT_EQ(output_of(stored(Array({4}, std::vector{7, 4, 1, -3})))->op(), Op::Weight);
  EXPECT_EQ(output_of(stored(Array({2}, std::vector{0.0F, -0.0F})))->op(), Op::Weight);
}

TEST(Folding, WeightsKeepTheirIndices) {
  const auto model = load(measuring(0).initializer("w", counting({100})).output("w"));
  const ir::Value first = import(*model, {{{1, 16}}}).graph.outputs[0];
  const size_t count = model->weights().size();
  EXPECT_EQ(import(*model, {{{1, 16}}}).graph.outputs[0], first);
  EXPECT_EQ(model->weights().size(), count);
  EXPECT_EQ(import(*model, {{{9, 16}}}).graph.outputs[0], first);
}

TEST(Folding, GatherByAKnownIndexIsASlice) {
  const auto row = [](int64_t index) {
    return measuring(0)
        .initializer("i", integer(index))
        .node("Gather", {"x", "i"}, {"y"})
        .output("y");
  };
  EXPECT_FALSE(uses(output_of(row(-1), {{5, 16}}), Op::Gather));
  EXPECT_EQ(run(row(-1), {counting({5, 16})}).to_vector<float>().front(), 64);
  EXPECT_THAT(error_of([&] { output_of(row(5), {{5, 16}}); }),
              HasSubstr("index 5 is out of range for axis 0 of float32[5, 16]"));
}

TEST(Folding, IfInlinesTheBranchThatTheSizesChoose) {
  const auto branch = [](const std::string& op) {
    return OnnxBuilder().node(op, {"x"}, {"z"}).output("z").graph();
  };
  const auto model =
      load(measuring(0)
               .initializer("six", integer(6))
               .node("Less", {"length", "six"}, {"short"})
               .node("If", {"short"}, {"y"},
                     {{"then_branch", branch("Neg")}, {"else_branch", branch("Abs")}})
               .output("y"));
  const model::Stage shorter = import(*model, {{{3, 16}}});
  EXPECT_EQ(shorter.graph.outputs[0]->op(), Op::Neg);
  EXPECT_TRUE(shorter.shape_class.match({{{5, 16}}}));
  EXPECT_FALSE(shorter.shape_class.match({{{6, 16}}}));
  EXPECT_EQ(import(*model, {{{6, 16}}}).graph.outputs[0]->op(), Op::Abs);
}

TEST(Folding, AShapeFromTensorDataEndsTheStage) {
  const auto model = load(OnnxBuilder()
                              .input("x", DType::I64, {1, 4})
                              .integers("axes", {1})
                              .node("ReduceSum", {"x", "axes"}, {"sum"}, {{"keepdims", 0}})
                              .node("ConstantOfShape", {"sum"}, {"y"}));
  const model::Stage imported = import(*model, {{{1, 4}}});
  ASSERT_TRUE(imported.next);
  EXPECT_EQ(imported.next->place, "node 'y_node' (ConstantOfShape)");
  EXPECT_EQ(imported.graph.outputs.size(), 1);
}

}  // namespace
}  // namespace weft::testing
