#include <map>

#include "runtime/plans.h"
#include "support/forwarding_device.h"

namespace weft::runtime {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

class HintWatcher final : public testing::ForwardingDevice {
 public:
  HintWatcher() : ForwardingDevice(device::webgpu::open()) {}

  device::BufferPtr allocate(int64_t size, device::Usage usage, device::Hint hint) override {
    device::BufferPtr buffer = ForwardingDevice::allocate(size, usage, hint);
    hints_[buffer->id()] = hint;
    return buffer;
  }

  device::Hint hint_of(const device::Buffer& buffer) const { return hints_.at(buffer.id()); }

 private:
  std::map<uint64_t, device::Hint> hints_;
};

class WorkspaceTest : public RuntimeTest {
 protected:
  /// Adds up the input and `count` folded constants, each of them twice a weight.
  plan::Plan sum_of_doubled_weights(int count, int64_t length) {
    PlanBuilder plan(length);
    const std::array<int, 2> scratch = {plan.scratch(), plan.scratch()};
    int sum = plan.input();
    for (int i = 0; i < count; ++i) {
      const int folded = plan.slot(plan::Slot::Kind::Folded, i);
      sum = plan.add(sum, folded, i + 1 < count ? scratch[i % 2] : plan.result());

      PlanBuilder folding(length);
      const int weight = folding.weight(i);
      constants_.push_back(
          {std::make_shared<int>(), folding.finish(folding.add(weight, weight, folding.result()))});
      weights_.push_back(ones(length));
    }
    return plan.finish(sum);
  }

  std::vector<plan::Constant> constants_;
  std::vector<Array> weights_;
};

TEST_F(WorkspaceTest, FoldsConstantsWithAPeakNearTheirSize) {
  constexpr int64_t kLength = 100'000;
  constexpr int64_t kTotal = 40 * 4 * kLength;
  const plan::Plan plan = sum_of_doubled_weights(40, kLength);
  const auto executor = workspace_.load(plan, constants_, weights_);
  EXPECT_EQ(usage("weights").current_bytes, kTotal);
  EXPECT_EQ(usage("staging").current_bytes, 0);
  EXPECT_LE(runtime_->memory().peak_bytes(), kTotal + kTotal / 10);
  EXPECT_EQ(executor->statistics().constant_bytes, kTotal);
  EXPECT_THAT(run(*executor, ones(kLength)), Each(81));
}

TEST_F(WorkspaceTest, SharesConstantsForAsLongAsAPlanUsesThem) {
  const plan::Plan plan = sum_of_doubled_weights(2, 4);
  auto first = workspace_.load(plan, constants_, weights_);
  const device::Counters before = counters();
  auto second = workspace_.load(plan, constants_, weights_);
  EXPECT_EQ(counters(), before);

  first.reset();
  EXPECT_THAT(run(*second, ones(4)), Each(5));
  second.reset();
  EXPECT_EQ(usage("weights").current_bytes, 0);
  EXPECT_THAT(run(*workspace_.load(plan, constants_, weights_), ones(4)), Each(5));
}

TEST_F(WorkspaceTest, KeepsAWeightThatThePlanReadsToo) {
  sum_of_doubled_weights(1, 2);
  PlanBuilder plan(2);
  const int weight = plan.weight();
  const int folded = plan.slot(plan::Slot::Kind::Folded);
  const auto executor =
      workspace_.load(plan.finish(plan.add(weight, folded, plan.result())), constants_, weights_);
  EXPECT_EQ(usage("weights").allocations, 2);
  EXPECT_THAT(run(*executor, ones(2)), ElementsAre(3, 3));
}

TEST_F(WorkspaceTest, LetsALookupTableAndWhatIsFoldedFromItStayOnTheHost) {
  sum_of_doubled_weights(2, 4);
  const std::vector<int64_t> tables{1};
  const auto prefers_host = [&](plan::Slot::Kind kind, int64_t index) {
    const auto runtime = std::make_shared<Runtime>(std::make_unique<HintWatcher>());
    Workspace workspace(runtime);
    PlanBuilder plan(4);
    const auto executor =
        workspace.load(plan.finish(plan.slot(kind, index)), constants_, weights_, {}, tables);
    const Value result = executor->run(std::span<const Value* const>(), {}).at(0);
    return static_cast<HintWatcher&>(runtime->device()).hint_of(*result.memory->buffer()) ==
           device::Hint::RarelyRead;
  };
  for (const auto kind : {plan::Slot::Kind::Weight, plan::Slot::Kind::Folded}) {
    EXPECT_FALSE(prefers_host(kind, 0));
    EXPECT_TRUE(prefers_host(kind, 1));
  }
}

TEST_F(WorkspaceTest, ReportsProgress) {
  const plan::Plan plan = sum_of_doubled_weights(2, 4);
  std::vector<std::string> reports;
  workspace_.load(plan, constants_, weights_, [&](const Progress& progress) {
    reports.push_back(std::string(progress.stage) + " " + std::to_string(progress.done) + "/" +
                      std::to_string(progress.total));
  });
  EXPECT_THAT(reports, ElementsAre("compiling shaders 0/1", "compiling shaders 1/1",
                                   "loading weights 16/32", "loading weights 32/32"));
}

}  // namespace
}  // namespace weft::runtime
