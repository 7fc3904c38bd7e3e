// Laziness, handles, assignment and the plan cache.
#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "support/errors.h"
#include "tensor/context.h"
#include "tensor/op_suite.h"
#include "tensor/state.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;
using Ints = std::vector<int32_t>;

class LazyTensor : public ::testing::Test {
 protected:
  Tensor ints(const Ints& values) const { return {{std::ssize(values)}, values, device_}; }
  Tensor square() const { return {{2, 2}, Ints{1, 2, 3, 4}, device_}; }
  size_t plan_count() const { return detail::TensorContext::of(device_).plan_count(); }

  static Ints read(const Tensor& x) { return x.to_vector<int32_t>(); }
  static size_t donations(const std::vector<Tensor>& tensors) {
    return detail::pending_graph(tensors).donations.size();
  }

 private:
  Device device_ = Device::open("cpu");
};

TEST_F(LazyTensor, RunsOnlyWhatIsAskedFor) {
  const Tensor doubled = ints({1, 2}) * 2;
  const Tensor total = sum(doubled);
  EXPECT_FALSE(total.is_realized());
  EXPECT_EQ(total.item<int>(), 6);
  EXPECT_TRUE(total.is_realized());
  EXPECT_FALSE(doubled.is_realized());
}

TEST_F(LazyTensor, EarlierExpressionsReadARealizedResult) {
  const Tensor doubled = ints({1, 2}) * 2;
  const Tensor negated = -doubled;
  doubled.realize();
  EXPECT_EQ(detail::pending_graph({negated}).outputs.at(0)->input()->op(), ir::Op::Input);
  EXPECT_EQ(read(negated), (Ints{-2, -4}));
}

TEST_F(LazyTensor, RealizesManyWithOnePlan) {
  const Tensor x = ints({1, 2});
  const Tensor y = x + 1;
  const std::vector<Tensor> all{x, y, y, x + 1, y * y, reshape(x, {2})};
  realize(all);
  EXPECT_EQ(read(concat(all)), (Ints{1, 2, 2, 3, 2, 3, 2, 3, 4, 9, 1, 2}));
  EXPECT_EQ(plan_count(), 2);
}

TEST_F(LazyTensor, ALoopCompilesOnce) {
  Tensor total = ints({0, 0});
  for (int i = 0; i < 5; ++i) {
    total += ints({i, 1}) * 2;
    // Only a reader is realized; the assignment has to come along, or the graph would grow.
    EXPECT_EQ(sum(total).item<int>(), (i + 1) * (i + 2));
  }
  EXPECT_EQ(plan_count(), 1);
}

TEST_F(LazyTensor, SlicesShareAPlanOnceTheirOffsetChanges) {
  Ints numbers(100);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor x = ints(numbers);
  for (int i = 0; i < 90; ++i) ASSERT_EQ(sum(at(x, {Slice{i, i + 3}})).item<int>(), 3 * i + 3);
  EXPECT_EQ(plan_count(), 3);  // For the first offset, for aligned ones, and for the others.
}

TEST_F(LazyTensor, KeepsABoundedNumberOfPlans) {
  const Tensor x = ints({1});
  for (int i = 0; i < 300; ++i) ASSERT_EQ((x + i).item<int>(), i + 1);
  EXPECT_EQ(plan_count(), detail::TensorContext::kMaxPlans);
  x.device().trim();
  EXPECT_EQ(plan_count(), 0);
  EXPECT_EQ((x + 1).item<int>(), 2);
}

TEST_F(LazyTensor, ChainsMayBeVeryDeep) {
  constexpr int kDepth = 100'000;
  Tensor x = ints({0});
  for (int i = 0; i < kDepth; ++i) x += 1;
  EXPECT_EQ(x.item<int>(), kDepth);
}

