#include <gmock/gmock.h>

#include <set>

#include "support/errors.h"
#include "support/onnx_builder.h"
#include "tensor/transforms/devices.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

Array pair_of(float first, float second) { return {{2}, std::vector{first, second}}; }

/// `(x * (a + b) * half) @ table[at]`. The importer would fold `a + b`, and take the two for one.
Model small_model(const Device& device) {
  return Model::load(OnnxBuilder()
                         .input("x", DType::F32, {"n", 2})
                         .initializer("a", pair_of(1, 1))
                         .initializer("b", pair_of(1, 1))
                         .initializer("half", Array({}, std::vector{0.5F}))
                         .initializer("table", Array({3}, std::vector{10.F, 20.F, 30.F}))
                         .integers("at", {2, 0, 1, 0})
                         .integers("square", {2, 2})
                         .node("Add", {"a", "b"}, {"both"})
                         .node("Mul", {"both", "half"}, {"scale"})
                         .node("Mul", {"x", "scale"}, {"scaled"})
                         .node("Gather", {"table", "at"}, {"picked"})
                         .node("Reshape", {"picked", "square"}, {"matrix"})
                         .node("MatMul", {"scaled", "matrix"}, {"y"})
                         .output("y")
                         .bytes(),
                     device);
}

TEST(LazyModel, IsDifferentiableInInputsAndParameters) {
  const Model model = small_model(cpu());
  NamedTensors variables = model.parameters();
  EXPECT_THAT(variables, ElementsAre(Key("a"), Key("b"), Key("table")));
  const Tensor x = variables["x"] = reshape(floats({1, 2}), {1, 2});
  const auto [value, slopes] =
      value_and_grad([&] { return sum(model({{"x", x}}).at("y")); }, variables);
  EXPECT_EQ(value.item<float>(), 100);
  EXPECT_THAT(values_of(slopes.at("x")), ElementsAre(40, 30));
  EXPECT_THAT(values_of(slopes.at("b")), ElementsAre(20, 30));
  EXPECT_THAT(values_of(slopes.at("table")), ElementsAre(3, 2, 1));
  EXPECT_THAT(
      error_of([&] { grad([&] { return sum(model.run(NamedTensors{{"x", x}}).at("y")); }, x); }),
      HasSubstr("no gradient flows through Model::run"));
}

TEST(LazyModel, RunSeesWhatWasAssigned) {
  for (const Device& device : cpu_and_gpus()) {
    const Model model = small_model(device);
    const auto run = [&] {
      return model.run({{"x", Array({1, 2}, std::vector{1.F, 0.F})}}).at("y").to_vector<float>();
    };
    Tensor a = model.parameters().at("a");
    EXPECT_THAT(run(), ElementsAre(30, 10));
    a += 2;
    EXPECT_THAT(run(), ElementsAre(60, 20));
    compile([&] { a += 2; })();
    EXPECT_THAT(run(), ElementsAre(90, 30));
  }
}

TEST(LazyModel, DrawsAnewInEachReplay) {
  const Model model = Model::load(OnnxBuilder()
                                      .input("x", DType::F32, {4})
                                      .node("RandomUniformLike", {"x"}, {"y"})
                                      .output("y")
                                      .bytes(),
                                  cpu());
  const auto draw = compile([&](const Tensor& x) { return model({{"x", x}}).at("y"); });
  std::set<std::vector<float>> seen;
  for (int i = 0; i < 4; ++i) seen.insert(values_of(draw(noise({4}, 1))));
  EXPECT_EQ(seen.size(), 4);
}

TEST(LazyModel, RefusesShapesThatDependOnData) {
  const Model model = Model::load(OnnxBuilder()
                                      .input("x", DType::F32, {9, 9})
                                      .node("NonZero", {"x"}, {"y"})
                                      .output("y")
                                      .bytes(),
                                  cpu());
  EXPECT_THAT(error_of([&] { model({{"x", noise({9, 9}, 1)}}); }),
              HasSubstr("ends at node 'y_node'"));
}

TEST(LazyModel, FineTunesTheDigitsModel) {
  const Device& device = gpus().front();
  const Model model = Model::load(WEFT_SOURCE_DIR "/examples/digits/digits.onnx", device);
  const int64_t side = model.info().inputs[0].shape->back().size.value();
  const Tensor pictures = abs(noise({2, 1, side, side}, 1, device));
  const Tensor labels({2, 1}, std::vector<int64_t>{7, 2}, device);
  const auto loss_for = [&](const NamedTensors& outputs) {
    return -mean(log(take_along_axis(outputs.at("probabilities"), labels, 1)));
  };
  const auto loss_of_run = [&] {
    return loss_for(model.run(NamedTensors{{"picture", pictures}})).item<float>();
  };
  optim::SGD sgd(model.parameters(), {.learning_rate = 2e-3});
  const auto step = compile([&] {
    const auto [loss, slopes] = value_and_grad(
        [&] { return loss_for(model({{"picture", pictures}})); }, model.parameters());
    sgd.step(slopes);
    return loss;
  });
  const float before = loss_of_run();
  EXPECT_NEAR(step().item<float>(), before, 1e-3);
  for (int i = 0; i < 20; ++i) step();
  const float after = loss_of_run();
  EXPECT_LT(after, before / 2);
  EXPECT_NEAR(step().item<float>(), after, 1e-3);
}

}  // namespace
}  // namespace weft::testing
