#include "graph/reference/evaluate.h"

#include <cmath>
#include <limits>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "support/arrays.h"
#include "support/errors.h"

namespace weft::reference {
namespace {

using ir::Op;
using ir::Value;
using testing::arrays_close;
using testing::error_of;

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Array floats(const Shape& shape, const std::vector<float>& values) { return {shape, values}; }
Array ints(const Shape& shape, const std::vector<int32_t>& values) { return {shape, values}; }

class Evaluate : public ::testing::Test {
 protected:
  Value given(const Array& array) {
    inputs_.push_back(array);
    return ir::input(std::ssize(inputs_) - 1, array.dtype(), to_dims(array.shape()));
  }

  Value two_by_three() { return given(ints({2, 3}, {1, 2, 3, 4, 5, 6})); }

  Array run(const Value& output, const ir::Sources& sources = {}) {
    return evaluate({output}, inputs_, {}, {}, sources).front();
  }

  void expect(const Value& output, const Array& expected, double tolerance = 0) {
    EXPECT_TRUE(arrays_close(run(output), expected, tolerance)) << ir::info(output->op()).name;
  }

 private:
  std::vector<Array> inputs_;
};

TEST_F(Evaluate, Leaves) {
  expect(ir::full({3}, 2.5F), floats({3}, {2.5, 2.5, 2.5}));
  expect(ir::iota({2, 3}, 0, DType::I32), ints({2, 3}, {0, 0, 0, 1, 1, 1}));
  expect(ir::iota({2, 3}, 1, DType::I32), ints({2, 3}, {0, 1, 2, 0, 1, 2}));
}

TEST_F(Evaluate, BindsSizesAndWeights) {
  const Dim n = Dim::size("n", {2, 100});
  const Value scaled = ops::mul(ir::input(0, DType::I32, {n}), ir::weight(0, DType::I32, {}));
  const Value tail = ops::narrow(ops::add(scaled, ir::full({}, n, DType::I32)), 0, n - 2, 2);
  const std::vector<Array> results =
      evaluate({tail, scaled, tail}, {{ints({3}, {1, 2, 3})}}, {{ints({}, {10})}}, {{"n", 3}});
  EXPECT_TRUE(arrays_close(results.at(0), ints({2}, {23, 33})));
  EXPECT_TRUE(arrays_close(results.at(1), ints({3}, {10, 20, 30})));
  EXPECT_TRUE(arrays_close(results.at(2), ints({2}, {23, 33})));
}

TEST_F(Evaluate, Views) {
  const Value x = two_by_three();
  expect(ir::reshape(x, {3, 2}), ints({3, 2}, {1, 2, 3, 4, 5, 6}));
  expect(ir::permute(x, {1, 0}), ints({3, 2}, {1, 4, 2, 5, 3, 6}));
  expect(ir::expand(given(ints({2, 1}, {7, 8})), {2, 2}), ints({2, 2}, {7, 7, 8, 8}));
  expect(ir::slice(x, {1, 2}, {-1, -2}, {2, 2}), ints({2, 2}, {6, 4, 3, 1}));
  expect(ir::pad(x, {1, 0}, {0, 1}, 9), ints({3, 4}, {9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 6, 9}));
  expect(ir::concat({given(ints({2, 1}, {7, 8})), x}, 1), ints({2, 4}, {7, 1, 2, 3, 8, 4, 5, 6}));
  expect(ir::window(ir::iota({8}, 0, DType::I32), {0}, {2}, {2}, {3}),
         ints({3, 2}, {0, 3, 2, 5, 4, 7}));
}

TEST_F(Evaluate, Gather) {
  const Value x = two_by_three();
  expect(ir::gather(x, given(ints({2}, {-1, 0})), 0), ints({2, 3}, {4, 5, 6, 1, 2, 3}));
  expect(ir::gather(x, given(ints({2, 1}, {2, -3})), 1), ints({2, 2, 1}, {3, 1, 6, 4}));
}

TEST_F(Evaluate, GatherOutOfRangeNamesTheNode) {
  const Value x = two_by_three();
  const Value lookup = ir::gather(x, given(ints({}, {3})), 1);
  ir::Sources sources;
  sources.attribute(lookup, {"embedding"});
  EXPECT_EQ(
      error_of([&] { run(lookup, sources); }),
      "embedding: gather: an index is out of range for axis 1 of int32[2, 3] (index 3, extent 3)");
  EXPECT_EQ(error_of([&] { run(ir::gather(x, given(ints({}, {-3})), 0)); }),
            "gather: an index is out of range for axis 0 of int32[2, 3] (index -3, extent 2)");
  EXPECT_EQ(error_of([&] { run(ir::gather(x, ir::full({}, UINT64_MAX), 0)); }),
            "gather: an index is out of range for axis 0 of int32[2, 3] (index "
            "18446744073709551615, extent 2)");
}

TEST_F(Evaluate, ReduceAndScan) {
  const Value x = two_by_three();
  expect(ir::reduce(Op::Add, x, {0}), ints({1, 3}, {5, 7, 9}));
  expect(ir::reduce(Op::Mul, x, {1}), ints({2, 1}, {6, 120}));
  expect(ir::reduce(Op::Min, x, {0, 1}), ints({1, 1}, {1}));
  expect(ir::reduce(Op::Max, given(floats({3}, {1, kNan, 2})), {0}), floats({1}, {kNan}));
  expect(ir::reduce(Op::Add, given(floats({3}, {1e8, 1, -1e8})), {0}), floats({1}, {1}));
  expect(ir::scan(Op::Add, x, 1), ints({2, 3}, {1, 3, 6, 4, 9, 15}));
  expect(ir::scan(Op::Mul, x, 0), ints({2, 3}, {1, 2, 3, 4, 10, 18}));
}

TEST_F(Evaluate, EmptyTensors) {
  const Value empty = given(floats({2, 0}, {}));
  expect(ir::reduce(Op::Max, empty, {1}), floats({2, 1}, {-kInf, -kInf}));
  expect(ir::pad(empty, {0, 1}, {0, 0}, 5), floats({2, 1}, {5, 5}));
  expect(ops::matmul(empty, ir::permute(empty, {1, 0})), floats({2, 2}, {0, 0, 0, 0}));
  expect(ops::softmax(empty, {1}), floats({2, 0}, {}));
}

TEST_F(Evaluate, OnlyCastsAndOutputsRoundHalves) {
  // Around 2048, float16 has steps of two.
  const Value x = given(floats({}, {2048}).astype(DType::F16));
  expect(ops::add(x, 1), floats({}, {2048}).astype(DType::F16));
  expect(ops::add(ops::add(x, 1), 1), floats({}, {2050}).astype(DType::F16));
  expect(ir::cast(ir::cast(given(floats({}, {2049})), DType::F16), DType::F32), floats({}, {2048}));
}

TEST_F(Evaluate, MatMul) {
  const Value x = two_by_three();
  expect(ops::matmul(x, ir::permute(x, {1, 0})), ints({2, 2}, {14, 32, 32, 77}));
  expect(ops::matmul(given(floats({2, 1, 2}, {1, 2, 3, 4})), given(floats({2, 1}, {-1, 10}))),
         floats({2, 1, 1}, {19, 37}));
  expect(ops::matmul(given(ints({2}, {65536, -3})), given(ints({2}, {65536, 2}))), ints({}, {-6}));
}

TEST_F(Evaluate, Conv) {
  const Value image = given(floats({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));
  const Value filter = given(floats({1, 1, 2, 2}, {1, 0, 0, 10}));
  expect(ops::conv(image, filter, {}), floats({1, 1, 2, 2}, {51, 62, 84, 95}));
  expect(ops::conv(image, filter, {.dilations = {2, 2}}), floats({1, 1, 1, 1}, {91}));
  expect(ops::conv(image, filter, {.strides = {2, 2}, .pad_before = {1, 1}}),
         floats({1, 1, 2, 2}, {10, 30, 70, 95}));
  expect(ops::conv(ir::reshape(two_by_three(), {1, 2, 3}), given(ints({2, 1, 2}, {1, 1, 1, -1})),
                   {}, 2),
         ints({1, 2, 2}, {3, 5, -1, -1}));
}

TEST_F(Evaluate, SoftmaxAndNormalise) {
  const Value logits = given(floats({4, 2}, {0, std::log(3.0F), 1e4, 1e4, 0, -kInf, -kInf, -kInf}));
  expect(ops::softmax(logits, {1}), floats({4, 2}, {0.25, 0.75, 0.5, 0.5, 1, 0, kNan, kNan}), 1e-7);
  // The columns have variances 9 and 0.
  expect(ops::normalise(given(floats({2, 2}, {1, 5, 7, 5})), {0}, 16),
         floats({2, 2}, {-0.6, 0, 0.6, 0}), 1e-7);
}

TEST_F(Evaluate, Attention) {
  ops::Attention parts{.queries = given(floats({2, 1}, {0, 2})),
                       .keys = given(floats({2, 1}, {0, std::log(3.0F)})),
                       .values = given(floats({2, 1}, {4, 8})),
                       .scale = 0.5};
  expect(ops::attention(parts), floats({2, 1}, {6, 7}), 1e-7);
  parts.keep = ops::causal_mask(2, 2);
  expect(ops::attention(parts), floats({2, 1}, {4, 7}), 1e-7);
  parts.bias = given(floats({2}, {-kInf, 0}));
  expect(ops::attention(parts), floats({2, 1}, {kNan, 8}));
  parts.zero_undefined_rows = true;
  expect(ops::attention(parts), floats({2, 1}, {0, 8}));
}

TEST_F(Evaluate, DeepChain) {
  Value x = given(ints({}, {0}));
  for (int i = 0; i < 100'000; ++i) x = ops::add(x, 1);
  expect(x, ints({}, {100'000}));
}

}  // namespace
}  // namespace weft::reference
