// What the ops mean, against values worked out by hand. The op suite carries this over to GPUs.
#include <cmath>

#include "support/arrays.h"
#include "support/errors.h"
#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

using enum DType;

Tensor tensor(const Shape& shape, const std::vector<double>& values, DType dtype = F32) {
  return Tensor(Array(shape, values).astype(dtype), cpu_device());
}

Tensor blank(const Shape& shape, DType dtype = F32) { return zeros(shape, dtype, cpu_device()); }
Tensor two_by_three(DType dtype = F32) { return tensor({2, 3}, {1, 2, 3, 4, 5, 6}, dtype); }

void expect(const Tensor& actual, const Shape& shape, const std::vector<double>& values,
            DType dtype = F32, std::source_location where = std::source_location::current()) {
  EXPECT_TRUE(arrays_close(actual.to_array(), Array(shape, values).astype(dtype), 1e-6))
      << "at line " << where.line();
}

void expect_error(const std::function<void()>& action, const std::string& message) {
  EXPECT_EQ(error_of(action), message);
}

TEST(TensorOps, Creation) {
  const Device& cpu = cpu_device();
  expect(Tensor({2}, std::vector<int16_t>{-1, 7}, cpu), {2}, {-1, 7}, I16);
  expect(zeros({2}, U8, cpu), {2}, {0, 0}, U8);
  expect(ones({}, Bool, cpu), {}, {1}, Bool);
  expect(full({1, 2}, 2.5, F16, cpu), {1, 2}, {2.5, 2.5}, F16);
  expect(arange(3, I64, cpu), {3}, {0, 1, 2}, I64);
  expect(arange(5, -2, -3, F32, cpu), {3}, {5, 2, -1});
  expect(arange(5, 2, 1, I32, cpu), {0}, {}, I32);
  EXPECT_EQ(arange(INT64_MIN, INT64_MAX, INT64_MAX, I64, cpu).to_vector<int64_t>(),
            (std::vector<int64_t>{INT64_MIN, -1, INT64_MAX - 1}));
}

TEST(TensorOps, TensorsPromote) {
  const std::vector<std::array<DType, 3>> table{
      {Bool, U8, U8},  {I8, I32, I32},  {U8, I8, I16},     {U8, I32, I32},   {U16, I16, I32},
      {U32, I8, I64},  {U8, U64, U64},  {I64, F16, F16},   {Bool, F32, F32}, {F16, BF16, F32},
      {F16, F32, F32}, {F32, F64, F64}, {Bool, Bool, Bool}};
  for (const auto& [a, b, common] : table) {
    EXPECT_EQ(name_of((blank({}, a) + blank({2}, b)).dtype()), name_of(common));
    EXPECT_EQ(name_of((blank({}, b) + blank({2}, a)).dtype()), name_of(common));
  }
}

TEST(TensorOps, NumbersAreWeak) {
  expect(tensor({}, {200}, U8) + 100, {}, {44}, U8);
  expect(2.0 * tensor({}, {3}, F16), {}, {6}, F16);
  expect(tensor({}, {3}, I8) * 0.5, {}, {1.5});
  expect(tensor({}, {1}, Bool) + 2, {}, {3}, I64);
  expect(tensor({}, {200}, U8) / 1000, {}, {0.2});
  expect(where(tensor({2}, {0, 3}), 1, 2), {2}, {2, 1}, I64);
  expect(where(tensor({2}, {0, 1}, Bool), 0.5, 2), {2}, {2, 0.5});
}

