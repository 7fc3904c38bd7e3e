#include "engine/native/check_cases.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/sort.h"
#include "graph/reference/evaluate.h"
#include "graph/reference/layout.h"

namespace weft::engine {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

constexpr double kFloatTolerance = 1e-4;
constexpr double kHalfTolerance = 4e-3;

Array sample_array(const Shape& shape, DType dtype, uint64_t seed) {
  std::vector<float> numbers(reference::element_count(shape));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto byte = static_cast<int>(hash_combine(seed, i) >> 56);
    numbers[i] =
        is_float(dtype) ? static_cast<float>(byte % 17 - 8) / 4 : static_cast<float>(byte - 128);
  }
  return Array(shape, numbers).astype(dtype);
}

Values reductions(CheckArguments& in) {
  return {ops::softmax(in.input({6, 520}), {1}),
          ops::reduce(Op::Add, in.input({40, 36}), {1}, false)};
}

/// A sum can survive shuffles that reach the wrong lanes. A running sum cannot.
Values shuffles(CheckArguments& in) {
  Values results = reductions(in);
  results.push_back(ir::scan(Op::Add, in.input({6, 520}), 1));
  return results;
}

/// Ties, subnormals and overflows.
Values rounded_to_half(CheckArguments& in) {
  const Value x = in.input({64});
  const Value scaled =
      ir::concat({ops::mul(x, 1 + 0x1p-11), ops::mul(x, 0x1p-23), ops::mul(x, 0x1p16)}, 0);
  return {ir::cast(scaled, DType::F16)};
}

Values doubles(CheckArguments& in) {
  const Value x = in.input({64}, DType::F64);
  return {ops::add(ops::mul(x, 1 + 0x1p-40), in.input({64}, DType::F64)), ops::mul(x, 0x1p-1022)};
}

Values byte_product(CheckArguments& in) {
  const Value left = ir::cast(in.input({24, 64}, DType::I8), DType::I32);
  return {ops::matmul(left, ir::cast(in.input({64, 32}, DType::I8), DType::I32))};
}

Value causal_attention(CheckArguments& in, DType dtype) {
  const auto heads = [&] { return in.input({1, 40, 32}, dtype); };
  return ops::attention({.queries = heads(),
                         .keys = heads(),
                         .values = heads(),
                         .keep = ops::causal_mask(40, 40),
                         .scale = 0.125});
}

Values half_products(CheckArguments& in) {
  const Value left = in.input({24, 64}, DType::F16);
  return {ops::matmul(left, in.weight({64, 40}, DType::F16)), causal_attention(in, DType::F16)};
}

void remove_matrix_registers(Target& target) { target.matrix_registers.reset(); }
void remove_byte_matrix(Target& target) { target.byte_matrix.reset(); }

void remove_matrices(Target& target) {
  target.matrix.reset();
  remove_matrix_registers(target);
  remove_byte_matrix(target);
}

void remove_subgroups(Target& target) {
  target.subgroup_size = target.max_subgroup_size = 0;
  remove_matrices(target);
}

constexpr FastPath kFastPaths[] = {
    {{"subgroups", shuffles, kFloatTolerance}, remove_subgroups},
    {{"rounding to float16", rounded_to_half},
     [](Target& target) { target.rounds_to_half = false; }},
    {{"float64 instructions", doubles}, [](Target& target) { target.has_float64 = false; }},
    {{"int8 dot products", byte_product}, [](Target& target) { target.has_byte_dot = false; }},
    {{"tensor cores", half_products, kHalfTolerance}, remove_matrices},
    {{"tensor core registers", half_products, kHalfTolerance}, remove_matrix_registers},
    {{"int8 tensor cores", byte_product}, remove_byte_matrix},
};

Values functions(CheckArguments& in) {
  const Value x = in.input({301});
  return {ops::gelu(x), ops::sigmoid(x), ops::unary(Op::Sin, ops::mul(x, 1000)),
          ops::unary(Op::Log, x)};
}

Values infinities(CheckArguments& in) {
  const Value x = in.input({5, 70});
  const Value masked = ops::where(ops::less(x, 0), -INFINITY, x);
  return {ops::softmax(masked, {1}), ops::reduce(Op::Max, ops::sub(masked, 3), {0}, false),
          ops::div(1, x)};
}

