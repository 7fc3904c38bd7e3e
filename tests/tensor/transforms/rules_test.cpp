// Every differentiable op against finite differences, and some of their kernels against `cpu`.
#include <gmock/gmock.h>

#include <cmath>

#include "tensor/transforms/devices.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

struct GradientCase {
  std::string name;
  std::vector<Shape> shapes;
  Tensor (*fn)(const Tensors& x);
  bool on_gpus = false;
};

constexpr bool kOnGpus = true;
constexpr std::nullopt_t kEnd = std::nullopt;

Tensor indices(const Tensor& beside, const Shape& shape, const std::vector<int64_t>& values) {
  return {shape, values, beside.device()};
}

/// Indices below `count`, with many repeats.
Tensor scattered(const Tensor& beside, const Shape& shape, int64_t count) {
  return remainder(Tensor(random_array(DType::I32, shape, 7), beside.device()), count);
}

Tensor put_in(const Tensors& x, PutMode mode) {
  return put_along_axis(x[0], indices(x[0], {2, 3}, {0, 3, 0, -1, 1, 3}), x[1], 1, mode);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define OF(expression) [](const Tensors& x) -> Tensor { return expression; }

const std::vector<GradientCase>& gradient_cases() {
  static const std::vector<GradientCase> kCases{
      {"arithmetic", {{2, 3}, {3}}, OF(-x[0] * x[1] + x[0] / (x[1] + 2) - x[1])},
      {"both broadcast", {{2, 1, 3}, {4, 1}, {}}, OF(x[0] * x[1] * x[2])},
      {"one operand twice", {{4}}, OF(x[0] * x[0] - x[0] / (x[0] + 3))},
      {"exp, log, sqrt", {{5}}, OF(exp(x[0]) + log(x[0] + 2) + sqrt(x[0] + 1.5))},
      {"sin, cos, tanh, erf", {{5}}, OF(sin(x[0]) * cos(x[0]) + tanh(x[0]) * erf(x[0]))},
      {"pow", {{4}, {4}}, OF(pow(x[0] + 2, x[1]) + pow(x[0], 3) + pow(2, x[1]))},
      {"remainders", {{4}, {4}}, OF(fmod(x[0] * 9, x[1] + 2) * remainder(x[0] * 7, x[1] - 2))},
      {"steps", {{5}}, OF(x[0] * (floor(x[0] * 3) + ceil(x[0]) + round(x[0]) + sign(x[0])))},
      {"kinks", {{6}, {6}}, OF(abs(x[0]) * maximum(x[0], x[1]) + relu(x[1]) * minimum(x[0], x[1]))},
      {"clip, where", {{6}, {6}}, OF(clip(x[0], -0.5, x[1] + 1) * where(x[0] > 0, x[1], x[0]))},
      {"activations",
       {{8}},
       OF(sigmoid(x[0]) + silu(x[0]) * gelu(x[0]) + gelu_tanh(x[0])),
       kOnGpus},
      {"softplus", {{6}}, OF(softplus(x[0] * 4) * leaky_relu(x[0]))},
      {"near one", {{6}}, OF(expm1(x[0]) + log1p(x[0] / 2) + rsqrt(x[0] + 2) + log2(x[0] + 2))},
      {"arcs", {{6}, {6}}, OF(asin(x[0] / 2) + acos(x[0] / 2) * tan(x[0]) + atan2(x[0], x[1]))},
      {"hyperbolic", {{6}}, OF(sinh(x[0]) * asinh(x[0]) + acosh(x[0] + 3) + atanh(x[0] / 2))},

      {"reshape, transpose", {{2, 3, 4}}, OF(transpose(reshape(x[0], {4, 3, 2}), {1, 2, 0}))},
      {"contiguous, label", {{3}}, OF(label(contiguous(x[0] * x[0]), "square"))},
      {"slices", {{7, 6}}, OF(slice(slice(x[0], 0, 1, kEnd, 3), 1, 4, 0, -2)), kOnGpus},
      {"flip, roll, tile", {{2, 3}}, OF(tile(roll(flip(x[0]), 1, 1), {2, 2}))},
      {"pad", {{2, 3}}, OF(pad(x[0], {{1, 0}, {2, 1}}, 5))},
      {"pad with copies", {{2, 4}}, OF(pad(x[0], {{1, 1}, {2, 3}}, PadMode::Reflect))},
      {"concat", {{2, 1}, {2, 3}, {2, 0}}, OF(concat({x[0], x[1], x[2], x[0]}, 1))},
      {"pieces", {{2, 9}}, OF(slice(x[0], 1, 0, 3) * slice(x[0], 1, 5, 8) * slice(x[0], 1, 2, 5))},
      {"diagonal, tril", {{3, 3}}, OF(diagonal(x[0]) * tril(x[0]))},
      {"subscripts", {{3, 4, 2}}, OF(at(x[0], {indices(x[0], {3}, {2, 0, 2}), Slice{1, 3}, -1}))},

      {"take", {{2, 4, 3}}, OF(take(x[0], indices(x[0], {2, 2}, {3, -1, 0, 1}), 1))},
      {"take one", {{4, 3}}, OF(take(x[0], indices(x[0], {}, {-2}), 0))},
      {"embedding", {{300, 64}}, OF(take(x[0], scattered(x[0], {4, 75}, 20), 0)), kOnGpus},
      {"labels",
       {{3, 5}},
       OF(take_along_axis(x[0], indices(x[0], {3, 1}, {4, 0, -2}), 1)),
       kOnGpus},
      {"take along", {{2, 4, 3}}, OF(take_along_axis(x[0], scattered(x[0], {2, 5, 3}, 4), 1))},
      {"take along, shared", {{2, 4}}, OF(take_along_axis(x[0], scattered(x[0], {1, 3}, 4), 1))},
      {"take along, repeated", {{1, 4}}, OF(take_along_axis(x[0], scattered(x[0], {2, 3}, 4), 1))},
      {"put", {{2, 4}, {2, 3}}, OF(put_in(x, PutMode::Replace))},
      {"put add", {{2, 4}, {2, 3}}, OF(put_in(x, PutMode::Add))},
      {"put multiply", {{2, 4}, {2, 3}}, OF(put_in(x, PutMode::Multiply))},
      {"put min", {{2, 4}, {2, 3}}, OF(put_in(x, PutMode::Min))},
      {"put max", {{2, 4}, {2, 3}}, OF(put_in(x, PutMode::Max))},
      {"sort", {{5, 3}}, OF(sort(x[0], 0))},
      {"top_k", {{2, 7}}, OF(top_k(x[0], 3).values), kOnGpus},

      {"sum, mean", {{2, 3, 4}}, OF(sum(x[0], {0, 2}) * mean(x[0]))},
      {"var, logsumexp", {{3, 4}}, OF(stddev(x[0], 1, false, 1) * logsumexp(x[0], 1))},
      {"prod", {{2, 3, 2}}, OF(prod(x[0], {0, 2}))},
      {"min, max", {{3, 4}}, OF(max(x[0], 1) * min(x[0])), kOnGpus},
      {"sum of nothing", {{2, 0}, {2}}, OF(sum(x[0], 1) + prod(x[0], 1) * x[1])},
      {"cumsum", {{3, 4}}, OF(cumsum(x[0], 0))},
      {"cumprod", {{2, 5}}, OF(cumprod(x[0], 1))},
      {"cummin, cummax", {{6, 2}}, OF(cummax(x[0], 0) * cummin(x[0], 0))},
      {"linear_scan", {{2, 40, 1}, {2, 40, 3}, {3}}, OF(linear_scan(x[0], x[1], 1, x[2])), kOnGpus},

      {"matmul", {{3, 4}, {4, 2}}, OF(matmul(x[0], x[1]))},
      {"matmul of vectors", {{4}, {4, 3}, {3}}, OF(matmul(matmul(x[0], x[1]), x[2]))},
      {"matmul, broadcast", {{2, 1, 3, 4}, {3, 4, 2}}, OF(matmul(x[0], x[1]))},
      {"linear", {{2, 6, 12}, {16, 12}}, OF(matmul(x[0], transpose(x[1]))), kOnGpus},
      {"einsum", {{2, 3, 4}, {4, 2}}, OF(einsum("bij,jb->ib", x))},
      {"conv 1d", {{2, 3, 9}, {2, 3, 3}}, OF(conv(x[0], x[1], {{2}, {1}, {3}}))},
      {"conv 1d, even", {{1, 2, 13}, {2, 2, 3}}, OF(conv(x[0], x[1], {{4}, {5}, {2}}))},
      {"conv 2d", {{2, 8, 5, 4}, {12, 8, 3, 3}}, OF(conv(x[0], x[1], {{}, {1, 1}})), kOnGpus},
      {"conv 2d, strided",
       {{2, 8, 6, 7}, {8, 8, 3, 3}},
       OF(conv(x[0], x[1], {{2, 2}, {1, 1}})),
       kOnGpus},
      {"conv 2d, shortcut", {{1, 2, 5, 6}, {3, 2, 1, 1}}, OF(conv(x[0], x[1], {{2, 2}}))},
      {"conv 2d, groups",
       {{2, 4, 7, 6}, {6, 2, 2, 3}},
       OF(conv(x[0], x[1], {{3, 1}, {0, 2}, {2, 2}, 2}))},
      {"conv 2d, depthwise",
       {{2, 4, 5, 5}, {4, 1, 3, 3}},
       OF(conv(x[0], x[1], {{2, 1}, {1, 1}, {}, 4}))},
      {"conv 2d, multiplier", {{1, 2, 4, 4}, {6, 1, 2, 2}}, OF(conv(x[0], x[1], {{}, {}, {}, 2}))},
      {"conv 2d, patches", {{2, 2, 9, 8}, {3, 2, 4, 5}}, OF(conv(x[0], x[1], {{4, 4}, {0, 1}}))},
      {"conv 3d",
       {{1, 2, 4, 5, 3}, {2, 2, 2, 3, 2}},
       OF(conv(x[0], x[1], {{2, 1, 2}, {1, 0, 1}, {1, 2, 1}}))},
      {"conv_transpose",
       {{1, 2, 3, 3}, {2, 3, 3, 2}},
       OF(conv_transpose(x[0], x[1], {{2, 2}, {1, 0}}))},
      {"max_pool", {{2, 4, 6, 7}}, OF(max_pool(x[0], {3, 3}, {{2, 2}, {1, 1}})), kOnGpus},
      {"max_pool, dilated", {{1, 2, 11}}, OF(max_pool(x[0], {3}, {{2}, {}, {3}}))},
      {"max_pool 3d", {{1, 1, 4, 3, 5}}, OF(max_pool(x[0], {2, 1, 2}))},
      {"avg_pool", {{1, 2, 7, 6}}, OF(avg_pool(x[0], {4, 3}, {{1, 1}, {1, 1}, {1, 2}})), kOnGpus},

      {"softmax", {{2, 3, 4}}, OF(softmax(x[0] * 3, {0, 2}))},
      {"log_softmax", {{3, 8}}, OF(log_softmax(x[0] * 3)), kOnGpus},
      {"layer_norm", {{3, 8}}, OF(layer_norm(x[0])), kOnGpus},
      {"norm over the batch", {{3, 4, 5}}, OF(layer_norm(x[0], {0, 2}))},
      {"other norms", {{2, 4, 3}}, OF(rms_norm(x[0]) + group_norm(x[0], 2))},
      {"batch_norm", {{2, 3, 2}, {3}, {3}}, OF(batch_norm(x[0], x[1], x[2] + 2))},
      {"attention", {{2, 2, 3, 4}, {2, 1, 5, 4}, {2, 1, 5, 3}}, OF(attention(x[0], x[1], x[2]))},
      {"attention, causal",
       {{2, 12, 8}, {2, 12, 8}, {2, 12, 8}},
       OF(attention(x[0], x[1], x[2], {.causal = true})),
       kOnGpus},
      {"attention, bias",
       {{2, 3, 4}, {2, 5, 4}, {2, 5, 2}, {3, 5}},
       OF(attention(x[0], x[1], x[2], {x[3], true, 0.7}))},
      {"attention, empty row",
       {{3, 4}, {2, 4}, {2, 2}},
       OF(attention(x[0], x[1], x[2], {indices(x[0], {3, 2}, {1, 0, 0, 0, 1, 1}) > 0}))},
      {"cross_entropy", {{3, 5}}, OF(nn::cross_entropy(x[0], indices(x[0], {3}, {4, -100, 1})))},
  };
  return kCases;
}

#undef OF

using ScalarFunction = std::function<Tensor(const Tensors&)>;

Tensors arguments_for(const GradientCase& c, uint64_t seed, const Device& device, DType dtype) {
  Tensors arguments;
  for (const Shape& shape : c.shapes) arguments.push_back(noise(shape, ++seed, device, dtype));
  return arguments;
}

Tensor dot(const Tensors& a, const Tensors& b) {
  Tensor total = sum(a[0] * b[0]);
  for (size_t i = 1; i < a.size(); ++i) total = total + sum(a[i] * b[i]);
  return total;
}

/// Each element of the result gets a weight of its own, and a curvature.
ScalarFunction loss_of(const GradientCase& c) {
  return [&c](const Tensors& x) {
    const Tensor y = c.fn(x);
    return sum(sin(y + noise(y.shape(), 99, y.device(), y.dtype())));
  };
}

/// Along a random direction in each argument, in float64.
void expect_finite_differences(const ScalarFunction& fn, const Tensors& at,
                               const Tensors& directions) {
  constexpr double kStep = 1e-6;
  const Tensors gradients = grad(fn)(at);
  for (size_t i = 0; i < at.size(); ++i) {
    ASSERT_EQ(gradients[i].shape(), at[i].shape());
    ASSERT_EQ(gradients[i].dtype(), at[i].dtype());
    const auto moved = [&](double step) {
      Tensors x = at;
      x[i] = x[i] + directions[i] * step;
      return fn(x).item<double>();
    };
    const double expected = (moved(kStep) - moved(-kStep)) / (2 * kStep);
    EXPECT_NEAR(sum(gradients[i] * directions[i]).item<double>(), expected,
                1e-6 * (1 + std::abs(expected)))
        << "argument " << i;
  }
}

TEST(GradientRules, MatchFiniteDifferences) {
  for (const GradientCase& c : gradient_cases()) {
    SCOPED_TRACE(c.name);
    expect_finite_differences(loss_of(c), arguments_for(c, 0, cpu(), DType::F64),
                              arguments_for(c, 10, cpu(), DType::F64));
  }
}

TEST(GradientRules, CanBeDifferentiatedAgain) {
  for (const GradientCase& c : gradient_cases()) {
    SCOPED_TRACE(c.name);
    const Tensors weights = arguments_for(c, 20, cpu(), DType::F64);
    expect_finite_differences([&](const Tensors& x) { return dot(grad(loss_of(c))(x), weights); },
                              arguments_for(c, 0, cpu(), DType::F64),
                              arguments_for(c, 10, cpu(), DType::F64));
  }
}

TEST(GradientRules, CompileForEveryOp) {
  for (const GradientCase& c : gradient_cases()) {
    SCOPED_TRACE(c.name);
    EXPECT_FALSE(explain(grad(loss_of(c))(arguments_for(c, 0, cpu(), DType::F32))).kernels.empty());
  }
}

// The devices take turns. With WEFT_TEST_DEVICES, one of them runs every case.
TEST(GradientRules, AgreeOnGpus) {
  const auto gradients_on = [](const GradientCase& c, const Device& device) {
    const Tensors gradients = grad(loss_of(c))(arguments_for(c, 0, device, DType::F32));
    realize(gradients);
    return gradients;
  };
  size_t turn = 0;
  for (const GradientCase& c : gradient_cases()) {
    if (!c.on_gpus) continue;
    const Device& device = gpus()[turn++ % gpus().size()];
    const Tensors expected = gradients_on(c, cpu());
    const Tensors actual = gradients_on(c, device);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(arrays_close(actual[i].to_array(), expected[i].to_array(), 5e-5))
          << c.name << ", argument " << i << ", on " << device.info().backend;
    }
  }
}