TEST(TensorOps, Arithmetic) {
  expect(two_by_three() - tensor({2, 1}, {1, 4}) * tensor({3}, {1, 0, -1}), {2, 3},
         {0, 2, 4, 0, 5, 10});
  for (const DType dtype : {I32, F32}) {
    const Tensor a = tensor({5}, {7, -7, 7, -7, -6}, dtype);
    const Tensor b = tensor({5}, {2, 2, -2, -2, 2}, dtype);
    expect(a / b, {5}, {3.5, -3.5, -3.5, 3.5, -3});
    expect(floor_divide(a, b), {5}, {3, -4, -4, 3, -3}, dtype);
    expect(remainder(a, b), {5}, {1, 1, -1, -1, 0}, dtype);
    expect(fmod(a, b), {5}, {1, -1, 1, -1, 0}, dtype);
    expect(pow(b, 3), {5}, {8, 8, -8, -8, 8}, dtype);
    expect(clip(-a, -1, abs(b)), {5}, {-1, 2, -1, 2, 2}, dtype);
    expect(minimum(a, b) + maximum(a, 0), {5}, {9, -7, 5, -7, -6}, dtype);
  }
  expect(floor_divide(1, tensor({2}, {0.1, 0})), {2}, {9, kInf});
  expect(floor_divide(1, tensor({}, {0}, I32)), {}, {0}, I32);
}

TEST(TensorOps, Functions) {
  const Tensor halves = tensor({3}, {-1.5, 0.5, 2.5});
  expect(stack({floor(halves), ceil(halves), round(halves), relu(halves)}), {4, 3},
         {-2, 0, 2, -1, 1, 3, -2, 0, 2, 0, 0.5, 2.5});
  expect(floor(tensor({}, {3}, I8)), {}, {3}, I8);
  const Tensor x = tensor({}, {2}, I32);
  expect(stack({exp(x), log(x), sqrt(x), sin(x), cos(x), tanh(x), erf(x), sigmoid(x), gelu(x)}),
         {9},
         {7.3890561, 0.6931472, 1.4142136, 0.9092974, -0.4161468, 0.9640276, 0.9953223, 0.8807971,
          1.9544997});
}

TEST(TensorOps, ComparisonsAndBits) {
  const Tensor x = tensor({4}, {1, 2, kInf, std::nan("")});
  expect(stack({x == 2, x != 2, (x < 2), x <= 2, (x > 2), x >= 2, is_nan(x), is_inf(-x)}), {8, 4},
         {0, 1, 0, 0, 1, 0, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0,  //
          0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 1, 0},
         Bool);
  const Tensor n = tensor({}, {12}, I8);
  expect(stack({n & 10, n | 10, n ^ 10, ~n, left_shift(n, 4), right_shift(-n, 2)}), {6},
         {8, 14, 6, -13, -64, -3}, I8);
}

TEST(TensorOps, Views) {
  const Tensor x = two_by_three();
  expect(reshape(x, {-1, 2}), {3, 2}, {1, 2, 3, 4, 5, 6});
  expect(transpose(x), {3, 2}, {1, 4, 2, 5, 3, 6});
  expect(broadcast_to(tensor({2, 1}, {1, 2}), {1, 2, 2}), {1, 2, 2}, {1, 1, 2, 2});
  expect(slice(x, -1, 1, kOpen), {2, 2}, {2, 3, 5, 6});
  expect(slice(x, 1, INT64_MAX, INT64_MIN, -2), {2, 2}, {3, 1, 6, 4});
  expect(slice(x, 0, 5, 9), {0, 3}, {});
  expect(flip(x), {2, 3}, {6, 5, 4, 3, 2, 1});
  expect(flip(x, 0), {2, 3}, {4, 5, 6, 1, 2, 3});
  expect(pad(x, {{0, 0}, {1, 0}}, 9), {2, 4}, {9, 1, 2, 3, 9, 4, 5, 6});
  expect(concat({x, tensor({2, 1}, {7, 8}, I32)}, -1), {2, 4}, {1, 2, 3, 7, 4, 5, 6, 8});
  expect(split(x, 3, 1).at(2), {2, 1}, {3, 6});
  expect(stack(split(x, 2), -1), {1, 3, 2}, {1, 4, 2, 5, 3, 6});
  EXPECT_EQ(transpose(blank({2, 3, 4}), {-1, 0, 1}).shape(), (Shape{4, 2, 3}));
  EXPECT_EQ(swap_axes(blank({2, 3, 4}), 0, -2).shape(), (Shape{3, 2, 4}));
  EXPECT_EQ(squeeze(blank({1, 3, 1})).shape(), Shape{3});
  EXPECT_EQ(unsqueeze(squeeze(blank({1, 3, 1}), 0), -1).shape(), (Shape{3, 1, 1}));
}

