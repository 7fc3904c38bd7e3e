#include <gmock/gmock.h>

#include <set>

#include "tools/tune/search.h"

namespace weft::tools::tuning {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

struct FakeCandidate {
  double kernel_us;
  double extra_kernel_us = 0;  // Of a kernel that it adds after itself.
  double next_kernel_us = 0;   // By which it slows the next one down.
  std::optional<Failure> failure;
};

/// A model with one kernel for each key, in their order. The candidates are called "0", "1" and so
/// on, and each call of `time` takes a second.
struct FakeBench final : Bench {
  bool has_timestamps() const override { return timestamps; }
  int threads() const override { return 2; }
  double now_seconds() const override { return clock; }
  void warn(const std::string& message) override { warnings.push_back(message); }
  void prepare(std::span<const TunedChoices>) override {}

  TimedRun time(const TunedChoices& candidates) override {
    clock += 1;
    if (!candidates.empty()) rounds.push_back(candidates);
    TimedRun run;
    const auto launch = [&](Decision decision, double time_us) {
      run.launches.push_back({{std::move(decision)}, timestamps ? time_us : 0});
      run.total_us += time_us;
    };
    double left_over_us = 0;
    for (const auto& [key, choices] : model) {
      Decision decision{key};
      for (size_t i = 0; i < choices.size(); ++i) decision.candidates.push_back(std::to_string(i));
      if (candidates.contains(key)) decision.taken = std::stoul(candidates.at(key));
      const FakeCandidate& taken = choices[decision.taken];
      launch(decision, taken.kernel_us + std::exchange(left_over_us, taken.next_kernel_us));
      if (taken.extra_kernel_us > 0) launch({}, taken.extra_kernel_us);
      if (taken.failure) run.failure = taken.failure;
    }
    return run;
  }

  PairedTimings time_paired(const TunedChoices& candidates) override {
    PairedTimings result{{time({}).total_us / 1e3}, {time(candidates).total_us / 1e3}};
    for (const auto& [key, name] : candidates) {
      if (slow_when_untimed.contains(key)) result.tuned_ms[0] += 1;
    }
    if (candidates.size() > most_right_together) result.failure = {"too far off"};
    return result;
  }

  std::map<std::string, std::vector<FakeCandidate>> model;
  bool timestamps = true;
  std::set<std::string> slow_when_untimed;
  size_t most_right_together = SIZE_MAX;

  double clock = 0;
  std::vector<TunedChoices> rounds;
  std::vector<std::string> warnings;
};

class TunerSearch : public ::testing::Test {
 protected:
  SearchResult run(const TunedChoices& earlier = {}) { return search(bench, earlier, options); }

