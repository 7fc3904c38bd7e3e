// What the ONNX node tests of the slow suite leave out.
#include <gmock/gmock.h>

#include <cmath>

#include "running.h"
#include "support/errors.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Attributes = std::vector<OnnxBuilder::Attribute>;
using Ints = std::vector<int64_t>;

/// One node, whose first input is fed at run time with dynamic axes, and the others stored.
Array apply_op(const std::string& op, const std::vector<Array>& inputs,
               const Attributes& attributes = {}, int opset = 19) {
  OnnxBuilder builder(opset);
  OnnxBuilder::Names names{"x"};
  builder.input("x", inputs[0].dtype(),
                std::vector<OnnxBuilder::Axis>(inputs[0].shape().size(), ""));
  for (size_t i = 1; i < inputs.size(); ++i) {
    names.push_back("w" + std::to_string(i));
    builder.initializer(names.back(), inputs[i]);
  }
  return run(builder.node(op, names, {"y"}, attributes).output("y"), {inputs[0]});
}

std::vector<float> floats(const Array& array) { return array.to_vector<float>(); }
Array list(const Ints& values) { return {{std::ssize(values)}, values}; }

TEST(Ops, RefuseWhatTheyDoNotImplement) {
  const auto error_for = [](const std::string& op, const Attributes& attributes) {
    return error_of([&] { apply_op(op, {counting({2})}, attributes); });
  };
  EXPECT_EQ(error_for("Relu", {{"slope", 1}}),
            "m.onnx: node 'y_node' (Relu): attribute 'slope' is not supported");
  EXPECT_THAT(error_for("Gelu", {{"approximate", "sigmoid"}}),
              HasSubstr("approximate 'sigmoid' is not supported, only none, tanh"));
  EXPECT_THAT(error_for("Elu", {{"alpha", 1}}), HasSubstr("attribute 'alpha' has the wrong type"));
  EXPECT_THAT(error_for("Add", {}), HasSubstr("input 1 is missing"));
}

TEST(Ops, NeverReadANeighbourForAnIndexOutOfRange) {
  const Array data = counting({2, 3});
  EXPECT_THAT(
      error_of([&] { apply_op("GatherElements", {data, Array({1, 1}, Ints{3})}, {{"axis", 1}}); }),
      HasSubstr("index 3"));
  EXPECT_THAT(error_of([&] { apply_op("GatherND", {data, list({1, -4})}); }),
              HasSubstr("index -4"));
  EXPECT_THAT(floats(apply_op("GatherND", {data, list({1, -3})})), ElementsAre(3));
}

TEST(Ops, AffineGridCentresAnAxisOfOne) {
  const Array identity({1, 2, 3}, std::vector<float>{1, 0, 0, 0, 1, 0});
  EXPECT_THAT(
      floats(apply_op("AffineGrid", {identity, list({1, 1, 1, 2})}, {{"align_corners", 1}}, 20)),
      ElementsAre(-1, 0, 1, 0));
}

TEST(Ops, InverseRealTransformDropsExtraBins) {
  // The real parts are 0, 2, 4 and 6, and a length of two has two bins.
  EXPECT_THAT(floats(apply_op("DFT", {counting({1, 4, 2}), Array({}, Ints{2})},
                              {{"inverse", 1}, {"onesided", 1}})),
              ElementsAre(1, -1));
}

TEST(Ops, BitCastKeepsTheWidth) {
  EXPECT_THAT(error_of([] { apply_op("BitCast", {counting({2})}, {{"to", 7}}, 26); }),
              HasSubstr("cannot be read as int64"));
}

TEST(Ops, ScatterToKnownIndices) {
  const Array updates({2, 2}, std::vector<float>{10, 11, 12, 13});
  EXPECT_THAT(
      floats(apply_op("ScatterND", {counting({3, 2}), Array({2, 1}, Ints{-1, 0}), updates})),
      ElementsAre(12, 13, 2, 3, 10, 11));
}

TEST(Ops, ScatterElementsLeavesWhatTheIndicesDoNotCover) {
  const Array updates({1, 3}, std::vector<float>{10, 20, 30});
  const std::vector inputs{counting({2, 3}), Array({1, 3}, Ints{-1, 0, 2}), updates};
  EXPECT_THAT(floats(apply_op("ScatterElements", inputs, {{"axis", 1}})),
              ElementsAre(20, 1, 30, 3, 4, 5));
  EXPECT_THAT(floats(apply_op("ScatterElements", inputs, {{"axis", 1}, {"reduction", "add"}})),
              ElementsAre(20, 1, 42, 3, 4, 5));
  EXPECT_THAT(error_of([&] { apply_op("ScatterElements", inputs); }), HasSubstr("index 2"));
  EXPECT_THAT(error_of([&] {
                apply_op("ScatterND", {inputs[0], Array({1, 2}, Ints{0, 3}), counting({1})});
              }),
              HasSubstr("index 3"));
}

TEST(Ops, ScatterToConstantIndicesOfAFixedShape) {
  OnnxBuilder builder;
  builder.input("x", DType::F32, {3}).initializer("at", Array({3, 1}, Ints{-1, 0, 2}));
  builder.initializer("new", Array({3}, std::vector<float>{10, 11, 12}));
  builder.node("ScatterND", {"x", "at", "new"}, {"y"}).output("y");
  EXPECT_THAT(floats(run(builder, {counting({3})})), ElementsAre(11, 1, 12));
}

