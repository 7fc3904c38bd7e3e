// Training must not go wrong in silence, nor lose its state.
#include <gmock/gmock.h>

#include <cmath>

#include "support/errors.h"
#include "tensor/transforms/devices.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor ids_of(const std::vector<int64_t>& ids, const Device& device) {
  return {{std::ssize(ids)}, ids, device};
}

std::map<std::string, std::vector<std::byte>> bytes_of(const nn::Module& module) {
  std::map<std::string, std::vector<std::byte>> bytes;
  for (const auto& [name, tensor] : module.state()) {
    const Array array = tensor.to_array();
    bytes[name].assign(array.bytes().begin(), array.bytes().end());
  }
  return bytes;
}

TEST(CompiledModes, BelongToTheSignature) {
  nn::BatchNorm norm(1, {.momentum = 0.5}, cpu());
  int runs = 0;
  const auto forward = compile([&](const Tensor& x) {
    ++runs;
    return norm(x);
  });
  const Tensor x = reshape(floats({3, 5}), {2, 1});
  for (const bool training : {true, true, false, false, true, false}) {
    norm.train(training);
    EXPECT_EQ(std::abs(sum(forward(x)).item<float>()) < 1e-6, training);
  }
  EXPECT_THAT(values_of(norm.state().at("running_mean")), ElementsAre(3.5));
  EXPECT_EQ(runs, 2);

  const auto validate = compile([&] { norm.eval(); });
  for (int i = 0; i < 2; ++i) {
    norm.train();
    validate();
    EXPECT_FALSE(norm.is_training());
  }
}

TEST(CompiledHandles, AreFollowedThoughTheirOldTensorLives) {
  const Tensors batches{floats({1}), floats({2})};
  Tensor batch = batches[0];
  const auto step = compile([&] { return batch * 2; });
  EXPECT_EQ(step().item<float>(), 2);
  batch = batches[1];
  EXPECT_EQ(step().item<float>(), 4);
}

TEST(Gradients, FlowBetweenDevices) {
  for (const Device& device : gpus()) {
    const auto fn = [&](const Tensor& x) {
      const Tensor there = x.to(device);
      const Tensor here = x * 2;
      return sum(here + (there * there * there).to(cpu()));
    };
    EXPECT_THAT(values_of(grad(fn)(floats({1, 2}))), ElementsAre(5, 14));
    EXPECT_THAT(values_of(grad(grad(fn))(floats({2}))), ElementsAre(12));
    EXPECT_THAT(values_of(grad([&](const Tensor& x) { return x.to(device) * 3; })(floats({1}))),
                ElementsAre(3));
  }
}

TEST(Gradients, RefuseToPassThroughTheHost) {
  const auto through = [](bool is_detached) {
    return grad([=](const Tensor& x) {
      x.to_array();
      return x * Tensor((is_detached ? detach(x) : x).to_array(), cpu());
    })(floats({3}));
  };
  EXPECT_THAT(error_of([&] { through(false); }), HasSubstr("an array on the host"));
  EXPECT_THAT(values_of(through(true)), ElementsAre(3));
}

TEST(Gradients, RefuseAForwardPassFromBeforeTheCall) {
  const Tensor w = floats({2});
  const auto stored = [](const Tensor& x) {
    x.realize();
    return x;
  };
  const TensorFunction same =
      custom_gradient([](const Tensors& x) { return x; },
                      [](const Tensors&, const Tensors&, const Tensors& g) { return g; });
  for (const Tensor& earlier : {w * 3, stored(stored(w * 3) + 1), compile([&] { return w * 3; })(),
                                same({w})[0], w.to(Device::open("cpu")).to(cpu())}) {
    EXPECT_THAT(error_of([&] { grad([&] { return earlier; }, w); }), HasSubstr("before the call"));
    EXPECT_THAT(error_of([&] { grad([&] { return w * exp(earlier); }, w); }),
                HasSubstr("before the call"));
  }

  Tensor average = floats({0});
  average += w * 3;
  const Tensor slope = grad([&] { return 3 * w * w / 2; }, w);
  const Tensor unused = w * 5;
  for (const Tensor& constant : {detach(w * 3), stored(detach(w * 3)), average, slope}) {
    const auto loss = [&] {
      (unused * w).to_array();
      return w * constant;
    };
    EXPECT_THAT(values_of(grad(loss, w)), ElementsAre(6));
  }
}