TEST(TensorOps, Indexing) {
  const Tensor x = two_by_three();
  expect(take(x, tensor({2}, {-1, 0}, I32), 1), {2, 2}, {3, 1, 6, 4});
  expect(take_along_axis(x, tensor({2, 2}, {2, -3, -1, 1}, I8), 1), {2, 2}, {3, 1, 6, 5});
  expect(take_along_axis(x, tensor({1, 3}, {1, 0, 1}, U8), 0), {1, 3}, {4, 2, 6});
  for (const double index : {3.0, -4.0, -0x1p63}) {
    EXPECT_THROW(take_along_axis(x, tensor({1, 1}, {index}, I64), 1).to_array(), Error);
  }
}

TEST(TensorOps, Reductions) {
  const Tensor x = two_by_three();
  expect(sum(x), {}, {21});
  expect(sum(x, 0), {3}, {5, 7, 9});
  expect(sum(x, {0, -1}, true), {1, 1}, {21});
  expect(sum(x, std::vector<int>{}), {2, 3}, {1, 2, 3, 4, 5, 6});
  expect(prod(two_by_three(U8)), {}, {720}, U64);
  expect(sum(x > 2), {}, {4}, I64);
  expect(mean(two_by_three(I32), 0), {3}, {2.5, 3.5, 4.5});
  expect(var(x, 0), {3}, {2.25, 2.25, 2.25});
  expect(min(x, 1), {2}, {1, 4});
  expect(max(x, 1, true), {2, 1}, {3, 6});
  expect(all(x - 2, 1), {2}, {0, 1}, Bool);
  expect(any(x > 5, 1), {2}, {0, 1}, Bool);
  expect(argmax(x), {}, {5}, I64);
  expect(argmax(x, {}, true), {1, 1}, {5}, I64);
  expect(argmin(abs(x - 4.5), 1), {2}, {2, 0}, I64);
  expect(cumsum(x, -1), {2, 3}, {1, 3, 6, 4, 9, 15});
  expect(cumprod(two_by_three(I8), 0), {2, 3}, {1, 2, 3, 4, 10, 18}, I64);
}

TEST(TensorOps, Layers) {
  expect(matmul(two_by_three(), tensor({3}, {1, 0, -2}, I32)), {2}, {-5, -8});
  const Tensor row = tensor({1, 1, 5}, {1, 2, 3, 4, 5});
  expect(conv(row, tensor({1, 1, 2}, {1, 10}), {.strides = {2}, .padding = {1}, .dilations = {2}}),
         {1, 1, 3}, {20, 42, 4});
  expect(max_pool(-row, {2}, {.padding = {1}}), {1, 1, 3}, {-1, -2, -4});
  expect(avg_pool(row, {2}), {1, 1, 2}, {1.5, 3.5});
  expect(avg_pool(row, {2}, {.padding = {1}}), {1, 1, 3}, {1, 2.5, 4.5});
  expect(softmax(log(tensor({1, 2}, {1, 3}))), {1, 2}, {0.25, 0.75});
  expect(exp(log_softmax(log(tensor({2, 1}, {1, 3})), 0)), {2, 1}, {0.25, 0.75});
  expect(layer_norm(tensor({1, 2}, {1, 7}), -1, 16), {1, 2}, {-0.6, 0.6});
}

TEST(TensorOps, Attention) {
  // With the default scale of a half, the two keys get weights of one and three.
  const Tensor q = tensor({2, 4}, {2, 0, 0, 0, 2, 0, 0, 0});
  const Tensor k = tensor({2, 4}, {0, 0, 0, 0, std::log(3), 0, 0, 0});
  const Tensor v = tensor({2, 1}, {4, 8});
  expect(attention(q, k, v), {2, 1}, {7, 7});
  expect(attention(q, k, v, {.scale = 1}), {2, 1}, {7.6, 7.6});
  expect(attention(q, k, v, {.causal = true}), {2, 1}, {4, 7});
  expect(attention(slice(q, 0, 1, 2), k, v, {.causal = true}), {1, 1}, {7});
  expect(attention(q, k, v, {.mask = tensor({2}, {0, 1}, Bool), .causal = true}), {2, 1}, {0, 8});
  expect(attention(q, k, v, {.mask = tensor({2}, {std::log(3), 0})}), {2, 1}, {6, 6});
}

