// The values of layers, losses and optimisers are compared with PyTorch's in tests/cpp.
#include <gmock/gmock.h>
#include <weft/weft.h>

#include <cmath>

#include "support/arrays.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

class Modules : public ::testing::Test {
 protected:
  Generator generator{0, Device::open("cpu")};
};

TEST_F(Modules, ListTheirTensorsByPathAndShareTheirMode) {
  nn::Module root;
  const nn::Linear linear = root.add_module("a", nn::Linear(2, 3, generator));
  root.add_parameter("tied", linear.weight());
  root.add_buffer("seed", generator.state());
  EXPECT_THAT(root.parameters(), ElementsAre(Key("a.bias"), Key("a.weight")));
  EXPECT_THAT(root.state(), ElementsAre(Key("a.bias"), Key("a.weight"), Key("seed"), Key("tied")));
  root.eval();
  EXPECT_FALSE(linear.is_training());
}

TEST_F(Modules, LoadAllOrNothing) {
  nn::Linear linear(1, 2, generator);
  const Array before = linear.bias()->to_array();
  const Array bias = Array({2}, std::vector{1, 2}).astype(DType::BF16);
  EXPECT_EQ(error_of([&] { linear.load_state({{"bias", bias}, {"weight", bias}}); }),
            "load_state: 'weight' is bfloat16[2], but the module has float32[2, 1]");
  EXPECT_EQ(error_of([&] { linear.load_state({}); }),
            "load_state: there is no array for 'bias', and 1 more");
  EXPECT_EQ(error_of([&] { nn::Module().load_state({{"b", bias}}); }),
            "load_state: the module has no place for 'b'");
  EXPECT_TRUE(arrays_close(linear.bias()->to_array(), before));
  linear.load_state({{"bias", bias}, {"other", bias}}, /*strict=*/false);
  EXPECT_TRUE(arrays_close(linear.bias()->to_array(), bias.astype(DType::F32)));
}

TEST_F(Modules, StartAsPyTorchs) {
  const auto bound = [](const Tensor& x) { return max(abs(x)).item<double>(); };
  EXPECT_NEAR(bound(nn::Linear(25, 20, generator).weight()), 0.2, 0.003);
  EXPECT_NEAR(bound(nn::Conv(8, 20, {2, 2}, generator, {.groups = 2}).weight()), 0.25, 0.005);
  const NamedTensors heads = nn::MultiHeadAttention(12, 2, generator).parameters();
  EXPECT_NEAR(bound(heads.at("in_proj_weight")), std::sqrt(6.0 / 48), 0.005);
  EXPECT_EQ(bound(heads.at("in_proj_bias")) + bound(heads.at("out_proj.bias")), 0);
}

TEST_F(Modules, DropoutKeepsTheMeanAndRestsInEvaluation) {
  nn::Dropout dropout(0.75, generator);
  const Tensor x = ones({1000}, DType::F32, generator.device());
  const Tensor y = dropout(x);
  EXPECT_TRUE(all((y == 0) | (y == 4)).item<bool>());
  EXPECT_NEAR(mean(y).item<double>(), 1, 0.2);
  EXPECT_TRUE(any(dropout(x) != y).item<bool>());
  EXPECT_FALSE(any(nn::Dropout(1, generator)(x)).item<bool>());
  dropout.eval();
  EXPECT_TRUE(all(dropout(x) == 1).item<bool>());
}

TEST_F(Modules, AnEagerStepLeavesNothingPending) {
  const nn::BatchNorm norm(3, {}, generator.device());
  optim::Adam adam(norm.parameters());
  const Tensor x = generator.normal({4, 3});
  adam.step(grad([&] { return sum(sin(norm(x))); }, norm.parameters()));
  for (const NamedTensors& state : {norm.state(), adam.state()}) {
    for (const auto& [name, tensor] : state) EXPECT_TRUE(tensor.is_realized()) << name;
  }
}

