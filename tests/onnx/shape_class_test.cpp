#include <gmock/gmock.h>

#include "graph/reference/evaluate.h"
#include "running.h"
#include "support/errors.h"

namespace weft::testing {
namespace {

using model::ShapeClass;
using ::testing::ElementsAre;

using Shapes = std::vector<Shape>;

ShapeClass class_of(const OnnxBuilder& builder, const Shapes& shapes) {
  return import(*load(builder), {shapes}).shape_class;
}

bool accepts(const ShapeClass& shape_class, const Shapes& shapes) {
  return shape_class.match({shapes}).has_value();
}

/// The lengths below 300 that a class of one list accepts.
std::vector<int> lengths_in(const ShapeClass& shape_class) {
  std::vector<int> lengths;
  for (int length = 0; length < 300; ++length) {
    if (accepts(shape_class, {{length}})) lengths.push_back(length);
  }
  return lengths;
}

OnnxBuilder list() { return OnnxBuilder().input("x", DType::F32, {"n"}); }

OnnxBuilder two_lists(const char* first, const char* second) {
  return OnnxBuilder().input("a", DType::F32, {first}).input("b", DType::F32, {second});
}

TEST(ShapeClass, SpansABucket) {
  const auto around = [](int length) {
    return lengths_in(class_of(list().output("x"), {{length}}));
  };
  EXPECT_THAT(around(0), ElementsAre(0));
  EXPECT_THAT(around(1), ElementsAre(1));
  EXPECT_THAT(around(7), ElementsAre(2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15));
  EXPECT_THAT(around(16), ElementsAre(4, 8, 12, 16));
  EXPECT_EQ(around(17).back(), 63);
  EXPECT_EQ(around(128).front(), 68);
  EXPECT_EQ(around(128).back(), 256);
}

TEST(ShapeClass, ClassesAnImageByItsLongestSide) {
  const OnnxBuilder image = OnnxBuilder().input("x", DType::F32, {1, 3, "h", "w"}).output("x");
  const ShapeClass around = class_of(image, {{1, 3, 200, 320}});
  EXPECT_TRUE(accepts(around, {{1, 3, 1024, 65}}));
  EXPECT_TRUE(accepts(around, {{1, 3, 301, 302}}));
  EXPECT_FALSE(accepts(around, {{1, 3, 256, 256}}));
  EXPECT_FALSE(accepts(around, {{1, 3, 64, 320}}));
  EXPECT_EQ(around.shapes()[0][2].typical(), 512);
}

TEST(ShapeClass, SharesASymbolBetweenEqualAxesOfOneName) {
  const ShapeClass shared = class_of(two_lists("n", "n"), {{5}, {5}});
  EXPECT_TRUE(accepts(shared, {{7}, {7}}));
  EXPECT_FALSE(accepts(shared, {{7}, {5}}));
  EXPECT_TRUE(accepts(class_of(two_lists("n", "n"), {{5}, {6}}), {{7}, {3}}));
  EXPECT_TRUE(accepts(class_of(two_lists("", ""), {{5}, {5}}), {{7}, {3}}));
}

TEST(ShapeClass, NamesSymbolsAsIdentifiers) {
  EXPECT_EQ(to_string(class_of(two_lists("past + 1 */", "2"), {{5}, {8}}).shapes()[0]), "[past_1]");
}

TEST(ShapeClass, JoinsAxesThatMustBeEqual) {
  const ShapeClass joined =
      class_of(two_lists("p", "q").node("Add", {"a", "b"}, {"y"}), {{8}, {8}});
  EXPECT_TRUE(accepts(joined, {{12}, {12}}));
  EXPECT_FALSE(accepts(joined, {{12}, {8}}));
}

TEST(ShapeClass, JoinsManyAxesAtOnceAndKeepsThemDynamic) {
  constexpr int kLists = 500;
  OnnxBuilder sum;
  OnnxBuilder::Names names;
  for (int i = 0; i < kLists; ++i) {
    sum.input(names.emplace_back("x" + std::to_string(i)), DType::F32, {""});
  }
  const ShapeClass joined = class_of(sum.node("Sum", names, {"y"}), Shapes(kLists, {8}));
  Shapes shapes(kLists, {12});
  EXPECT_TRUE(accepts(joined, shapes));
  shapes.back() = {8};
  EXPECT_FALSE(accepts(joined, shapes));
}

TEST(ShapeClass, PinsASizeThatEveryNodeNarrows) {
  OnnxBuilder steps = list();
  for (int end = 258; end < 600; ++end) {
    const std::string name = std::to_string(end);
    steps.integers("start" + name, {end - 1}).integers("end" + name, {end});
    steps.node("Slice", {"x", "start" + name, "end" + name}, {name}).output(name);
  }
  const ShapeClass pinned = class_of(steps, {{601}});
  EXPECT_TRUE(accepts(pinned, {{601}}));
  EXPECT_FALSE(accepts(pinned, {{603}}));
}

TEST(ShapeClass, PinsASizeWhoseExpressionKeepsDoubling) {
  OnnxBuilder resampled = list();
  resampled.integers("zero", {0}).integers("end", {INT64_MAX});
  resampled.integers("two", {2}).integers("three", {3});
  std::string x = "x";
  for (int i = 0; i < 100; ++i) {
    const std::string y = "y" + std::to_string(i);
    resampled.node("Slice", {x, "zero", "end", "zero", "two"}, {y + "halves"})
        .node("Slice", {x, "zero", "end", "zero", "three"}, {y + "thirds"})
        .node("Concat", {y + "halves", y + "thirds"}, {y}, {{"axis", 0}});
    x = y;
  }
  EXPECT_THAT(lengths_in(class_of(resampled.output(x), {{201}})), ElementsAre(201));
}

TEST(ShapeClass, SolvesForATotal) {
  const auto builder = two_lists("past", "new")
                           .input("mask", DType::F32, {"total"})
                           .node("Concat", {"a", "b"}, {"all"}, {{"axis", 0}})
                           .node("Mul", {"all", "mask"}, {"y"});
  const ShapeClass solved = class_of(builder, {{5}, {3}, {8}});
  EXPECT_TRUE(accepts(solved, {{15}, {6}, {21}}));
  EXPECT_FALSE(accepts(solved, {{15}, {6}, {20}}));
}

TEST(ShapeClass, NarrowsToDecideAnInequality) {
  const auto builder =
      list().integers("from", {0}).integers("to", {10}).node("Slice", {"x", "from", "to"}, {"y"});
  EXPECT_THAT(lengths_in(class_of(builder, {{5}})), ElementsAre(2, 3, 5, 6, 7, 9));
  EXPECT_THAT(lengths_in(class_of(builder, {{13}})), ElementsAre(10, 11, 13, 14, 15));
}

TEST(ShapeClass, LeavesOutSizesThatAreErrors) {
  const auto expand = list()
                          .integers("seven", {7})
                          .node("Shape", {"x"}, {"length"})
                          .node("Sub", {"seven", "length"}, {"rest"})
                          .node("Expand", {"seven", "rest"}, {"y"});
  EXPECT_THAT(lengths_in(class_of(expand, {{3}})), ElementsAre(2, 3, 5, 6, 7));

  const auto attention = OnnxBuilder(23)
                             .input("x", DType::F32, {1, 1, "keys", 4})
                             .input("mask", DType::Bool, {1, "covered"})
                             .node("Attention", {"x", "x", "x", "mask"}, {"y"});
  const ShapeClass masked = class_of(attention, {{1, 1, 5, 4}, {1, 5}});
  EXPECT_TRUE(accepts(masked, {{1, 1, 7, 4}, {1, 7}}));
  EXPECT_FALSE(accepts(masked, {{1, 1, 5, 4}, {1, 7}}));
}

TEST(ShapeClass, KeepsTheMultiplesThatAGraphNeeds) {
  const auto builder = list().integers("shape", {3, -1}).node("Reshape", {"x", "shape"}, {"y"});
  EXPECT_THAT(lengths_in(class_of(builder, {{9}})), ElementsAre(3, 6, 9, 12, 15));
}

TEST(ShapeClass, PinsWhatItCannotSolve) {
  const auto builder = list().integers("shape", {3, 3}).node("Reshape", {"x", "shape"}, {"y"});
  EXPECT_THAT(lengths_in(class_of(builder, {{9}})), ElementsAre(9));
}

TEST(ShapeClass, AcceptsOnlyShapesThatItsGraphIsRightFor) {
  // x[len(b) - 5 : -2], whose ends cross each other and both ends of x.
  const auto model = load(two_lists("n", "m")
                              .integers("five", {5})
                              .integers("end", {-2})
                              .node("Shape", {"b"}, {"length"})
                              .node("Sub", {"length", "five"}, {"start"})
                              .node("Slice", {"a", "start", "end"}, {"y"})
                              .output("y"));
  std::vector<model::Stage> imports;
  for (int64_t i = 0; i < 20 * 20; ++i) {
    const int64_t n = i * 7 % 20;
    const int64_t m = i / 20 * 9 % 20;
    const std::vector<Array> inputs{counting({n}), counting({m})};
    std::vector<float> expected;
    for (int64_t k = std::max<int64_t>(m < 5 ? m - 5 + n : m - 5, 0); k < n - 2; ++k) {
      expected.push_back(static_cast<float>(k));
    }
    int matches = 0;
    for (size_t k = 0; k < imports.size() || matches == 0; ++k) {
      if (k == imports.size()) imports.push_back(import(*model, arguments_of(inputs)));
      const auto sizes = imports[k].shape_class.match(arguments_of(inputs));
      if (!sizes) continue;
      ++matches;
      const auto outputs = reference::evaluate(imports[k].graph.outputs, inputs, {}, *sizes);
      ASSERT_EQ(outputs[0].to_vector<float>(), expected) << n << ", " << m;
    }
  }
  EXPECT_LT(imports.size(), 200);
}

TEST(ShapeClass, PinsOnlyTheInputsThatAreReadAsParameters) {
  const auto model = load(
      list().input("shape", DType::I64, {2}).node("Reshape", {"x", "shape"}, {"y"}).output("y"));
  const auto with_shape = [](const std::vector<int64_t>& shape) {
    return arguments_of({counting({6}), Array({2}, shape)});
  };
  const ShapeClass pinned = import(*model, with_shape({2, 3})).shape_class;
  EXPECT_EQ(pinned.specialised_contents().size(), 1);
  EXPECT_TRUE(pinned.match(with_shape({2, 3})));
  EXPECT_FALSE(pinned.match(with_shape({3, 2})));
}

TEST(ShapeClass, ErrorsShowConcreteSizes) {
  const auto sum = two_lists("p", "q").node("Add", {"a", "b"}, {"y"});
  EXPECT_EQ(error_of([&] { class_of(sum, {{5}, {7}}); }),
            "m.onnx: node 'y_node' (Add): add: shapes [5] and [7] do not broadcast");
}

}  // namespace
}  // namespace weft::testing