TEST(TensorErrors, NameTheCallAndItsOperands) {
  const Tensor x = blank({2, 3});
  const Tensor bytes = blank({2}, U8);
  const Tensor image = blank({1, 4, 5});
  expect_error([&] { std::ignore = x > bytes; }, "greater: shapes [2, 3] and [2] do not broadcast");
  expect_error([&] { where(bytes, x, 0); }, "where: shapes [2] and [2, 3] do not broadcast");
  expect_error([&] { ~x; }, "not: not defined for float32[2, 3]");
  expect_error([&] { bytes + 256; }, "add: 256 is out of range for uint8");
  expect_error([&] { blank({}, U64) * -1; }, "multiply: -1 is out of range for uint64");
  expect_error([&] { blank({}, U64) - blank({}, I8); },
               "subtract: no integer type holds both uint64 and int8; convert one with astype");
  expect_error([&] { maximum(1, 2); }, "maximum: at least one tensor is needed");
  expect_error([&] { blank({2, -3}); }, "zeros: the shape [2, -3] has a negative extent");
  expect_error([&] { blank({1 << 30, 1}) * blank({1 << 30}); },
               "multiply: the shape [1073741824, 1073741824] is too large; a tensor may have at "
               "most 281474976710656 elements");
  expect_error([&] { arange(0, 1, 0, I64, cpu_device()); }, "arange: the step is zero");
  expect_error([&] { reshape(x, {4, -1}); },
               "reshape: float32[2, 3] cannot take the shape [4, -1]");
  expect_error([&] { reshape(x, {-1, -1}); },
               "reshape: float32[2, 3] cannot take the shape [-1, -1]");
  expect_error([&] { transpose(x, {0, 0}); }, "transpose: axis 0 is repeated in [0, 0]");
  expect_error([&] { broadcast_to(x, {2, 4}); },
               "broadcast_to: float32[2, 3] does not broadcast to [2, 4]");
  expect_error([&] { pad(bytes, {{-1, 0}}); }, "pad: the widths (-1, 0) are negative or too large");
  expect_error([&] { concat({}); }, "concat: at least one tensor is needed");
  expect_error([&] { stack({x, bytes}); }, "stack: the shapes [2, 3] and [2] differ");
  expect_error([&] { split(x, 2, 1); }, "split: axis 1 of [2, 3] does not divide into 2 pieces");
  expect_error([&] { take(x, x, 0); }, "take: indices must be integers, but are float32[2, 3]");
  expect_error([&] { sum(x, 2); }, "sum: axis 2 is out of range for rank 2");
  expect_error([&] { max(blank({0})); }, "max: axis 0 of float32[0] is empty");
  expect_error([&] { matmul(x, x); }, "matmul: cannot multiply float32[2, 3] by float32[2, 3]");
  expect_error(
      [&] { conv(image, blank({2, 3, 1})); },
      "conv: weights float32[2, 3, 1] in 1 group(s) do not fit the input float32[1, 4, 5]");
  expect_error([&] { max_pool(image, {2}, {.strides = {0}}); },
               "max_pool: the strides must be from 1 to 2147483647, but got [0]");
  expect_error([&] { attention(x, x, x, {.mask = bytes}); },
               "attention: the mask must be bool or float, but is uint8[2]");
  expect_error([&] { x.item<float>(); }, "item: a tensor of shape [2, 3] has 6 elements, not one");
  expect_error([&] { exp(Tensor()); }, "this Tensor is default-constructed or moved from");
}

}  // namespace
}  // namespace weft::testing