/// Trains with all that has state, from the checkpoint at `path` if `resume`, and saves it there.
void train_with_checkpoint(const Device& device, const std::string& path, int steps, bool resume) {
  Generator generator(resume ? 99 : 1, device);
  nn::Module model;
  const auto linear = model.add_module("linear", nn::Linear(4, 4, generator, {.bias = false}));
  const auto norm = model.add_module("norm", nn::BatchNorm(4, {}, device));
  const nn::Dropout dropout(0.25, generator);
  optim::AdamW optimizer(model.parameters(), {.learning_rate = 0.1});
  nn::Module checkpoint;
  checkpoint.add_module("model", model);
  checkpoint.add_module("optimizer", optimizer);
  checkpoint.add_buffer("generator", generator.state());
  if (resume) checkpoint.load(path);

  const auto step = compile([&] {
    const Tensor x = generator.uniform({8, 4});
    optimizer.step(
        grad([&] { return nn::mse_loss(dropout(norm(linear(x))), x); }, model.parameters()));
    optimizer.learning_rate() *= 0.9;
  });
  for (int i = 0; i < steps; ++i) step();
  checkpoint.save(path);
}

TEST(Checkpoints, ResumedTrainingGivesTheSameBits) {
  for (const std::string& backend : backends_under_test()) {
    const Device device = Device::open(backend);
    const ScratchFolder folder;
    const std::string whole = folder.path("whole");
    const std::string parts = folder.path("parts");
    train_with_checkpoint(device, whole, 5, false);
    train_with_checkpoint(device, parts, 2, false);
    EXPECT_NE(read_file(parts), read_file(whole)) << backend;
    train_with_checkpoint(device, parts, 3, true);
    EXPECT_EQ(read_file(parts), read_file(whole)) << backend;
    EXPECT_THAT(load_arrays(parts).at("model.norm.num_batches_tracked").to_vector<int>(),
                ElementsAre(5));
  }
}

TEST_F(Modules, ErrorsNameTheCallAndTheShapes) {
  const Device& device = generator.device();
  const Tensor x = zeros({2, 3}, DType::F32, device);
  const Tensor labels({2}, std::vector{0, -1}, device);
  nn::Module module;
  module.add_parameter("x", x);
  optim::SGD sgd(module.parameters());
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { module.add_buffer("x", x); }, "add_buffer: the name 'x' is taken"},
      {[&] { module.add_module("self", module); }, "would contain itself"},
      {[&] { module.add_parameter("n", labels); }, "'n' must be of a float type, but is int32[2]"},
      {[&] { nn::Linear(4, 1, generator)(x); }, "Linear: expected [..., 4], but got float32[2, 3]"},
      {[&] { nn::Linear(0, 1, generator).eval(); },
       "Linear: the sizes must be positive, but are [0, 1]"},
      {[&] { nn::LayerNorm(1, {}, device)(x); }, "LayerNorm: expected [..., 1]"},
      {[&] { nn::BatchNorm(3, {}, device)(at(x, {Slice{1}})); }, "more than one value for each"},
      {[&] { nn::MultiHeadAttention(6, 4, generator).eval(); }, "does not divide into 4 heads"},
      {[&] { nn::Dropout(2, generator).eval(); }, "Dropout: the probability must be from 0 to 1"},
      {[&] { nn::mse_loss(x, labels); },
       "mse_loss: the targets for float32[2, 3] must have the shape [2, 3], but are int32[2]"},
      {[&] { nn::cross_entropy(x, labels).to_array(); }, "out of range"},
      {[&] { nn::cross_entropy(x, labels + 3).to_array(); }, "out of range"},
      {[&] { sgd.step({{"y", x}}); }, "step: there is no parameter 'y'"},
      {[&] { sgd.step({{"x", sum(x)}}); },
       "step: 'x' is float32[2, 3], but its gradient is float32[]"},
      {[&] { optim::Adam({{"a", x}, {"b", x}}).eval(); }, "'b' is given under another name too"},
      {[&] { generator.uniform({1}, 1, 0); }, "uniform: float32 has no range from 1 to 0"},
      {[&] { generator.uniform({1}, -3e38, 3e38); }, "uniform: float32 has no range"},
      {[&] { generator.normal({1}, 0, 1, DType::I8); }, "normal: int8 is not a float type"},
      {[&] { generator.bernoulli({1}, 1.5); }, "bernoulli: the probability 1.5"},
      {[&] { generator.permutation(-1); }, "permutation: the shape [-1]"},
  };
  for (const auto& [action, message] : cases) EXPECT_THAT(error_of(action), HasSubstr(message));
}

}  // namespace
}  // namespace weft::testing