TEST(BadIndices, RaiseInTheirStepAndChangeNothing) {
  for (const Device& device : cpu_and_gpus()) {
    const Generator generator(1, device);
    nn::Module all;
    const auto words = all.add_module("words", nn::Embedding(5, 4, generator));
    const nn::Dropout dropout(0.25, generator);
    const NamedTensors parameters = all.parameters();
    optim::Adam adam = all.add_module("adam", optim::Adam(parameters));
    const auto plain = [&](const Tensor& ids, const Tensor& labels) {
      const auto [loss, gradients] = value_and_grad(
          [&] { return nn::cross_entropy(dropout(words(ids)), labels); }, parameters);
      adam.step(gradients);
      return loss;
    };
    const auto step = compile(plain);
    const Tensor good = ids_of({0, 3}, device);
    const auto expect_refusals = [&](const auto& train) {
      const auto before = bytes_of(all);
      EXPECT_THAT(error_of([&] { train(ids_of({1, 77}, device), good); }),
                  AllOf(HasSubstr("Embedding"), HasSubstr("(index 77, extent 5)")));
      EXPECT_THAT(error_of([&] { train(good - 9, good); }), HasSubstr("(index -9, extent 5)"));
      EXPECT_THAT(error_of([&] { train(good, ids_of({-1, 0}, device)); }),
                  AllOf(HasSubstr("cross_entropy"), HasSubstr("(index -1, extent 4)")));
      // These ids come from a run that has failed by itself.
      EXPECT_THAT(error_of([&] {
                    const Tensor looked_up = take(good, good, 0);
                    looked_up.realize();
                    train(looked_up, good);
                  }),
                  HasSubstr("out of range"));
      EXPECT_EQ(bytes_of(all), before);
      EXPECT_TRUE(std::isfinite(train(good, ids_of({-100, 1}, device)).template item<float>()));
    };
    expect_refusals(plain);
    all.add_buffer("generator", generator.state());
    expect_refusals(step);
    EXPECT_EQ(adam.step_count().item<int>(), 2);
  }
}

TEST(BadIndices, SpoilNoAssignment) {
  for (const Device& device : cpu_and_gpus()) {
    Tensor x = floats({1, 2}, device);
    const Tensor bad = ids_of({0, 2}, device);
    x += 1;
    EXPECT_THAT(error_of([&] { x += take(x, bad, 0); }), HasSubstr("take: gather"));
    EXPECT_THAT(error_of([&] { take(x, bad, 0).to_array(); }), HasSubstr("out of range"));

    std::optional<Tensor> state;
    const auto first_run = compile([&] {
      state = x + 1;
      x.assign(take(x, bad, 0));
    });
    EXPECT_THAT(error_of(first_run), HasSubstr("(index 2, extent 2)"));
    EXPECT_THAT(values_of(x), ElementsAre(2, 3));
  }
}

TEST(BadIndices, CostNoKernelWhereTheHostKnowsTheIds) {
  const Device device = Device::open(backends_under_test().front());
  Tensor table = floats({1, 2, 3}, device);
  const auto step = compile([&](const Tensor& ids) { table += take(table, ids, 0); });
  const auto kernels_for = [&](const Tensor& ids) {
    ids.realize();
    device.monitor().set_enabled(true);
    device.monitor().clear();
    step(ids);
    device.synchronize();
    return device.monitor().history().size();
  };
  const Tensor ids = ids_of({0, 1, 2}, device);
  EXPECT_EQ(kernels_for(ids), step.explain(ids).kernels.size());
  EXPECT_GT(kernels_for(2 - ids), step.explain(ids).kernels.size());
  EXPECT_THAT(values_of(table), ElementsAre(8, 8, 8));
}

