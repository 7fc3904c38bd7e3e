// Float64, and the edges of float32, on each device against the host's arithmetic.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/ops.h"
#include "graph/reference/evaluate.h"
#include "support/test_device.h"

namespace weft::testing {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kSameBits = 0;

/// The outputs of a graph, and the relative error that each may have.
using Expectations = std::vector<std::pair<Value, double>>;

bool agrees(const Scalar& actual, const Scalar& expected, double tolerance) {
  if (!is_float(expected.dtype())) return actual.as_int() == expected.as_int();
  const double a = actual.as_double();
  const double e = expected.as_double();
  if (std::isnan(e)) return std::isnan(a);
  if (tolerance == kSameBits || std::isinf(e)) return a == e && std::signbit(a) == std::signbit(e);
  const double least = expected.dtype() == DType::F64 ? 0x1p-1074 : 0x1p-149;
  return std::abs(a - e) <= tolerance * std::abs(e) + least;
}

void expect_as_on_host(const TestDevice& device, const Target& target,
                       const std::vector<Array>& arrays,
                       const std::function<Expectations(const Values&)>& build) {
  Values inputs;
  for (const Array& array : arrays) {
    inputs.push_back(ir::input(std::ssize(inputs), array.dtype(), to_dims(array.shape())));
  }
  const auto element = [](const Array& array, int64_t i) {
    return Scalar::load(array.dtype(), array.bytes().data() + i * size_of(array.dtype()));
  };
  int number = 0;
  for (const auto& [output, tolerance] : build(inputs)) {
    const Array expected = reference::evaluate({output}, arrays, {}, {}).front();
    const Array actual = device.run(compiler::compile({{output}}, target, {}), arrays, {}, {})[0];
    for (int64_t i = 0; i < expected.size(); ++i) {
      if (agrees(element(actual, i), element(expected, i), tolerance)) continue;
      ADD_FAILURE() << device.backend() << ", output " << number << " (" << info(output->op()).name
                    << "), element " << i << " of " << element(arrays.front(), i).to_string()
                    << " and " << element(arrays.back(), i % arrays.back().size()).to_string()
                    << ": " << element(actual, i).to_string() << " for "
                    << element(expected, i).to_string();
      break;
    }
    ++number;
  }
}

/// With the device's own doubles, if it has them, and with emulated ones.
void expect_as_on_host(const std::vector<Array>& arrays,
                       const std::function<Expectations(const Values&)>& build) {
  for (const TestDevice& device : TestDevice::all()) {
    Target target = device.target();
    expect_as_on_host(device, target, arrays, build);
    if (std::exchange(target.has_float64, false)) expect_as_on_host(device, target, arrays, build);
  }
}

/// Every pair of `values` and of their negations, as two vectors.
std::array<std::vector<double>, 2> signed_pairs(std::vector<double> values) {
  const size_t count = values.size();
  for (size_t i = 0; i < count; ++i) values.push_back(-values[i]);
  std::array<std::vector<double>, 2> pairs;
  for (const double a : values) {
    pairs[0].insert(pairs[0].end(), values.size(), a);
    pairs[1].insert(pairs[1].end(), values.begin(), values.end());
  }
  return pairs;
}

std::vector<Array> as_arrays(const std::array<std::vector<double>, 2>& pairs, DType dtype) {
  const Shape shape{std::ssize(pairs[0])};
  return {Array(shape, pairs[0]).astype(dtype), Array(shape, pairs[1]).astype(dtype)};
}

/// Pairs of edge values, of any bits, of everyday sizes, and of neighbours that cancel.
std::vector<Array> double_operands() {
  auto pairs = signed_pairs(
      {0, 0x1p-1074, 0x1.8p-1060, 0x1p-1022, 0x1.0000000000001p-1022, 1e-200, 0x1p-149, 0x1.8p-149,
       0x1p-25, 0x1p-53, 0.1, 0.49999999999999994, 0.5, 1 - 0x1p-53, 1, 1 + 0x1p-52, 1 + 0x1p-24,
       1 + 0x1p-11 + 0x1p-40, 1.5, 2, 2.5, 3, std::numbers::pi, 10, 30, 709.7, 745, 1074, 65520,
       1.7e9, 0x1p31, 0x1p32, 0x1p52 - 0.5, 0x1p53 + 2, 0x1p63, 0x1p64, 1e22, 0x1.ffffffp127,
       // The double that is nearest to a multiple of pi / 2.
       6381956970095103 * 0x1p797, std::numeric_limits<double>::max(), kInfinity, std::nan("")});
  std::mt19937_64 engine(1);
  std::normal_distribution<double> normal;
  for (int i = 0; i < 4000; ++i) {
    const double x = normal(engine) * 3;
    const double root = std::floor(std::abs(x) * 1e7);
    pairs[0].insert(pairs[0].end(),
                    {std::bit_cast<double>(engine()), x, x, std::abs(x), root * root});
    pairs[1].insert(pairs[1].end(),
                    {std::bit_cast<double>(engine()), normal(engine),
                     -x + std::ldexp(normal(engine), -(i % 60)), normal(engine) * 200, root});
  }
  return as_arrays(pairs, DType::F64);
}

Expectations each_of(std::initializer_list<Op> list, const Values& x, double tolerance) {
  Expectations outputs;
  for (const Op op : list) {
    outputs.emplace_back(ir::elementwise(op, {x.begin(), x.begin() + info(op).arity}), tolerance);
  }
  return outputs;
}

TEST(Float64, ArithmeticAndComparisonsAreExact) {
  expect_as_on_host(double_operands(), [](const Values& x) {
    return each_of(
        {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Sqrt, Op::Rem, Op::Floor, Op::Ceil, Op::Round,
         Op::Abs, Op::Min, Op::Max, Op::Equal, Op::Less, Op::LessEqual, Op::IsNan},
        x, kSameBits);
  });
}

TEST(Float64, FunctionsAreGoodToTheLastFewBits) {
  expect_as_on_host(double_operands(), [](const Values& x) {
    Expectations outputs =
        each_of({Op::Exp, Op::Log, Op::Sin, Op::Cos, Op::Tanh, Op::Erf}, x, 2e-15);
    outputs.emplace_back(ops::apply(Op::Pow, {x[0], x[1]}), 1e-12);
    return outputs;
  });
}

TEST(Float64, CastsRoundOnce) {
  expect_as_on_host(double_operands(), [](const Values& x) {
    Expectations outputs;
    for (const DType dtype : {DType::Bool, DType::I8, DType::I32, DType::U32, DType::I64,
                              DType::U64, DType::F16, DType::BF16, DType::F32}) {
      outputs.emplace_back(ir::cast(x[0], dtype), kSameBits);
    }
    for (const Value& source : {ir::bitcast(x[0], DType::I64), ir::bitcast(x[0], DType::U64),
                                ir::cast(x[0], DType::I32), ir::cast(x[0], DType::F32)}) {
      outputs.emplace_back(ir::cast(source, DType::F64), kSameBits);
    }
    return outputs;
  });
}

/// Numbers near 1e6, whose differences float32 would lose.
Array offset_doubles(const Shape& shape) {
  std::vector<double> values(shape[0] * shape[1]);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1e6 + std::sin(static_cast<double>(i));
  return {shape, values};
}

TEST(Float64, FoldsAndProductsKeepTheirPrecision) {
  expect_as_on_host({offset_doubles({12, 300})}, [](const Values& in) {
    const Value& x = in[0];
    const Value small = ir::reshape(ops::sub(x, 1e6 - 1.5), {1, 12, 300});
    return Expectations{{ops::reduce(Op::Add, x, {1}, false), 1e-14},
                        {ops::reduce(Op::Max, x, {0}, false), kSameBits},
                        {ir::scan(Op::Add, x, 1), 1e-14},
                        {ops::matmul(x, ops::swap_axes(x, 0, 1)), 1e-14},
                        {ops::softmax(x, {1}), 1e-13},
                        {ops::attention({small, small, small}), 1e-12}};
  });
}

TEST(Float64, VulkanUsesTheDevicesOwnDoubles) {
  for (const TestDevice& device : TestDevice::all()) {
    if (device.backend() != "vulkan") continue;
    // A software driver has them too, but for subnormals.
    Target target = device.target();
    target.has_float64 = true;
    const auto pairs = signed_pairs({0, 0.1, 1 + 0x1p-52, 30, 1.7e9, 1e300, kInfinity});
    expect_as_on_host(device, target, as_arrays(pairs, DType::F64), [](const Values& x) {
      return Expectations{{ops::sub(ops::add(x[0], x[1]), x[0]), kSameBits},
                          {ops::sub(ops::mul(x[0], x[1]), x[1]), kSameBits},
                          {ops::apply(Op::Tanh, {x[0]}), 2e-15}};
    });
  }
}

std::vector<Array> subnormal_operands() {
  return as_arrays(
      signed_pairs({0, 0x1p-149, 1e-42, 1e-39, 0x1p-126, 0x1.8p-126, 1e-30, 1e-8, 0.5, 1, 3}),
      DType::F32);
}

TEST(Subnormals, AreArgumentsLikeAnyOther) {
  expect_as_on_host(subnormal_operands(), [](const Values& x) {
    Expectations outputs = each_of(
        {Op::Neg, Op::Abs, Op::Floor, Op::Ceil, Op::Rem, Op::Equal, Op::Less, Op::LessEqual}, x,
        kSameBits);
    for (const auto& each : each_of({Op::Min, Op::Max, Op::Log, Op::Sqrt}, x, 1e-6))
      outputs.push_back(each);
    const Value tiny = ops::minimum(ops::apply(Op::Abs, {x[1]}), 1e-30);
    outputs.emplace_back(ops::div(x[0], tiny), 1e-6);
    outputs.emplace_back(ops::apply(Op::Pow, {x[0], 0.25}), 1e-4);
    outputs.emplace_back(ops::less(0, x[0]), kSameBits);
    outputs.emplace_back(ops::mul(x[0], 1e37), 1e-6);
    return outputs;
  });
}

TEST(Sigmoid, IsAccurateAndReachesItsLimits) {
  const auto check = [](const std::vector<double>& numbers, double tolerance) {
    expect_as_on_host(
        {Array({std::ssize(numbers)}, numbers).astype(DType::F32)},
        [&](const Values& x) { return Expectations{{ops::sigmoid(x[0]), tolerance}}; });
  };
  check({-kInfinity, -200, 0, 40, kInfinity, std::nan("")}, kSameBits);
  check({-20, -3, -1e-3, 1e-40, 0.7, 9}, 1e-5);
}

TEST(Subnormals, ReachALogarithm) {
  expect_as_on_host(subnormal_operands(), [](const Values& x) {
    const Value a = ops::apply(Op::Abs, {x[0]});
    const Value b = ops::apply(Op::Abs, {x[1]});
    Expectations outputs;
    for (const Value& argument :
         {ops::maximum(x[0], 1e-45), ops::add(a, 1e-45), ops::sub(x[0], x[1]), ops::mul(a, b),
          ops::div(a, ops::add(b, 2)), ops::where(ops::less(0, x[0]), x[0], 1e-45),
          ops::exp(ops::sub(x[0], 92))}) {
      outputs.emplace_back(ops::apply(Op::Log, {argument}), 1e-5);
    }
    return outputs;
  });
}

}  // namespace
}  // namespace weft::testing