  FakeBench bench;
  TuneOptions options{.budget_seconds = 1000};
};

TEST_F(TunerSearch, TriesAllKeysAtOnceAndReportsEveryTrial) {
  bench.model = {{"a", {{100}, {90}, {50}}}, {"b", {{100}, {20}, {70}}}, {"c", {{100}, {130}}}};
  const auto [result, winners, losers] = run();
  EXPECT_THAT(bench.rounds[0], ElementsAre(Pair("a", "1"), Pair("b", "1"), Pair("c", "1")));
  EXPECT_THAT(bench.rounds[1], ElementsAre(Pair("a", "2"), Pair("b", "2")));
  EXPECT_THAT(winners, ElementsAre(Pair("a", "2"), Pair("b", "1")));
  EXPECT_TRUE(result.complete);
  EXPECT_DOUBLE_EQ(result.default_ms, 0.3);
  EXPECT_DOUBLE_EQ(result.tuned_ms, 0.17);
  EXPECT_THAT(result.trials, SizeIs(8));
  ASSERT_THAT(result.changes, SizeIs(2));
  const auto& [before, after] = result.changes[0];
  EXPECT_EQ(std::tie(before.key, before.rank, before.time_us), std::tuple("b", 0, 100));
  EXPECT_EQ(std::tie(after.rank, after.time_us, after.dispatches), std::tuple(1, 20, 1));
  EXPECT_THAT(bench.warnings, IsEmpty());
}

TEST_F(TunerSearch, ChargesACandidateForTheWorkThatItLeavesToOthers) {
  bench.model = {{"a", {{100}, {10, 95}, {20, 0, 90}, {80}}}, {"b", {{100}, {100}, {100}}}};
  EXPECT_THAT(run().winners, ElementsAre(Pair("a", "3")));
}

TEST_F(TunerSearch, FindsAndNamesAWrongCandidateAndKeepsTheRestOfItsRound) {
  bench.model = {{"a", {{100}, {50}}},
                 {"b", {{100}, {.kernel_us = 1, .failure = Failure{"output 0 is off"}}, {60}}},
                 {"c", {{100}, {50}}},
                 {"d", {{100}, {.kernel_us = 1, .failure = Failure{"no room", true}}}}};
  const SearchResult outcome = run({{"b", "1"}});
  EXPECT_THAT(outcome.winners, ElementsAre(Pair("a", "1"), Pair("b", "2"), Pair("c", "1")));
  EXPECT_THAT(outcome.losers, ElementsAre("b"));
  EXPECT_THAT(bench.warnings, ElementsAre("tuning rejects '1' for b: output 0 is off"));
}

TEST_F(TunerSearch, KeepsOnlyWhatIsFasterAndRightInWholeRuns) {
  bench.model = {{"a", {{100}, {10}}}, {"b", {{100}, {90}}}};
  bench.slow_when_untimed = {"b"};
  EXPECT_THAT(run().winners, ElementsAre(Pair("a", "1")));

  bench.slow_when_untimed = {"a"};
  const SearchResult outcome = run();
  EXPECT_THAT(outcome.winners, IsEmpty());
  EXPECT_EQ(outcome.result.tuned_ms, outcome.result.default_ms);

  bench.slow_when_untimed = {};
  bench.most_right_together = 1;
  EXPECT_THAT(run().winners, ElementsAre(Pair("a", "1")));
  EXPECT_THAT(bench.warnings, ElementsAre(AllOf(HasSubstr("together"), HasSubstr("too far off"))));
}

TEST_F(TunerSearch, DropsKeysThatCannotMatter) {
  bench.model = {{"hopeless", std::vector<FakeCandidate>(50, {9e4})},
                 {"large", std::vector<FakeCandidate>(50, {1e4})},
                 {"tiny", std::vector<FakeCandidate>(50, {1})}};
  bench.model["hopeless"][0] = {1e4};
  std::map<std::string, int> counts;
  for (const TuneTrial& trial : run().result.trials) ++counts[trial.key];
  EXPECT_THAT(counts, ElementsAre(Pair("hopeless", 9), Pair("large", 50), Pair("tiny", 1)));
}

TEST_F(TunerSearch, KeepsWhatItHasAtTheEndOfTheBudgetOrWhenStopped) {
  bench.model = {{"a", std::vector<FakeCandidate>(50, {80})}};
  bench.model["a"][0] = {100};
  bench.model["a"][49] = {10};
  for (const TuneOptions& cut : {TuneOptions{.budget_seconds = 10}, TuneOptions{.should_stop = [&] {
                                   return !bench.rounds.empty();
                                 }}}) {
    bench.rounds.clear();
    options = cut;
    const SearchResult outcome = run();
    EXPECT_FALSE(outcome.result.complete);
    EXPECT_THAT(outcome.winners, ElementsAre(Pair("a", "1")));
  }
}

TEST_F(TunerSearch, TriesEarlierWinnersFirst) {
  bench.model = {{"a", {{100}, {90}, {80}, {10}}}, {"b", {{100}, {90}, {150}}}};
  options.should_stop = [&] { return !bench.rounds.empty(); };
  const SearchResult outcome = run({{"a", "3"}, {"b", "2"}, {"other", "1"}});
  EXPECT_THAT(outcome.winners, ElementsAre(Pair("a", "3")));
  EXPECT_THAT(outcome.losers, ElementsAre("b"));
}

TEST_F(TunerSearch, WithoutTimestampsTimesOneKeyAtATimeAndSaysSo) {
  bench.model = {{"a", {{100}, {10, 95}, {50}}}, {"b", {{100}, {120}}}};
  bench.timestamps = false;
  EXPECT_THAT(run().winners, ElementsAre(Pair("a", "2")));
  EXPECT_THAT(bench.rounds, ::testing::Each(SizeIs(1)));
  EXPECT_THAT(bench.warnings, ElementsAre(HasSubstr("no timestamp queries")));
}

}  // namespace
}  // namespace weft::tools::tuning