TEST(LearningRates, KeepTheValueThatWasRead) {
  const optim::SGD sgd({{"w", floats({1})}}, {.learning_rate = 1});
  const Tensor base = sgd.learning_rate();
  for (int i = 0; i < 3; ++i) sgd.learning_rate().assign(base * 0.5);
  sgd.learning_rate() *= 0.5;
  EXPECT_EQ(sgd.learning_rate().item<float>(), 0.25);
  EXPECT_EQ(base.item<float>(), 1);
}

TEST(PendingTensors, RetainBoundedMemory) {
  constexpr int kSteps = 100;
  const Array ones({1 << 16}, std::vector(1 << 16, 1.F));
  const Device device = Device::open(backends_under_test().front());
  Tensor total = zeros({}, DType::F32, device);
  Tensor rebound = total + 0;
  Tensor weight(ones, device);
  optim::SGD sgd({{"w", weight}}, {.learning_rate = 1});
  Tensors kept;
  int64_t most = 0;
  for (int i = 0; i < kSteps; ++i) {
    const Tensor batch(ones, device);
    total += mean(batch);
    rebound = rebound + max(batch);
    kept.push_back(min(weight));
    const auto [loss, gradient] = value_and_grad([&] { return sum(weight * batch); }, weight);
    sgd.step({{"w", gradient}});
    kept.push_back(detach(loss));
    for (const MemoryUsage& usage : device.memory().usage()) {
      if (usage.label == "tensors") most = std::max(most, usage.current_bytes);
    }
  }
  EXPECT_GT(most, 0);
  EXPECT_LT(most, 12 * std::ssize(ones.bytes()));
  EXPECT_EQ(total.item<float>(), kSteps);
  EXPECT_EQ(rebound.item<float>(), kSteps);
  EXPECT_EQ(kept[20].item<float>(), -9);
  EXPECT_EQ(kept[21].item<float>(), -9 << 16);
}

TEST(PendingTensors, StayLazyWithinOneStep) {
  const Array large({1 << 19}, std::vector(1 << 19, 1.F));
  const Tensor total = sum(Tensor(large, cpu()) * Tensor(large, cpu()) + Tensor(large, cpu()));
  for (int i = 0; i < 8; ++i) Tensor(large, cpu()).realize();
  EXPECT_FALSE(total.is_realized());
  EXPECT_EQ(explain({total}).kernels.size(),
            explain({sum(exp(Tensor(large, cpu())))}).kernels.size());
}

TEST(LinearScan, TakesFactorsWhoseProductIsOutOfRange) {
  for (const int64_t length : {1024, 70000}) {
    // Growth over a state of zero, and a fall and a rise that the state survives.
    std::vector<float> a(length, 1e10F);
    std::vector<float> b(length, 0);
    const int64_t start = length - 200;
    std::fill(a.begin() + start, a.end(), 1.F);
    b[start] = 1e30F;
    std::fill_n(a.begin() + start + 41, 5, 1e-12F);
    std::fill_n(a.begin() + start + 105, 5, -1e12F);
    for (const Device& device : gpus()) {
      const std::vector<float> h = values_of(linear_scan(floats(a, device), floats(b, device), 0));
      EXPECT_EQ(h[start - 1], 0) << device.info().backend;
      EXPECT_NEAR(h[start + 100] / 1e-30, 1, 1e-4) << device.info().backend;
      EXPECT_NEAR(h.back() / 1e30, -1, 1e-4) << device.info().backend;
    }
  }
}

}  // namespace
}  // namespace weft::testing
