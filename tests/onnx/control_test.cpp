#include <gmock/gmock.h>

#include "running.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;

/// Doubles `x` while its largest element was below `bound`, and gives `output`. With the
/// `body_condition` "go", it never ends early, and with "is_first" it ends after two trips.
OnnxBuilder doubling(int64_t trips, const std::string& condition, const std::string& output,
                     const std::string& body_condition = "again") {
  OnnxBuilder body;
  body.input("i", DType::I64, {}).input("go", DType::Bool, {}).input("s", DType::F32, {1, 2});
  body.node("ReduceMax", {"s"}, {"peak"}).node("Less", {"peak", "bound"}, {"again"});
  body.integers("one", {1}).node("Less", {"i", "one"}, {"is_first"});
  body.node("Add", {"s", "s"}, {"twice"}).output(body_condition).output("twice").output("s");
  OnnxBuilder model;
  model.input("x", DType::F32, {1, 2}).integers("trips", {trips});
  model.initializer("bound", counting({1})).node("Equal", {"trips", "trips"}, {"yes"});
  model.node("Loop", {"trips", condition, "x"}, {"last", "all"}, {{"body", body.graph()}});
  return model.output(output);
}

TEST(Loop, WithoutAConditionStillEndsWhenItsBodySays) {
  EXPECT_THAT(run(doubling(3, "", "all", "is_first"), {counting({1, 2})}).to_vector<float>(),
              ElementsAre(0, 1, 0, 2));
}

TEST(Loop, OfNoStepsKeepsItsState) {
  EXPECT_THAT(run(doubling(0, "yes", "last"), {counting({1, 2})}).to_vector<float>(),
              ElementsAre(0, 1));
  EXPECT_THAT(run(doubling(0, "yes", "all"), {counting({1, 2})}).shape(), ElementsAre(0, 1, 2));
}

TEST(Loop, IsUnrolledOnlyIfItIsShortAndItsCourseIsKnown) {
  const auto is_staged = [](int64_t trips, const std::string& again) {
    return import(*load(doubling(trips, "yes", "last", again)), {{{1, 2}}}).next.has_value();
  };
  EXPECT_FALSE(is_staged(64, "go"));
  EXPECT_TRUE(is_staged(65, "go"));
  EXPECT_TRUE(is_staged(3, "again"));
}

TEST(Scan, FollowsItsAxesAndDirections) {
  using Ints = std::vector<int64_t>;
  OnnxBuilder body;
  body.input("s", DType::F32, {2}).input("column", DType::F32, {2});
  body.node("Add", {"s", "column"}, {"sum"}).output("sum").output("sum");
  OnnxBuilder model;
  model.input("x", DType::F32, {2, ""}).initializer("start", counting({2}));
  model.node("Scan", {"start", "x"}, {"last", "sums"},
             {{"body", body.graph()},
              {"num_scan_inputs", 1},
              {"scan_input_axes", Ints{-1}},
              {"scan_input_directions", Ints{1}},
              {"scan_output_axes", Ints{1}},
              {"scan_output_directions", Ints{1}}});
  model.output("sums");
  EXPECT_THAT(run(model, {counting({2, 3})}).to_vector<float>(), ElementsAre(3, 3, 2, 13, 10, 6));
  EXPECT_THAT(run(model, {counting({2, 0})}).shape(), ElementsAre(2, 0));
}

}  // namespace
}  // namespace weft::testing
