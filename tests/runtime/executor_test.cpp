
#include "runtime/plans.h"
#include "support/errors.h"
#include "support/joining_thread.h"

namespace weft::runtime {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using weft::testing::error_of;

plan::Plan triple() {
  PlanBuilder plan;
  const int x = plan.input();
  const int twice = plan.add(x, x, plan.scratch());
  return plan.finish(plan.add(twice, x, plan.result()));
}

plan::Plan checked_double() {
  PlanBuilder plan;
  const int x = plan.input();
  plan.check_not_negative(x);
  return plan.finish(plan.add(x, x, plan.result()));
}

plan::Plan increment_in_place() {
  PlanBuilder plan;
  return plan.finish(plan.increment(plan.input()));
}

using ExecutorTest = RuntimeTest;

TEST_F(ExecutorTest, MakesNothingInAWarmRun) {
  const auto executor = workspace_.load(triple());
  EXPECT_THAT(run(*executor, floats({1, 2, 3})), ElementsAre(3, 6, 9));
  const device::Counters warm = counters();
  EXPECT_THAT(run(*executor, floats({4, 5, 6})), ElementsAre(12, 15, 18));
  EXPECT_EQ(counters(), warm);
  EXPECT_EQ(warm.programs, 1);
  EXPECT_EQ(executor->statistics().dispatches, 2);
  EXPECT_EQ(executor->statistics().live_bytes, 24);
}

TEST_F(ExecutorTest, MakesNothingWhileResultsTakeTurnsOnTheDevice) {
  const auto executor = workspace_.load(triple());
  Value x = upload(runtime_, floats({1}));
  for (int i = 0; i < 3; ++i) x = start(*executor, {&x});
  EXPECT_THAT(read(x), ElementsAre(27));
  const device::Counters warm = counters();
  for (int i = 0; i < 7; ++i) x = start(*executor, {&x});
  EXPECT_THAT(read(x), ElementsAre(59049));
  EXPECT_EQ(counters(), warm);
}

TEST_F(ExecutorTest, KeepsBuffersAndBindingsForAShorterLength) {
  const auto executor = workspace_.load(triple());
  run(*executor, ones(5000));
  const device::Counters before = counters();
  for (const int length : {70, 4000, 70, 5000}) {
    EXPECT_THAT(run(*executor, ones(length)), AllOf(SizeIs(length), Each(3)));
  }
  EXPECT_EQ(counters().buffers, before.buffers);
  EXPECT_EQ(counters().bindings, before.bindings);

  EXPECT_THAT(run(*executor, ones(90000)), Each(3));
  EXPECT_THAT(run(*executor, ones(70)), Each(3));
  EXPECT_EQ(counters().programs, before.programs);
}

TEST_F(ExecutorTest, KeepsTheSizesOfRunsThatAreUnderWayApart) {
  const auto executor = workspace_.load(triple());
  std::vector<Value> results;
  for (int length = 40; length > 0; --length) {
    const Value x = upload(runtime_, ones(length));
    results.push_back(start(*executor, {&x}));
  }
  for (const Value& result : results) EXPECT_THAT(read(result), Each(3));
}

TEST_F(ExecutorTest, SharesScratchMemoryBetweenPlans) {
  const auto first = workspace_.load(triple());
  const auto second = workspace_.load(triple());
  run(*first, ones(4096));
  run(*second, ones(4096));
  EXPECT_EQ(usage("activations").peak_bytes, 3 * 4 * 4096);
}

TEST_F(ExecutorTest, RunsOnEmptyTensors) {
  const auto executor = workspace_.load(checked_double());
  EXPECT_THAT(run(*executor, floats({})), IsEmpty());
  EXPECT_EQ(executor->statistics().dispatches, 0);
  const Value empty = upload(runtime_, floats({}));
  EXPECT_THAT(read(start(*executor, {&empty})), IsEmpty());
}

TEST_F(ExecutorTest, ReportsAFaultAndGoesOnWorking) {
  const auto executor = workspace_.load(checked_double());
  EXPECT_EQ(error_of([&] { run(*executor, floats({1, -1})); }), "a value is negative");
  EXPECT_THAT(run(*executor, floats({1, 2})), ElementsAre(2, 4));
}

TEST_F(ExecutorTest, ReportsAFaultThroughEveryValueThatDependsOnIt) {
  const auto checked = workspace_.load(checked_double());
  const auto unchecked = workspace_.load(triple());
  const Value bad = upload(runtime_, floats({-1}));
  const Value good = upload(runtime_, floats({1}));
  const Value failed = start(*checked, {&bad});
  const Value derived = start(*unchecked, {&failed});
  EXPECT_THAT(read(start(*checked, {&good})), ElementsAre(2));
  EXPECT_EQ(error_of([&] { read(derived); }), "a value is negative");
  EXPECT_EQ(error_of([&] { read(start(*unchecked, {&derived})); }), "a value is negative");
}

TEST_F(ExecutorTest, OverwritesADonatedInputOnlyIfNothingSharesIt) {
  const auto executor = workspace_.load(increment_in_place());
  const Value x = upload(runtime_, floats({1}));
  const Value y = start(*executor, {&x});
  EXPECT_EQ(y.memory, x.memory);

  const Value z = start(*executor, {&y});
  EXPECT_THAT(read(y), ElementsAre(2));
  EXPECT_THAT(read(z), ElementsAre(3));
}

TEST_F(ExecutorTest, CopiesADonatedValueThatIsAlsoAnotherInput) {
  PlanBuilder plan;
  const int changed = plan.increment(plan.input(0));
  const int other = plan.input(1);
  const auto executor = workspace_.load(plan.finish(plan.add(changed, other, plan.result())));
  const Value x = upload(runtime_, floats({1}));
  EXPECT_THAT(read(start(*executor, {&x, &x})), ElementsAre(3));
}

TEST_F(ExecutorTest, GivesAndTakesPartsOfABuffer) {
  PlanBuilder builder;
  plan::Plan tail = builder.finish(builder.input());
  tail.outputs[0].byte_offset = 256;
  tail.outputs[0].shape = {2};
  std::vector<float> values(66);
  values[64] = 5;
  const Value whole = upload(runtime_, floats(values));
  const Value part = start(*workspace_.load(tail), {&whole});
  EXPECT_EQ(part.memory, whole.memory);
  EXPECT_THAT(read(start(*workspace_.load(triple()), {&part})), ElementsAre(15, 0));
}

TEST_F(ExecutorTest, FeedsTheMonitorOnlyWhileItIsOn) {
  const auto executor = workspace_.load(triple());
  run(*executor, ones(100));
  EXPECT_THAT(runtime_->monitor().history(), IsEmpty());

  runtime_->monitor().set_enabled(true);
  EXPECT_THAT(run(*executor, ones(100)), Each(3));
  const std::vector<Measurement> history = runtime_->monitor().history();
  ASSERT_THAT(history, SizeIs(2));
  EXPECT_EQ(history[1].name, "add");
  EXPECT_THAT(history[1].sources, ElementsAre("add_node"));
  EXPECT_THAT(history[1].workgroups, ElementsAre(2, 1, 1));
  EXPECT_EQ(history[1].elements, 100);
  EXPECT_EQ(history[1].bytes, 1200);
  EXPECT_EQ(history[1].flops, 100);
  EXPECT_EQ(history[0].start_ms, 0);
  EXPECT_GT(history[1].end_ms, 0);
}

TEST_F(ExecutorTest, RunsFromSeveralThreads) {
  const auto executor = workspace_.load(triple());
  std::vector<testing::JoiningThread> threads;
  for (int length = 1; length <= 4; ++length) {
    threads.emplace_back([&, length] {
      for (int i = 0; i < 20; ++i) {
        const Value x = upload(runtime_, ones(length));
        EXPECT_THAT(read(start(*executor, {&x})), Each(3));
        EXPECT_THAT(run(*executor, ones(length)), Each(3));
      }
    });
  }
}

TEST(LayoutTest, RefusesLoopsThatTheDriverWouldCutShort) {
  plan::Plan plan = triple();
  plan.dispatches[0].loop_steps = plan.dispatches[0].uniforms[0];
  EXPECT_NO_THROW(LayoutFormula(plan).evaluate({{"n", 100}}, {.max_loop_steps = 100}));
  EXPECT_EQ(error_of([&] { LayoutFormula(plan).evaluate({{"n", 101}}, {.max_loop_steps = 100}); }),
            "kernel add (add_node) loops 101 times, but the driver stops a thread after 100");
}

TEST(LayoutTest, RefusesWhatIsTooLargeForTheDevice) {
  const auto error_for = [](int64_t length, const Target& target) {
    return error_of([&] { LayoutFormula(triple()).evaluate({{"n", length}}, target); });
  };
  EXPECT_EQ(error_for(257, {.max_binding_bytes = 64, .max_buffer_bytes = 1024}),
            "a float32[257] tensor of kernel add (add_node) takes 1028 bytes, but a tensor on the "
            "device takes at most 1024");
  constexpr Target kNarrow{.max_binding_bytes = 1024};
  EXPECT_THAT(error_for(257, kNarrow), HasSubstr("the device binds at most 1024"));
  const Dims bytes = plan::symbolic_operand_bytes(triple(), kNarrow);
  EXPECT_FALSE(plan::outgrows_binding(bytes, {{"n", 256}}, kNarrow));
  EXPECT_TRUE(plan::outgrows_binding(bytes, {{"n", 257}}, kNarrow));
  EXPECT_THAT(error_for(int64_t{1} << 31, {.max_workgroups_per_axis = 1 << 30,
                                           .max_binding_bytes = int64_t{1} << 40,
                                           .max_buffer_bytes = int64_t{1} << 40}),
              HasSubstr("2147483648 does not fit in 32 bits"));
}

}  // namespace
}  // namespace weft::runtime
