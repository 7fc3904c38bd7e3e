#include <gmock/gmock.h>

#include <cmath>
#include <sstream>
#include <thread>

#include "graph/ops/gradient/gradient.h"
#include "graph/ops/ops.h"
#include "support/errors.h"
#include "tensor/transforms/devices.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor cube(const Tensor& x) { return sum(x * x * x); }

TEST(Grad, NestsToAnyOrder) {
  const Tensor x = floats({2});
  EXPECT_EQ(grad(cube)(x).item<float>(), 12);
  EXPECT_EQ(grad(grad(grad(cube)))(x).item<float>(), 6);
  EXPECT_EQ(grad(grad(grad(grad(cube))))(x).item<float>(), 0);
}

TEST(Grad, KeepsLevelsApart) {
  const auto outer = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x * y * y; })(x);  // 2 x^3
  };
  EXPECT_EQ(grad(outer)(floats({3})).item<float>(), 54);
}

TEST(Grad, TakesListsNamesAndClosures) {
  const Tensor a = floats({2});
  const Tensor b = floats({5});
  const Tensors same =
      grad([](const Tensors& x, int k) { return x[0] * x[1] * x[1] * k; })({a, a}, 3);
  EXPECT_EQ(same[0].item<float>(), 12);
  EXPECT_EQ(same[1].item<float>(), 24);

  const Tensor earlier = detach(a * b);
  const auto [value, named] =
      value_and_grad([&] { return a * a + earlier; }, NamedTensors{{"a", a}, {"unused", b}});
  EXPECT_EQ(value.item<float>(), 14);
  EXPECT_EQ(named.at("a").item<float>(), 4);
  EXPECT_EQ(named.at("unused").item<float>(), 0);
  EXPECT_TRUE(grad([&] { return a * b; }, Tensors{}).empty());
}

TEST(Grad, SurvivesReadsAssignmentsAndThreads) {
  for (const Device& device : cpu_and_gpus()) {
    const auto fn = [](const Tensor& x) {
      Tensor y = x * x;
      std::ostringstream() << y;
      y *= x;
      y.realize();
      std::thread([&] { y = y * 2; }).join();
      return sum(y);
    };
    EXPECT_THAT(values_of(grad(fn)(floats({1, 2}, device))), ElementsAre(6, 24));
    EXPECT_THAT(values_of(grad(grad(fn))(floats({2}, device))), ElementsAre(24));
  }
}

TEST(Grad, StopsAtDetachAndIntegers) {
  const auto fn = [](const Tensor& x) { return sum(x * detach(x) + astype(x, DType::I32) * x); };
  EXPECT_THAT(values_of(grad(fn)(floats({2.5}))), ElementsAre(4.5));
}

TEST(Grad, JoinsTheStepsOfALongLoop) {
  const auto fn = [](const Tensor& x) {
    Tensor total = at(x, {0});
    for (int64_t t = 1; t < x.size(); ++t) total = total + at(x, {t}) * t;
    return total;
  };
  const Tensor g = grad(fn)(noise({3000}, 1));
  EXPECT_EQ(values_of(g).back(), 2999);
}

TEST(Grad, SaysWhatIsWrong) {
  const Tensor x = floats({1, 2});
  EXPECT_THAT(error_of([&] { grad([&] { return x * x; }, x); }), HasSubstr("returned float32[2]"));
  EXPECT_THAT(error_of([&] { grad([&] { return argmax(x); }, x); }), HasSubstr("returned int64[]"));
  EXPECT_THAT(error_of([&] { grad(cube)(argsort(x)); }), HasSubstr("must be a float"));
  EXPECT_THAT(
      error_of([&] { grad([&] { return cube(x); }, {x, floats({1}, Device::open("cpu"))}); }),
      HasSubstr("separately opened devices"));
  EXPECT_THAT(error_of([&] { grad([&] { return floats({1}, Device::open("cpu")); }, x); }),
              HasSubstr("no gradient flows between devices"));
  EXPECT_THAT(error_of([&] { vjp({}, {x}); }), HasSubstr("vjp: a function is empty"));
  EXPECT_THAT(values_of(grad(cube)(x)), ElementsAre(3, 12));
}

TEST(Grad, RefusesToPassThroughBits) {
  const ir::Value x = ir::input(0, DType::F32, {2});
  const ir::Value y = ir::bitcast(ops::add(ir::bitcast(x, DType::U32), 1), DType::F32);
  EXPECT_THAT(error_of([&] { ops::gradient::backpropagate({y}, {x}, {x}); }),
              HasSubstr("a bitcast to float32[2] has no gradient"));
}

