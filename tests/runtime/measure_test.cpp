#include <gmock/gmock.h>
#include <weft/measure.h>

#include "support/errors.h"

namespace weft {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using weft::testing::error_of;

Measurement lasting(const std::string& name, double ms) {
  return {.name = name,
          .start_ms = 10,
          .end_ms = 10 + ms,
          .elements = 1000,
          .bytes = 4'000'000,
          .flops = 2'000'000};
}

TEST(PerformanceMonitorTest, RecordsOnlyWhileOn) {
  PerformanceMonitor monitor;
  monitor.record(lasting("early", 1));
  monitor.set_enabled(true);
  monitor.record(lasting("add", 2));
  monitor.set_enabled(false);
  monitor.record(lasting("late", 1));
  ASSERT_THAT(monitor.history(), ElementsAre(Field(&Measurement::name, "add")));
  EXPECT_EQ(monitor.history()[0].throughput(), 500'000);
}

TEST(PerformanceMonitorTest, BoundsTheHistoryButCountsEverything) {
  PerformanceMonitor monitor(2);
  monitor.set_enabled(true);
  for (const double ms : {1, 3}) monitor.record(lasting("add", ms));
  monitor.record(lasting("matmul", 9));
  EXPECT_THAT(monitor.history(),
              ElementsAre(Field(&Measurement::end_ms, 13), Field(&Measurement::end_ms, 19)));
  monitor.set_history_limit(1);
  EXPECT_THAT(monitor.history(), ElementsAre(Field(&Measurement::name, "matmul")));

  const Statistics add = monitor.statistics().at(1);
  EXPECT_THAT(add, FieldsAre("add", 2, 4, 1, 3, 2000, 8'000'000, 4'000'000));
  EXPECT_EQ(add.mean_ms(), 2);
  EXPECT_EQ(add.throughput(), 500'000);
  EXPECT_EQ(add.gigabytes_per_second(), 2);
  EXPECT_EQ(add.gigaflops_per_second(), 1);
  EXPECT_THAT(monitor.report(), ContainsRegex("2 +4.000 +2.000 +1.000 +3.000 .* add\n"));

  monitor.clear();
  EXPECT_THAT(monitor.history(), IsEmpty());
  EXPECT_THAT(monitor.statistics(), IsEmpty());
}

TEST(MemoryTrackerTest, KeepsCurrentAndPeakByLabel) {
  MemoryTracker tracker;
  tracker.allocate("a", 100);
  tracker.allocate("b", 1 << 20);
  tracker.release("a", 100);
  tracker.allocate("b", 50);
  EXPECT_EQ(tracker.current_bytes(), (1 << 20) + 50);
  EXPECT_EQ(tracker.peak_bytes(), (1 << 20) + 100);
  EXPECT_THAT(tracker.usage().at(0), FieldsAre("a", 0, 0, 100));
  EXPECT_THAT(tracker.report(), ContainsRegex("2 +1.000 +1.000  b\n"));

  tracker.release("b", 1 << 20);
  tracker.reset();
  EXPECT_EQ(tracker.peak_bytes(), 50);
  EXPECT_THAT(tracker.usage(), ElementsAre(FieldsAre("b", 1, 50, 50)));
  EXPECT_EQ(error_of([&] { tracker.release("b", 51); }), "51 bytes of 'b' were not allocated");
}

TEST(BenchmarkTest, WarmsUpAndThenTimesEachCall) {
  int calls = 0;
  const BenchmarkResult result = benchmark([&] { ++calls; }, 5, 2);
  EXPECT_EQ(calls, 7);
  std::vector<double> sorted = result.times_ms;
  std::ranges::sort(sorted);
  EXPECT_THAT(sorted, ElementsAre(result.min_ms, ::testing::_, result.median_ms, ::testing::_,
                                  result.max_ms));
  EXPECT_THAT(error_of([] { benchmark([] {}, 0); }), HasSubstr("at least 1 iteration"));
}

}  // namespace
}  // namespace weft