TEST_F(LazyTensor, CopiesSeeAnAssignmentButEarlierExpressionsDoNot) {
  Tensor a = square();
  const Tensor copy = a;
  const Shape& shape = a.shape();
  const Tensor view = reshape(a, {2, 2});
  const Tensor doubled = a * 2;
  a += transpose(a);
  EXPECT_EQ(read(copy), (Ints{2, 5, 5, 8}));
  EXPECT_EQ(read(view), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(read(doubled), (Ints{2, 4, 6, 8}));
  EXPECT_EQ(shape, (Shape{2, 2}));
  a = a - 1;
  EXPECT_EQ(read(copy), (Ints{2, 5, 5, 8}));
}

TEST_F(LazyTensor, AssignmentKeepsShapeAndType) {
  Tensor a = square();
  EXPECT_EQ(read(a.assign(7)), (Ints{7, 7, 7, 7}));
  a -= astype(ints({1, 2}), DType::I64);
  EXPECT_EQ(a.dtype(), DType::I32);
  EXPECT_EQ(error_of([&] { a /= 2; }),
            "assign: float32[2, 2] cannot be stored in a tensor of int32 without astype");
  EXPECT_THAT(error_of([&] { a.assign(ints({1, 2, 3})); }), HasSubstr("broadcast to [2, 2]"));
  EXPECT_EQ(read(a), (Ints{6, 5, 6, 5}));
}

TEST_F(LazyTensor, DonatesWhatNothingElseNeeds) {
  Tensor a = square();
  const Tensor copy = a;
  a += 1;
  a *= 2;
  EXPECT_EQ(donations({a}), 1);
  EXPECT_EQ(donations({copy + 1}), 1);
}

TEST_F(LazyTensor, KeepsWhatAPendingExpressionNeeds) {
  Tensor a = square();
  const Tensor reader = a * 2;
  a += reader;
  EXPECT_EQ(donations({a}), 0);
  EXPECT_EQ(donations({a, reader}), 1);
  reader.realize();
  EXPECT_EQ(donations({a}), 1);
}

TEST_F(LazyTensor, KeepsMemoryThatIsShared) {
  Tensor a = square();
  Tensor alias = reshape(a, a.shape());
  a += 1;
  EXPECT_EQ(donations({a, alias}), 0);
  alias.realize();
  EXPECT_EQ(donations({a}), 0);
  alias = {};
  EXPECT_EQ(donations({a}), 1);
}

TEST_F(LazyTensor, AFailedRunNamesTheLabelAndLosesNothing) {
  const Tensor table = ints({1, 2});
  const Tensor looked_up = label(take(table, ints({2}), 0) + 1, "embedding");
  EXPECT_THAT(error_of([&] { looked_up.to_array(); }),
              HasSubstr("embedding: gather: an index is out of range"));
  EXPECT_THAT(error_of([&] { label(take(table, ints({2}), 0) + 1, "other").to_array(); }),
              HasSubstr("other: gather"));
  EXPECT_EQ(read(table + 1), (Ints{2, 3}));
}

TEST_F(LazyTensor, RefusesToMixDevices) {
  Tensor here = ints({1});
  const Tensor there({1}, Ints{1}, cpu_device());
  EXPECT_THAT(error_of([&] { here + there; }), HasSubstr("add: the tensors are on separately"));
  EXPECT_THAT(error_of([&] { here.assign(there); }), HasSubstr("assign: the tensors are on"));
  EXPECT_THAT(error_of([&] { realize({here, there}); }), HasSubstr("realize: the tensors are on"));
}

TEST_F(LazyTensor, ThreadsShareAPendingTensor) {
  const Tensor shared = ints({1, 2}) * 2;
  Ints totals(4);
  std::vector<std::thread> threads;
  for (int& total : totals) {
    threads.emplace_back([&] {
      for (int i = 0; i < 50; ++i) total += sum(shared + i).item<int>() + read(shared).front();
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(totals, Ints(4, 50 * 8 + 49 * 50));
}

TEST_F(LazyTensor, ExplainsWithoutRunning) {
  const Tensor x = astype(square(), DType::F32);
  const Tensor fused = label(sum(exp(transpose(x)), 1) + 1, "score");
  const Explanation explanation = explain({fused});
  ASSERT_EQ(explanation.kernels.size(), 1);
  EXPECT_EQ(explanation.kernels[0].sources, std::vector<std::string>{"score"});
  EXPECT_FALSE(fused.is_realized());
  EXPECT_EQ(explain({sum(contiguous(exp(x)), 1)}).kernels.size(), 2);
  EXPECT_TRUE(explain({square()}).kernels.empty());
}

}  // namespace
}  // namespace weft::testing