TEST(Ops, TopKRefusesMoreThanThereAre) {
  EXPECT_THAT(error_of([&] { apply_op("TopK", {counting({3}), list({4})}); }),
              HasSubstr("does not have 4 elements"));
}

TEST(Ops, KeepTheirOlderForms) {
  EXPECT_THAT(floats(apply_op("TopK", {counting({3})}, {{"k", 2}}, 9)), ElementsAre(2, 1));
  EXPECT_THAT(floats(apply_op("Add", {counting({2, 2}), counting({2})},
                              {{"broadcast", 1}, {"axis", 0}}, 6)),
              ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(floats(apply_op("Softmax", {Array({1, 2, 2}, std::vector(4, 1.0F))}, {}, 11)),
              ElementsAre(0.25, 0.25, 0.25, 0.25));
  EXPECT_THAT(floats(apply_op("Clip", {counting({4})}, {{"min", 1.0F}, {"max", 2.0F}}, 6)),
              ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(
      floats(apply_op("Pad", {counting({2})}, {{"pads", Ints{1, -1}}, {"value", 9.0F}}, 10)),
      ElementsAre(9, 0));
  EXPECT_THAT(
      floats(apply_op("Slice", {counting({4})}, {{"starts", Ints{1}}, {"ends", Ints{-1}}}, 9)),
      ElementsAre(1, 2));
}

TEST(Ops, PadFurtherThanTheAxisIsLong) {
  const auto padded = [](const std::string& mode) {
    return floats(apply_op("Pad", {counting({3}), list({5, 1})}, {{"mode", mode}}));
  };
  EXPECT_THAT(padded("reflect"), ElementsAre(1, 0, 1, 2, 1, 0, 1, 2, 1));
  EXPECT_THAT(padded("wrap"), ElementsAre(1, 2, 0, 1, 2, 0, 1, 2, 0));
}

TEST(Ops, ResizeByAScaleThatFloat32RoundsDown) {
  const Array y =
      apply_op("Resize", {counting({20}), Array(), Array({1}, std::vector{0.7F})},
               {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "ceil"}});
  EXPECT_THAT(y.shape(), ElementsAre(14));
  EXPECT_EQ(floats(y).at(7), 10);
}

TEST(Ops, DoubleASizeThatStaysSymbolic) {
  const auto model = load(OnnxBuilder()
                              .input("x", DType::F32, {"n"})
                              .initializer("scales", Array({1}, std::vector{2.0F}))
                              .node("Resize", {"x", "", "scales"}, {"y"})
                              .output("y"));
  EXPECT_EQ(to_string(import(*model, {{{3}}}).graph.outputs[0]->shape()), "[2*n]");
  EXPECT_THAT(floats(run(*model, {counting({3})})), ElementsAre(0, 0, 1, 1, 2, 2));
}

TEST(Ops, StayAccurateNearZeroAndFarFromIt) {
  struct Case {
    std::string op;
    double (*exact)(double);
    std::vector<float> points;
  };
  const std::vector<float> unit{-0.9999F, -0.6F, -1e-6F, 1e-20F, 0.029F, 0.031F, 0.4F, 0.99F};
  const std::vector<float> wide{-80, -2.5F, -0.42F, -1e-6F, 1e-20F, 0.031F, 1, 2.4F, 89};
  const std::vector<Case> cases{
      {"Acos", std::acos, unit},
      {"Acosh", std::acosh, {1, 1.0001F, 3, 1e30F}},
      {"Asin", std::asin, unit},
      {"Asinh", std::asinh, {-1e30F, -3, 1e-6F, 0.5F}},
      {"Atan", std::atan, wide},
      {"Atanh", std::atanh, unit},
      {"Cosh", std::cosh, wide},
      {"Sinh", std::sinh, wide},
      {"Elu", [](double x) { return x < 0 ? std::expm1(x) : x; }, wide},
      {"Softplus", [](double x) { return std::log1p(std::exp(x)); }, wide},
  };
  for (const auto& [op, exact, points] : cases) {
    const std::vector<float> results = floats(apply_op(op, {Array({std::ssize(points)}, points)}));
    for (size_t i = 0; i < points.size(); ++i) {
      const double expected = exact(points[i]);
      EXPECT_NEAR(results[i], expected, 1e-5 * std::abs(expected)) << op << " of " << points[i];
    }
  }
}

TEST(Functions, AreInlinedAndNameTheirNodes) {
  const auto body =
      OnnxBuilder().node("Mul", {"a", "a"}, {"square"}).node("Neg", {"square"}, {"b"});
  const auto model = load(OnnxBuilder()
                              .function("local.F", {"a"}, {"b"}, body)
                              .input("x", DType::F32, {3})
                              .node("local.F", {"x"}, {"once"})
                              .node("local.F", {"once"}, {"y"})
                              .output("y"));
  EXPECT_THAT(floats(run(*model, {counting({3})})), ElementsAre(0, -1, -16));
  const ir::Graph graph = import(*model, {{{3}}}).graph;
  EXPECT_THAT(graph.sources.of(*graph.outputs[0]->input()), ElementsAre("y_node/square_node"));
}

TEST(Functions, MayNotRecurse) {
  const auto call = OnnxBuilder().node("local.F", {"a"}, {"b"});
  const auto builder =
      OnnxBuilder(call).input("a", DType::F32, {1}).function("local.F", {"a"}, {"b"}, call);
  EXPECT_THAT(error_of([&] { run(builder, {counting({1})}); }), HasSubstr("without end"));
}

}  // namespace
}  // namespace weft::testing
