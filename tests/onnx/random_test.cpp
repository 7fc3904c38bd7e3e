#include <gmock/gmock.h>
#include <weft/weft.h>

#include <cmath>
#include <numeric>

#include "support/backends.h"
#include "support/onnx_builder.h"

namespace weft::testing {
namespace {

using Samples = std::vector<double>;

constexpr int kSampleCount = 4001;

double mean_of(const Samples& x) { return std::reduce(x.begin(), x.end()) / kSampleCount; }

double covariance_of(const Samples& a, const Samples& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / kSampleCount -
         mean_of(a) * mean_of(b);
}

OnnxBuilder random_ops() {
  const OnnxBuilder::Attribute seed{"seed", 1.0F};
  const OnnxBuilder::Attribute shape{"shape", std::vector<int64_t>{kSampleCount}};
  OnnxBuilder model;
  model.input("p", DType::F32, {"count"})
      .initializer("logits", Array({1, 3}, std::vector<float>{0, -INFINITY, std::log(3.0F)}))
      .initializer("ratio", Array({}, std::vector<float>{0.75}))
      .initializer("training", Array({}, std::vector<bool>{true}))
      .node("RandomUniform", {}, {"uniform"}, {seed, shape, {"low", -1.0F}, {"high", 2.0F}})
      .node("RandomUniformLike", {"p"}, {"twin"}, {seed, {"low", -1.0F}, {"high", 2.0F}})
      .node("RandomUniformLike", {"p"}, {"half"}, {seed, {"dtype", 10}})
      .node("RandomUniformLike", {"p"}, {"unseeded"})
      .node("RandomNormal", {}, {"normal"}, {seed, shape, {"mean", 3.0F}, {"scale", 2.0F}})
      .node("Bernoulli", {"p"}, {"coin"}, {seed})
      .node("Multinomial", {"logits"}, {"class"}, {seed, {"sample_size", kSampleCount}})
      .node("Dropout", {"p", "ratio", "training"}, {"dropped"}, {{"seed", 1}});
  for (const char* name :
       {"uniform", "twin", "half", "unseeded", "normal", "coin", "class", "dropped"}) {
    model.output(name);
  }
  return model;
}

std::map<std::string, Samples> samples_of(const Model& model) {
  std::map<std::string, Samples> samples;
  const Array p({kSampleCount}, std::vector<float>(kSampleCount, 0.25));
  for (const auto& [name, array] : model.run({{"p", p}})) samples[name] = array.to_vector<double>();
  return samples;
}

TEST(RandomOps, HaveTheirDistributions) {
  auto samples = samples_of(Model::load(random_ops().bytes(), Device::open("cpu")));
  const std::tuple<const char*, double, double> moments[] = {
      {"uniform", 0.5, 0.75},   {"half", 0.5, 1.0 / 12}, {"normal", 3, 4},
      {"coin", 0.25, 3.0 / 16}, {"class", 1.5, 0.75},    {"dropped", 0.25, 3.0 / 16}};
  for (const auto& [name, mean, variance] : moments) {
    SCOPED_TRACE(name);
    EXPECT_NEAR(mean_of(samples[name]), mean, 4 * std::sqrt(variance / kSampleCount));
    EXPECT_NEAR(covariance_of(samples[name], samples[name]), variance, variance / 10);
  }
  EXPECT_LT(std::ranges::max(samples["half"]), 1);
  EXPECT_EQ(std::ranges::count(samples["class"], 1), 0);
  EXPECT_NEAR(covariance_of(samples["uniform"], samples["twin"]), 0, 0.05);
}

TEST(RandomOps, EachRunDrawsAnewAndASeedRepeatsTheRunsOnAnyDevice) {
  const Model oracle = Model::load(random_ops().bytes(), Device::open("cpu"));
  std::array runs{samples_of(oracle), samples_of(oracle)};
  for (const auto& [name, first] : runs[0]) EXPECT_NE(first, runs[1][name]) << name;
  for (const std::string& backend : backends_under_test()) {
    SCOPED_TRACE(backend);
    const Model model = Model::load(random_ops().bytes(), Device::open(backend));
    std::optional<int64_t> programs;
    for (auto& expected : runs) {
      auto samples = samples_of(model);
      for (const char* name : {"half", "coin", "dropped"}) EXPECT_EQ(samples[name], expected[name]);
      EXPECT_THAT(samples["normal"],
                  ::testing::Pointwise(::testing::DoubleNear(1e-4), expected["normal"]));
      EXPECT_NE(samples["unseeded"], expected["unseeded"]);
      EXPECT_EQ(model.statistics().programs, programs.value_or(model.statistics().programs));
      programs = model.statistics().programs;
    }
  }
}

}  // namespace
}  // namespace weft::testing
