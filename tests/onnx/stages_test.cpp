#include <gmock/gmock.h>
#include <weft/weft.h>

#include "engine/native/open.h"
#include "model/run.h"
#include "onnx/continuation.h"
#include "running.h"
#include "support/backends.h"
#include "support/errors.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The first `k` of `x`, where `k` is how many are positive.
OnnxBuilder best_of_positives() {
  return OnnxBuilder()
      .input("x", DType::F32, {"n"})
      .node("Relu", {"x"}, {"kept"})
      .node("NonZero", {"kept"}, {"where"})
      .node("Shape", {"where"}, {"k"}, {{"start", 1}})
      .node("TopK", {"x", "k"}, {"y", "positions"})
      .output("y");
}

/// The running sums of `x`.
OnnxBuilder running_sums() {
  OnnxBuilder body;
  body.input("s", DType::F32, {}).input("item", DType::F32, {});
  body.node("Add", {"s", "item"}, {"sum"}).output("sum").output("sum");
  return OnnxBuilder()
      .input("x", DType::F32, {"n"})
      .initializer("start", counting({}))
      .node("Scan", {"start", "x"}, {"last", "y"}, {{"body", body.graph()}, {"num_scan_inputs", 1}})
      .output("y");
}

/// Counts the graphs that its models import.
class Stages : public ::testing::TestWithParam<std::string> {
 protected:
  weft::Model load(const OnnxBuilder& builder) {
    const auto count = [this](const Progress& progress) {
      if (progress.stage == std::string_view("reading the graph")) ++imports_;
    };
    return weft::Model::load(builder.bytes(), Device::open(GetParam()), {.on_progress = count});
  }

  int take_imports() { return std::exchange(imports_, 0); }

 private:
  int imports_ = 0;
};

TEST_P(Stages, ALongLoopAppendsInPlaceAndTakesFewStages) {
  OnnxBuilder body;
  body.input("i", DType::I64, {}).input("go", DType::Bool, {}).input("list", DType::F32, {});
  body.node("Gather", {"x", "i"}, {"row"}).node("SequenceInsert", {"list", "row"}, {"longer"});
  body.output("go").output("longer");
  const OnnxBuilder builder =
      OnnxBuilder()
          .input("x", DType::F32, {"n", 4})
          .node("Shape", {"x"}, {"n"}, {{"end", 1}})
          .node("SequenceEmpty", {}, {"empty"})
          .node("Loop", {"n", "", "empty"}, {"all"}, {{"body", body.graph()}})
          .node("ConcatFromSequence", {"all"}, {"y"}, {{"axis", 0}, {"new_axis", 1}})
          .output("y");
  const auto engine = engine::open(GetParam(), {});
  model::Runner runner(testing::load(builder), *engine, {});
  constexpr int64_t kTrips = 2001;
  const Array x = counting({kTrips, 4});
  int stages = 0;
  int in_place = 0;
  const auto count = [&](const model::CompiledStage& compiled, const auto&, auto) {
    ++stages;
    in_place += compiled.stage.caches.empty() ? 0 : 1;
  };
  const auto outputs =
      model::Run::start(runner, {{"x", x}}, model::Placement::Host, {.on_stage = count}).wait();
  EXPECT_EQ(outputs[0].host.value().to_vector<float>(), x.to_vector<float>());
  EXPECT_LT(stages, kTrips / 20);
  if (engine->target().has_compute) {
    EXPECT_GE(in_place, stages - 8);  // The others start the loop, end it, or grow the buffer.
  }
}

TEST_P(Stages, ANewCountCompilesNothingWithinItsBucket) {
  const weft::Model model = load(best_of_positives());
  const auto best = [&](int64_t length, int64_t count) {
    std::vector<float> x(length, -1);
    for (int64_t i = 0; i < count; ++i) x[length - 1 - i] = static_cast<float>(i + 1);
    return model.run({{"x", Array({length}, x)}}).at("y").to_vector<float>();
  };
  EXPECT_THAT(best(9, 3), ElementsAre(3, 2, 1));
  EXPECT_EQ(take_imports(), 2);
  EXPECT_THAT(best(5, 4), ElementsAre(4, 3, 2, 1));
  EXPECT_THAT(best(2, 2), ElementsAre(2, 1));
  EXPECT_EQ(best(15, 14).size(), 14);
  EXPECT_EQ(take_imports(), 0);
  EXPECT_THAT(best(9, 0), ElementsAre());
}

TEST_P(Stages, AllTripsOfAScanShareAStage) {
  const weft::Model model = load(running_sums());
  for (const int64_t length : {301, 259}) {
    const std::vector<float> y = model.run({{"x", counting({length})}}).at("y").to_vector<float>();
    ASSERT_EQ(y.size(), length);
    for (int64_t i = 0; i < length; ++i) ASSERT_EQ(y[i], i * (i + 1) / 2);
    // The first trip, a batch of trips, a single one, and the end.
    EXPECT_EQ(take_imports(), length == 301 ? 4 : 0);
    if (GetParam() != "cpu") {
      EXPECT_GE(model.statistics().dispatches, length);
    }
  }
}