TEST(Vjp, PullsBackAnyNumberOfTimes) {
  const auto fn = [](const Tensors& x) { return Tensors{x[0] * x[1], x[0], argmax(x[0])}; };
  const auto [outputs, pullback] = vjp(fn, {floats({1, 2}), floats({3, 4})});
  EXPECT_THAT(values_of(outputs[0]), ElementsAre(3, 8));
  EXPECT_THAT(values_of(pullback({floats({1, 10}), floats({1, 1}), {}})[0]), ElementsAre(4, 41));
  EXPECT_THAT(values_of(pullback({{}, floats({1, 1}), {}})[1]), ElementsAre(0, 0));
  const TensorFunction pull = pullback;
  EXPECT_THAT(error_of([&] { pull({}); }), HasSubstr("0 cotangents for 3 outputs"));
  EXPECT_THAT(error_of([&] { pull({floats({1}), {}, {}}); }),
              HasSubstr("output 0 has the shape [2]"));
}

TEST(CustomGradient, StandsInAtEveryOrder) {
  // Rounds, but has the gradient of half a square.
  const TensorFunction rounded = custom_gradient(
      [](const Tensors& x) { return Tensors{round(x[0]) + x[1]}; },
      [](const Tensors& x, const Tensors&, const Tensors& g) { return Tensors{g[0] * x[0], {}}; });
  const auto fn = [&](const Tensor& x) { return sum(rounded({x * 2, x})[0] * 3 + x); };
  EXPECT_EQ(fn(floats({1.25})).item<float>(), 11);
  EXPECT_EQ(grad(fn)(floats({1.25})).item<float>(), 16);
  EXPECT_EQ(grad(grad(fn))(floats({1.25})).item<float>(), 12);
  EXPECT_EQ(grad(compile(fn))(floats({1.25})).item<float>(), 16);
}

TEST(CustomGradient, RefusesWhatWouldBeLost) {
  const Tensor w = floats({1});
  const auto wrong = [](const Tensors&, const Tensors&, const Tensors&) {
    return Tensors{floats({1, 2})};
  };
  const TensorFunction scaled =
      custom_gradient([&](const Tensors& x) { return Tensors{x[0] * w}; }, wrong);
  const Tensor x = floats({2});
  EXPECT_THAT(error_of([&] { grad([&] { return scaled({x})[0]; }, w); }),
              HasSubstr("not among its arguments"));
  EXPECT_THAT(error_of([&] { grad([&] { return scaled({x})[0]; }, x); }),
              HasSubstr("input 0 has the shape [1]"));
}

TEST(Compile, RunsTheFunctionOnceForEachSignature) {
  for (const Device& device : cpu_and_gpus()) {
    int runs = 0;
    Tensor scale = floats({2}, device);
    Tensor count = zeros({}, DType::I32, device);
    const auto step = compile([&](const Tensor& x) {
      ++runs;
      count += 1;
      count.realize();
      return x * scale + floats({100}, device);
    });
    EXPECT_THAT(values_of(step(floats({1, 2}, device))), ElementsAre(102, 104));
    scale += 1;
    EXPECT_THAT(values_of(step(floats({3, 4}, device) + 1)), ElementsAre(112, 115));
    EXPECT_EQ(runs, 1);
    EXPECT_THAT(values_of(step(floats({1}, device))), ElementsAre(103));
    step(floats({1, 2}, device));
    EXPECT_EQ(runs, 2);
    EXPECT_EQ(count.item<int>(), 4);
  }
}

TEST(Compile, LeavesOldValuesToThoseWhoHoldThem) {
  for (const Device& device : cpu_and_gpus()) {
    Tensor w = floats({1, 2}, device);
    Tensor twin = floats({0, 0}, device);
    const auto step = compile([&] {
      w *= 2;
      twin.assign(w);
      return w;
    });
    const Tensor lazy = w + 10;
    const Tensor first = step();
    step();
    EXPECT_THAT(values_of(lazy), ElementsAre(11, 12));
    EXPECT_THAT(values_of(first), ElementsAre(2, 4));
    EXPECT_THAT(values_of(twin), ElementsAre(4, 8));

    const auto trade = compile([&](Tensor& x) {
      const Tensor old = x + 0;
      x.assign(w);
      w.assign(old);
    });
    const Tensor other = floats({7, 8}, device);
    trade(other);
    EXPECT_THAT(values_of(other), ElementsAre(4, 8));
    EXPECT_THAT(values_of(w), ElementsAre(7, 8));
    EXPECT_THAT(error_of([&] { trade(w); }), HasSubstr("also reaches in another way"));
  }
}