/// The products exceed float16, which a mediump intermediate would not survive.
Values widened_halves(CheckArguments& in) {
  const Value x = ir::cast(ir::materialise(ops::mul(in.input({67}, DType::F16), 256)), DType::F32);
  return {ops::mul(x, x)};
}

Values integers(CheckArguments& in) {
  const Value x = ops::mul(in.input({67}, DType::I64), int64_t{1} << 33);
  const Value bytes = in.input({67}, DType::I8);
  return {ops::div(x, ir::cast(bytes, DType::I64)), ops::mul(bytes, bytes)};
}

Values many_buffers(CheckArguments& in) {
  Value sum = in.input({36});
  for (int i = 1; i < 40; ++i) sum = ops::add(sum, in.input({36}));
  return {sum};
}

Values products(CheckArguments& in) {
  const Value weights = in.weight({131, 72});
  return {ops::matmul(in.input({67, 131}), weights), ops::matmul(in.input({1, 131}), weights)};
}

Values convolutions(CheckArguments& in) {
  const ops::Sliding same{.pad_before = {1, 1}, .pad_after = {1, 1}};
  const Value image = in.input({2, 8, 13, 13});
  const Value features = ops::relu(ops::conv(image, in.weight({16, 8, 3, 3}), same));
  const Value depthwise = ops::conv(features, in.weight({16, 1, 3, 3}), same, 16);
  return {ops::pool(Op::Max, depthwise, {2, 2}, {.strides = {2, 2}})};
}

Values long_rows(CheckArguments& in) {
  const Value x = in.input({2, 20000});
  return {ops::normalise(x, {1}, 1e-5), ir::scan(Op::Add, x, 1),
          ops::arg_extremum(Op::Max, x, 1, false)};
}

Values rearrangements(CheckArguments& in) {
  const Value x = in.input({72, 300});
  return {ops::swap_axes(x, 0, 1), ir::gather(x, ops::arg_extremum(Op::Max, x, 0, false), 0),
          ops::sort(x, 1, ops::SortOrder::Descending, 300).positions};
}

constexpr CheckCase kKernelChecks[] = {
    {"functions", functions, kFloatTolerance},
    {"infinities", infinities, kFloatTolerance},
    {"float16 storage", widened_halves},
    {"integers", integers},
    {"many buffers", many_buffers},
    {"matmul", products},
    {"convolution and pooling", convolutions, kFloatTolerance},
    {"attention", [](CheckArguments& in) { return Values{causal_attention(in, DType::F32)}; },
     kFloatTolerance},
    {"reductions", reductions, kFloatTolerance},
    {"long rows", long_rows, kFloatTolerance},
    {"transpose, gather and sort", rearrangements},
};

std::string find_difference(const Array& actual, const Array& expected, double tolerance) {
  const auto got = actual.to_vector<double>();
  const auto wanted = expected.to_vector<double>();
  double largest = 0;
  for (const double number : wanted) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= tolerance * largest ||
        (std::isnan(got[i]) && std::isnan(wanted[i]))) {
      continue;
    }
    return fmt::format("element {} is {}, and should be {}", i, got[i], wanted[i]);
  }
  return {};
}

}  // namespace

Value CheckArguments::input(const Shape& shape, DType dtype) {
  inputs.push_back(sample_array(shape, dtype, 2 * inputs.size()));
  return ir::input(std::ssize(inputs) - 1, dtype, to_dims(shape));
}

Value CheckArguments::weight(const Shape& shape, DType dtype) {
  weights.push_back(sample_array(shape, dtype, 2 * weights.size() + 1));
  return ir::weight(std::ssize(weights) - 1, dtype, to_dims(shape));
}

std::span<const FastPath> fast_paths() { return kFastPaths; }
std::span<const CheckCase> kernel_checks() { return kKernelChecks; }

std::string find_wrong_result(const CheckCase& check, Engine& engine) {
  CheckArguments arguments;
  const Values outputs = check.build(arguments);
  const std::span<const Array> inputs = arguments.inputs;
  const auto module = engine.make_module();
  const auto executable = module->prepare({outputs}, arguments.weights);
  const std::vector<Array> actual = engine.wait(executable->run(inputs, {}));
  const std::vector<Array> expected = reference::evaluate(outputs, inputs, arguments.weights, {});
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string difference = find_difference(actual[i], expected[i], check.tolerance);
    if (!difference.empty()) return fmt::format("in output {}, {}", i, difference);
  }
  return {};
}

}  // namespace weft::engine