TEST_P(Stages, ALoopOfUnknownLengthEmitsPackedTypes) {
  OnnxBuilder body;
  body.input("i", DType::I64, {}).input("go", DType::Bool, {}).input("s", DType::I8, {3});
  body.node("Add", {"s", "x"}, {"sum"}).node("ReduceMax", {"sum"}, {"peak"});
  body.node("Less", {"peak", "bound"}, {"again"}).output("again").output("sum").output("s");
  const weft::Model model =
      load(OnnxBuilder()
               .input("x", DType::I8, {3})
               .initializer("bound", Array({}, std::vector<int8_t>{42}))
               .node("Equal", {"bound", "bound"}, {"yes"})
               .node("Loop", {"", "yes", "x"}, {"last", "y"}, {{"body", body.graph()}})
               .output("y"));
  std::vector<int32_t> expected;
  for (int i = 1; i <= 20; ++i) expected.insert(expected.end(), {i, -i, 2 * i});
  const Array x({3}, std::vector<int8_t>{1, -1, 2});
  EXPECT_EQ(model.run({{"x", x}}).at("y").astype(DType::I32).to_vector<int32_t>(), expected);
}

INSTANTIATE_TEST_SUITE_P(, Stages, ::testing::ValuesIn([] {
                           std::vector<std::string> all{"cpu"};
                           for (const auto& name : backends_under_test()) all.emplace_back(name);
                           return all;
                         }()));

TEST(StagedModel, WeightsOfLaterStagesDoNotCrossAGraphBreak) {
  const auto model = load(OnnxBuilder()
                              .input("x", DType::F32, {4})
                              .initializer("w", counting({3, 1}))
                              .node("NonZero", {"x"}, {"where"})
                              .node("Cast", {"where"}, {"places"}, {{"to", 1}})
                              .node("Mul", {"places", "w"}, {"y"})
                              .output("y"));
  const model::Stage first = import(*model, {{{4}}});
  ASSERT_TRUE(first.next);
  const auto& position = static_cast<const onnx::Continuation&>(*first.next->to);
  for (const auto& [name, value] : position.frames.at(0).values) EXPECT_NE(name, "w");
  EXPECT_TRUE(model->weights().empty());
}

TEST(StagedModel, ExplainSaysWhereTheFirstStageEnds) {
  const auto model = weft::Model::load(best_of_positives().bytes(), Device::open("cpu"));
  const Explanation explanation = model.explain({{"x", {5}}});
  EXPECT_FALSE(explanation.kernels.empty());
  EXPECT_EQ(explanation.ends_at, "node 'where_node' (NonZero)");
}

TEST(StagedModel, TuningReachesItsLaterStages) {
  const OnnxBuilder builder = OnnxBuilder()
                                  .input("x", DType::F32, {64, 64})
                                  .input("mask", DType::Bool, {64})
                                  .node("Compress", {"x", "mask"}, {"rows"}, {{"axis", 0}})
                                  .node("MatMul", {"rows", "x"}, {"y"})
                                  .output("y");
  const auto model = weft::Model::load(builder.bytes(), Device::open("vulkan"));
  const NamedArrays inputs{{"x", counting({64, 64})}, {"mask", counting({64}).astype(DType::Bool)}};
  const TuneResult result = model.tune(inputs, {.budget_seconds = 0});
  ASSERT_FALSE(result.trials.empty());
  EXPECT_THAT(result.trials.front().key, HasSubstr("matmul"));
  EXPECT_THAT(model.run(inputs).at("y").shape(), ElementsAre(63, 64));
}

TEST(StagedModel, AnErrorOfALaterStageNamesItsNodeAndTheValue) {
  const OnnxBuilder builder = OnnxBuilder()
                                  .input("x", DType::F32, {3})
                                  .node("ReduceSum", {"x"}, {"sum"})
                                  .node("Cast", {"sum"}, {"k"}, {{"to", 7}})
                                  .node("TopK", {"x", "k"}, {"y", "positions"})
                                  .output("y");
  const auto model = weft::Model::load(builder.bytes(), Device::open("cpu"));
  EXPECT_THAT(error_of([&] { model.run({{"x", Array({3}, std::vector<float>{1, 2, 4})}}); }),
              AllOf(HasSubstr("node 'y_node' (TopK)"), HasSubstr("does not have 7 elements")));
  EXPECT_THAT(model.run({{"x", counting({3})}}).at("y").to_vector<float>(), ElementsAre(2, 1, 0));
}

}  // namespace
}  // namespace weft::testing