TEST(Compile, TakesGroupsAndNests) {
  const auto inner = compile([](const NamedTensors& x) { return x.at("a") * x.begin()->second; });
  const auto outer = compile(
      [&](const Tensors& x) { return NamedTensors{{"y", inner(NamedTensors{{"a", x[1]}})}}; });
  EXPECT_EQ(outer(Tensors{floats({2}), floats({3})}).at("y").item<float>(), 9);
  EXPECT_EQ(inner(NamedTensors{{"a", floats({2})}, {"b", floats({5})}}).item<float>(), 4);
  EXPECT_EQ(inner(NamedTensors{{"a", floats({2})}, {"A", floats({5})}}).item<float>(), 10);
  const auto [value, slope] = compile(value_and_grad(compile(cube)))(floats({2}));
  EXPECT_EQ(value.item<float>(), 8);
  EXPECT_EQ(slope.item<float>(), 12);
}

TEST(Compile, LetsTheFirstRunMakeState) {
  std::optional<Tensor> total;
  const auto step = compile([&](const Tensor& x) {
    if (!total) total = x * 10;
    *total += x;
  });
  for (int i = 0; i < 3; ++i) step(floats({1}));
  EXPECT_EQ(total->item<float>(), 13);
}

TEST(Compile, FollowsAHandleThatWasReplaced) {
  Tensor batch = floats({1});
  const auto step = compile([&] { return batch * 2; });
  step();
  batch = floats({4});
  EXPECT_EQ(step().item<float>(), 8);
}

TEST(Compile, SaysWhatCannotBeReplayed) {
  Tensor w = floats({1});
  const auto reads = compile([&] { return w * (w += 1).item<float>(); });
  EXPECT_THAT(error_of(reads), HasSubstr("no value inside a compiled function"));
  EXPECT_EQ(w.item<float>(), 1);

  const auto rebinds = compile([&] { w = w + 1; });
  rebinds();
  EXPECT_THAT(error_of(rebinds), HasSubstr("use assign in place of ="));

  auto moved = compile([] {});
  const auto taker = std::move(moved);
  EXPECT_THAT(error_of(moved), HasSubstr("moved from"));  // NOLINT(bugprone-use-after-move)
}

TEST(Compile, TrainsAsTheSameLoopDoesWithoutItInFlatMemory) {
  for (const Device& device : gpus()) {
    const auto train = [&](bool compiled) {
      const Generator generator(1, device);
      const nn::Linear layer(4, 4, generator);
      const nn::Dropout dropout(0.25, generator);
      optim::Adam adam(layer.parameters(), {.learning_rate = 0.05});
      const auto plain = [&](const Tensor& x) {
        const auto [loss, grads] =
            value_and_grad([&] { return mean(square(layer(dropout(x)))); }, layer.parameters());
        adam.step(grads);
        return loss;
      };
      const auto step = compile(plain);
      std::vector<float> losses;
      int64_t settled = 0;
      for (int i = 0; i < (compiled ? 30 : 4); ++i) {
        if (i == 2) adam.learning_rate().assign(0.2);
        if (i == 5) settled = device.memory().current_bytes();
        const Tensor x = noise({8, 4}, i, device);
        losses.push_back((compiled ? step(x) : plain(x)).item<float>());
      }
      EXPECT_TRUE(!compiled || device.memory().current_bytes() == settled);
      losses.resize(4);
      return losses;
    };
    EXPECT_THAT(train(true), ::testing::Pointwise(::testing::FloatNear(1e-5F), train(false)));
  }
}

TEST(LinearScan, FollowsItsDefinition) {
  const Tensor b = floats({1, 2, 3});
  EXPECT_THAT(values_of(linear_scan(floats({9, 2, 0}), b, 0)), ElementsAre(1, 4, 3));
  EXPECT_THAT(values_of(linear_scan(floats({2}), b, -1, full({}, 1, DType::I32, cpu()))),
              ElementsAre(3, 8, 19));
  EXPECT_THAT(error_of([&] { linear_scan(floats({1, 2}), b, 0); }),
              HasSubstr("linear_scan: shapes [2] and [3]"));
}

TEST(LinearScan, AgreesOnEveryDevice) {
  // A thread for each row; a workgroup for one row, and for several; and a row in parts.
  const std::vector<std::pair<Shape, int>> cases{
      {{2, 7, 700}, 1}, {{3, 333}, 1}, {{301, 37}, 0}, {{70001}, 0}};
  for (const auto& [shape, axis] : cases) {
    const auto run = [&, &shape = shape, axis = axis](const Device& device) {
      return (linear_scan(exp(-abs(noise(shape, 1, device)) / 8), noise(shape, 2, device), axis) +
              1)
          .to_array();
    };
    const Array expected = run(cpu());
    for (const Device& device : gpus()) {
      EXPECT_TRUE(arrays_close(run(device), expected, 2e-5))
          << device.info().backend << ' ' << shape[0];
    }
  }
}

}  // namespace
}  // namespace weft::testing