// Only at this size are filters packed, and sums over the batch split.
TEST(GradientRules, AgreeOverManyPositions) {
  const auto fn = [](const Tensors& x) {
    return mean(sin(layer_norm(conv(x[0], x[1], {{}, {1}}), {0, 2}) * x[2] + x[0]));
  };
  const auto gradients_on = [&](const Device& device) {
    const Tensors all = grad(fn)(
        {noise({3, 4, 2750}, 1, device), noise({4, 4, 3}, 2, device), noise({4, 1}, 3, device)});
    return concat({flatten(all[1]), flatten(all[2])}).to_array();
  };
  EXPECT_TRUE(arrays_close(gradients_on(gpus().front()), gradients_on(cpu()), 1e-6));
}

TEST(GradientRules, KeepSixteenBitTypes) {
  for (const GradientCase& c : gradient_cases()) {
    for (const Tensor& g : grad(loss_of(c))(arguments_for(c, 0, cpu(), DType::F16))) {
      EXPECT_EQ(g.dtype(), DType::F16) << c.name;
    }
  }
}

std::vector<float> slopes(const std::function<Tensor(const Tensor&)>& fn,
                          const std::vector<float>& at) {
  return values_of(grad([&](const Tensor& x) { return sum(fn(x)); })(floats(at)));
}

