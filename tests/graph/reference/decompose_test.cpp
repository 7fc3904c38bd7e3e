// The evaluator computes composites directly, so it and the decompositions check each other.
#include "graph/ops/decompose.h"

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "graph/reference/evaluate.h"
#include "support/arrays.h"

namespace weft::reference {
namespace {

using ir::Value;

class Decomposition : public ::testing::Test {
 protected:
  Value random(const Shape& shape, DType dtype = DType::F32) {
    inputs_.push_back(testing::random_array(dtype, shape, inputs_.size()));
    return ir::input(std::ssize(inputs_) - 1, dtype, to_dims(shape));
  }

  /// Indices from zero up to `extent`, which is at most 101.
  Value indices(const Shape& shape, int extent) {
    return ops::apply(ir::Op::Rem, {random(shape, DType::U32), extent});
  }

  void check(const Value& composite) {
    const std::vector<Array> results =
        evaluate({ops::decompose(composite), composite}, inputs_, {}, {});
    const double tolerance = composite->dtype() == DType::F16 ? 1e-3 : 1e-6;
    EXPECT_TRUE(testing::arrays_close(results[0], results[1], tolerance)) << ir::type_of(composite);
  }

 private:
  std::vector<Array> inputs_;
};

TEST_F(Decomposition, MatMul) {
  check(ops::matmul(random({19, 7}), random({7, 5})));
  check(ops::matmul(random({2, 1, 3, 4}), random({5, 4, 2})));
  check(ops::matmul(random({3, 0}), random({0, 2})));
  for (const DType dtype : {DType::F16, DType::I8, DType::I64}) {
    check(ops::matmul(random({3, 9}, dtype), random({9, 4}, dtype)));
  }
}

TEST_F(Decomposition, Conv) {
  const ops::Sliding uneven{{2, 1}, {1, 2}, {1, 0}, {2, 1}};
  check(ops::conv(random({2, 3, 9}), random({4, 3, 2}), {.strides = {3}}));
  check(ops::conv(random({2, 3, 7, 8}), random({5, 3, 3, 2}), uneven));
  check(ops::conv(random({2, 6, 7, 8}), random({9, 2, 3, 2}), uneven, 3));
  check(ops::conv(random({1, 2, 4, 5, 3}), random({3, 2, 2, 3, 2}), {}));
  check(ops::conv(random({1, 2, 5}, DType::I32), random({3, 2, 2}, DType::I32), {}));
}

TEST_F(Decomposition, DepthwiseConv) {
  check(ops::conv(random({2, 4, 6, 5}), random({4, 1, 3, 3}), {.pad_before = {1, 1}}, 4));
  check(ops::conv(random({2, 3, 6, 5}), random({6, 1, 2, 3}), {.strides = {2, 1}}, 3));
  check(ops::conv(random({1, 3, 7}, DType::F16), random({3, 1, 3}, DType::F16), {}, 3));
}

TEST_F(Decomposition, SoftmaxAndNormalise) {
  for (const DType dtype : {DType::F32, DType::F16}) {
    for (const std::vector<int>& axes : {std::vector{2}, {0}, {0, 2}, {0, 1, 2}}) {
      check(ops::softmax(random({3, 4, 5}, dtype), axes));
      check(ops::normalise(random({3, 4, 5}, dtype), axes, 0.01));
    }
  }
}

TEST_F(Decomposition, Attention) {
  ops::Attention parts{.queries = random({2, 3, 5, 4}),
                       .keys = random({2, 1, 7, 4}),
                       .values = random({2, 1, 7, 6}),
                       .scale = 0.5};
  check(ops::attention(parts));
  parts.bias = random({3, 1, 7});
  check(ops::attention(parts));
  parts.keep = ops::causal_mask(5, 7, -1);  // The first query sees nothing.
  check(ops::attention(parts));
  parts.zero_undefined_rows = true;
  check(ops::attention(parts));
  parts.fill = random({});
  check(ops::attention(parts));
}

TEST_F(Decomposition, ArgSort) {
  for (const auto order : {ops::SortOrder::Ascending, ops::SortOrder::Descending}) {
    for (const DType dtype : {DType::F16, DType::Bool, DType::I8, DType::U64}) {
      for (const int count : {0, 1, 5, 23})
        check(ops::argsort_rows(random({3, 23}, dtype), order, count));
    }
    check(ops::argsort_rows(random({3, 1}), order, 1));
    // Half are NaN, as are whole blocks of the longer rows.
    check(ops::argsort_rows(ops::sqrt(random({9, 3})), order, 1));
    check(ops::argsort_rows(ops::sqrt(random({2, 31})), order, 31));
    check(ops::argsort_rows(ops::sqrt(ops::sub(random({2, 2503}), 0.99)), order, 50));
    check(ops::argsort_rows(random({2, 2503}, DType::I32), order, 50));
  }
}

TEST(SymbolicDecomposition, OneMergeSortServesEveryLength) {
  const Dim length = Dim::size("n", {2, 1 << 30});
  const Value sorted =
      ops::argsort_rows(ir::input(0, DType::I8, {2, length}), ops::SortOrder::Descending, length);
  const Value passes = ops::decompose(sorted);
  for (const int64_t n : {2, 64, 65, 257, 601}) {
    const std::vector inputs{testing::random_array(DType::I8, {2, n}, 1)};
    const std::vector<Array> results = evaluate({passes, sorted}, inputs, {}, {{"n", n}});
    EXPECT_TRUE(testing::arrays_close(results[0], results[1])) << n;
  }
}

TEST_F(Decomposition, Scatter) {
  for (const ir::Op combiner :
       {ops::kReplace, ir::Op::Add, ir::Op::Mul, ir::Op::Min, ir::Op::Max}) {
    for (const DType dtype : {DType::F32, DType::F16, DType::I64}) {
      check(ops::scatter_rows(random({2, 7, 3}, dtype), indices({2, 9}, 7),
                              random({2, 9, 3}, dtype), combiner));
    }
  }
}

TEST_F(Decomposition, ScatterBySorting) {
  for (const ir::Op combiner : {ops::kReplace, ir::Op::Add}) {
    check(ops::scatter_rows(random({2, 7001, 2}, DType::I32), indices({2, 307}, 3),
                            random({2, 307, 2}, DType::I32), combiner));
  }
}

}  // namespace
}  // namespace weft::reference
