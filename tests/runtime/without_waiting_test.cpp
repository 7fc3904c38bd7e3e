#include <thread>

#include "runtime/plans.h"
#include "support/errors.h"

namespace weft::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

/// Drives the runtime as a browser does.
class WithoutWaiting : public RuntimeTest {
 protected:
  WithoutWaiting() {
    runtime_ =
        std::make_shared<Runtime>(device::webgpu::open(), DeviceOptions{}, Waiting::Forbidden);
    workspace_ = Workspace(runtime_);
  }

  Readback begin(Executor& executor, const std::vector<float>& values) {
    const Value input = upload(runtime_, floats(values));
    const Value output = start(executor, {&input});
    return runtime::read(*runtime_, {&output, 1});
  }

  std::vector<float> finish(const Readback& download) {
    while (!download.is_ready()) {
      runtime_->device().poll(false);
      std::this_thread::yield();
    }
    return download.arrays().at(0).to_vector<float>();
  }

  static plan::Plan doubling_with_check() {
    PlanBuilder plan;
    const int x = plan.input();
    plan.check_not_negative(x);
    return plan.finish(plan.add(x, x, plan.result()));
  }
};

TEST_F(WithoutWaiting, KeepsOverlappingRunsAndTheirFaultsApart) {
  const auto executor = workspace_.load(doubling_with_check());
  const Readback first = begin(*executor, {1, 2});
  const Readback faulty = begin(*executor, {-1, 2});
  const Readback last = begin(*executor, {3, 4});
  EXPECT_FALSE(last.is_ready());
  EXPECT_THAT(finish(last), ElementsAre(6, 8));
  EXPECT_EQ(weft::testing::error_of([&] { finish(faulty); }), "a value is negative");
  EXPECT_THAT(finish(first), ElementsAre(2, 4));
}

TEST_F(WithoutWaiting, ReportsAFoldedConstantsFaultByTheFirstResult) {
  PlanBuilder folding(1);
  const int weight = folding.weight();
  folding.check_not_negative(weight);
  const plan::Constant constants[] = {
      {std::make_shared<int>(), folding.finish(folding.add(weight, weight, folding.result()))}};
  const Array weights[] = {floats({-1})};
  PlanBuilder plan(1);
  const int x = plan.input();
  const int folded = plan.slot(plan::Slot::Kind::Folded);
  const plan::Plan sum = plan.finish(plan.add(x, folded, plan.result()));
  const auto load_and_run = [&] { finish(begin(*workspace_.load(sum, constants, weights), {1})); };
  EXPECT_EQ(weft::testing::error_of(load_and_run), "a value is negative");
}

TEST_F(WithoutWaiting, HasARunsTimesOnceItsResultIsReady) {
  const auto executor = workspace_.load(doubling_with_check());
  runtime_->monitor().set_enabled(true);
  finish(begin(*executor, {1}));
  EXPECT_THAT(runtime_->monitor().history(), SizeIs(2));
}

}  // namespace
}  // namespace weft::runtime