TEST(GradientRules, ShareBetweenTies) {
  EXPECT_THAT(slopes([](const Tensor& x) { return max(x); }, {3, 1, 3}), ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(slopes([](const Tensor& x) { return minimum(x, 1); }, {0, 1, 2}),
              ElementsAre(1, 0.5, 0));
  EXPECT_THAT(slopes([](const Tensor& x) { return relu(x) + abs(x); }, {-1, 0, 1}),
              ElementsAre(-1, 0, 2));
  EXPECT_THAT(slopes(sign, {-1, 0, 1}), ElementsAre(0, 0, 0));
  EXPECT_THAT(slopes([](const Tensor& x) { return cummax(x, 0); }, {0, 0, 2, 2}),
              ElementsAre(2, 0, 2, 0));
  EXPECT_THAT(
      slopes([](const Tensor& x) { return max_pool(reshape(x, {1, 1, 4}), {2}); }, {1, 1, 0, 2}),
      ElementsAre(1, 0, 0, 1));
}

TEST(GradientRules, MultiplyPastZeros) {
  const auto product = [](const Tensor& x) { return prod(x); };
  EXPECT_THAT(slopes(product, {2, 0, 3}), ElementsAre(0, 6, 0));
  EXPECT_THAT(slopes(product, {0, 0, 3}), ElementsAre(0, 0, 0));
  EXPECT_THAT(slopes([](const Tensor& x) { return cumprod(x, 0); }, {2, 0, 3}),
              ElementsAre(1, 8, 0));
  const auto scattered_product = [](const Tensor& x) {
    return put_along_axis(floats({5}), indices(x, {3}, {0, 0, 0}), x, 0, PutMode::Multiply);
  };
  EXPECT_THAT(slopes(scattered_product, {2, 0, 3}), ElementsAre(0, 30, 0));
  EXPECT_THAT(slopes(scattered_product, {0, 0, 3}), ElementsAre(0, 0, 0));
}

TEST(GradientRules, StayFiniteAtTheEdges) {
  const auto near = [](const std::vector<float>& values) {
    return Pointwise(FloatNear(1e-6F), values);
  };
  EXPECT_THAT(slopes(sigmoid, {-200, 0, 200}), near({0, 0.25, 0}));
  EXPECT_THAT(slopes(silu, {-200, 0, 200}), near({0, 0.5, 1}));
  EXPECT_THAT(slopes(softplus, {-200, 0, 200}), near({0, 0.5, 1}));
  EXPECT_THAT(slopes(gelu_tanh, {-200, 0, 200}), near({0, 0.5, 1}));
  const auto logarithms = [](const Tensor& x) { return (log1p(x) + asinh(x) + acosh(x)) * 1e20; };
  EXPECT_THAT(slopes(logarithms, {1e20F, 3e20F}), near({3, 1}));
  EXPECT_THAT(slopes([](const Tensor& x) { return pow(x, 2) + pow(x, 0); }, {0, -3}),
              near({0, -6}));
  EXPECT_THAT(slopes([](const Tensor& x) { return pow(0, x); }, {2}), near({0}));
  EXPECT_THAT(slopes([](const Tensor& x) { return sqrt(relu(x)); }, {-1, 4}), near({0, 0.25}));
  EXPECT_THAT(slopes([](const Tensor& x) { return logsumexp(x); }, {-HUGE_VALF, 500}),
              near({0, 1}));
}

}  // namespace
}  // namespace weft::testing
