#include "tools/tune/search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/error.h"

namespace weft::tools::tuning {
namespace {

constexpr double kScreeningShareOfBudget = 0.8;
// A key may try one candidate for each such share of the run time that its best kernel takes.
constexpr double kShareOfRunPerCandidate = 0.0005;
// Candidates are sorted by promise, so a key stops after this many in a row that are far behind.
constexpr int kPatience = 8;
constexpr double kFarBehind = 2;
constexpr size_t kRetestedPerKey = 3;
// Smaller gains are taken for noise.
constexpr double kLeastGainOfKernel = 0.02;
constexpr double kLeastGainOfRun = 0.002;

/// The time of all dispatches of a key in one run.
struct Cost {
  int64_t dispatches = 0;
  double kernel_us = 0;
  double own_us = 0;      // Plus the kernels up to the next one that has a key.
  double charged_us = 0;  // Plus that next kernel, unless the round changes it too.
};

struct Score {
  double relative_time = 1;  // Relative to the default at that moment, so that drift cancels.
  double kernel_us = 0;
  double gain_us = 0;  // Over the default, in a whole run.
  bool is_retest = false;
};

struct Key {
  std::vector<std::string> candidates;
  int64_t dispatches = 0;
  double default_us = INFINITY;  // The least seen.
  std::deque<size_t> untried;
  std::map<size_t, Score> scores;  // By rank.
  int far_behind = 0;              // The number of consecutive candidates that were far behind.

  double best_kernel_us() const {
    double best = scores.at(0).kernel_us;
    for (const auto& [rank, score] : scores) best = std::min(best, score.kernel_us);
    return best;
  }
};

struct Improvement {
  std::string key;
  size_t rank;
  double gain_us;
};

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

bool is_tuned_faster(const PairedTimings& timings) {
  if (timings.failure) return false;
  size_t wins = 0;
  for (size_t i = 0; i < timings.tuned_ms.size(); ++i)
    wins += timings.tuned_ms[i] < timings.default_ms[i];
  return 5 * wins > 3 * timings.tuned_ms.size() &&
         median_of(timings.tuned_ms) < (1 - kLeastGainOfRun) * median_of(timings.default_ms);
}

class Search {
 public:
  Search(Bench& bench, const TunedChoices& earlier, const TuneOptions& options)
      : bench_(bench),
        earlier_(earlier),
        options_(options),
        defaults_(bench.time({})),
        start_(bench.now_seconds()) {
    find_keys();
  }

  SearchResult run() {
    if (!bench_.has_timestamps() && !keys_.empty()) {
      bench_.warn(
          "this device has no timestamp queries, so tuning times whole runs, which is slower and "
          "less exact");
    }
    screen();
    retest();
    confirm();
    for (const auto& [name, key] : keys_) {
      for (const auto& [rank, score] : key.scores) {
        outcome_.result.trials.push_back(trial_of(name, rank));
      }
    }
    return outcome_;
  }

 private:
  void find_keys() {
    for (const Launch& launch : defaults_.launches) {
      for (const Decision& decision : launch.decisions) {
        if (decision.candidates.size() < 2) continue;
        Key& key = keys_[decision.key];
        if (key.dispatches++ > 0) continue;
        key.candidates = decision.candidates;
        for (size_t rank = 1; rank < key.candidates.size(); ++rank) {
          is_earlier_winner(decision.key, key.candidates[rank]) ? key.untried.push_front(rank)
                                                                : key.untried.push_back(rank);
        }
      }
    }
    note_defaults();
  }

  void note_defaults() {
    for (auto& [name, key] : keys_) {
      const double time_us =
          bench_.has_timestamps() ? cost_of(name, defaults_, {}).own_us : defaults_.total_us;
      if (time_us >= key.default_us) continue;
      key.default_us = time_us;
      key.scores[0] = score_of(name, defaults_, {});
    }
  }

  bool is_earlier_winner(const std::string& key, const std::string& candidate) const {
    const auto found = earlier_.find(key);
    return found != earlier_.end() && found->second == candidate;
  }

  // A candidate may leave work to the kernels after it, as split-K leaves its sum. It may also add
  // work before it, as a convolution that packs its image does; only a round of one key shows that.
  Cost cost_of(const std::string& name, const TimedRun& run, const TunedChoices& round) const {
    Cost cost;
    bool follows_key = false;
    double before_us = 0;
    for (const auto& [decisions, time_us] : run.launches) {
      const auto is_in = [&all = decisions](const auto& keys) {
        return std::ranges::any_of(all,
                                   [&](const Decision& each) { return keys.contains(each.key); });
      };
      if (std::ranges::count(decisions, name, &Decision::key) > 0) {
        follows_key = true;
        ++cost.dispatches;
        cost.kernel_us += time_us;
        if (round.size() == 1) cost.charged_us += before_us;
        before_us = 0;
      } else if (is_in(keys_)) {
        if (follows_key && !is_in(round)) cost.charged_us += time_us;
        follows_key = false;
        before_us = 0;
      } else if (!follows_key) {
        before_us += time_us;
      }
      if (!follows_key) continue;
      cost.own_us += time_us;
      cost.charged_us += time_us;
    }
    return cost;
  }

  Score score_of(const std::string& name, const TimedRun& run, const TunedChoices& round) const {
    const double gain_of_run = defaults_.total_us - run.total_us;
    if (!bench_.has_timestamps()) {
      return {.relative_time = run.total_us / defaults_.total_us, .gain_us = gain_of_run};
    }
    const Cost before = cost_of(name, defaults_, round);
    const Cost after = cost_of(name, run, round);
    const double gain = after.dispatches > 0 ? before.charged_us - after.charged_us : gain_of_run;
    return {before.own_us > 0 ? (before.own_us - gain) / before.own_us : 1, after.kernel_us, gain};
  }

  /// Reports progress, and tells whether to go on within this share of the budget.
  bool has_time(double share) {
    const double spent = bench_.now_seconds() - start_;
    const double budget = options_.budget_seconds;
    if (options_.on_progress && spent < budget) {
      constexpr int64_t kSteps = 1000;
      options_.on_progress({"tuning", static_cast<int64_t>(spent / budget * kSteps), kSteps});
    }
    is_stopped_ = is_stopped_ || (options_.should_stop && options_.should_stop());
    if (!is_stopped_ && spent < share * budget) return true;
    outcome_.result.complete = false;
    return false;
  }

  bool is_worth_trying(const Key& key) const {
    if (key.untried.empty()) return false;
    if (!bench_.has_timestamps()) return true;
    const auto tried = static_cast<double>(key.candidates.size() - key.untried.size());
    return key.far_behind < kPatience &&
           key.best_kernel_us() >= tried * kShareOfRunPerCandidate * defaults_.total_us;
  }

  /// Enough rounds to keep the compiler's threads busy.
  std::vector<TunedChoices> next_screening_rounds() {
    std::vector<TunedChoices> rounds;
    int64_t kernels = 0;
    while (std::ssize(rounds) < bench_.threads() && kernels < int64_t{4} * bench_.threads()) {
      TunedChoices round;
      for (auto& [name, key] : keys_) {
        if (!is_worth_trying(key)) continue;
        round[name] = key.candidates[key.untried.front()];
        key.untried.pop_front();
      }
      if (round.empty()) break;
      kernels += std::ssize(round);
      if (bench_.has_timestamps()) {
        rounds.push_back(std::move(round));
      } else {
        for (const auto& entry : round) rounds.push_back({entry});
      }
    }
    return rounds;
  }

  void screen() {
    for (auto rounds = next_screening_rounds(); !rounds.empty(); rounds = next_screening_rounds()) {
      if (!run_rounds(rounds, /*is_retest=*/false)) return;
    }
  }

  void retest() {
    std::vector<TunedChoices> rounds;
    for (size_t place = 0; place < kRetestedPerKey; ++place) {
      for (const Improvement& each : improvements(place)) rounds.push_back(as_winners({&each, 1}));
    }
    run_rounds(rounds, /*is_retest=*/true);
  }

  /// Returns whether there was time for them all.
  bool run_rounds(std::span<const TunedChoices> rounds, bool is_retest) {
    const double share = is_retest ? 1 : kScreeningShareOfBudget;
    const auto threads = static_cast<size_t>(bench_.threads());
    for (size_t i = 0; i < rounds.size(); ++i) {
      if (!has_time(share)) return false;
      if (i % threads == 0) {
        bench_.prepare(rounds.subspan(i, std::min(threads, rounds.size() - i)));
        defaults_ = bench_.time({});  // Measured again: a GPU's clock varies with load and heat.
        note_defaults();
      }
      run_round(rounds[i], is_retest);
    }
    return true;
  }

  void run_round(const TunedChoices& round, bool is_retest) {
    const TimedRun run = bench_.time(round);
    // A candidate's kernels may carry no key, and then show only in the total time.
    const auto is_unseen = [&](const auto& entry) {
      return cost_of(entry.first, run, round).dispatches == 0;
    };
    if (round.size() > 1 && (run.failure || std::ranges::any_of(round, is_unseen))) {
      const auto middle = std::next(round.begin(), std::ssize(round) / 2);
      for (const TunedChoices& half :
           {TunedChoices(round.begin(), middle), TunedChoices(middle, round.end())}) {
        if (has_time(1)) run_round(half, is_retest);
      }
      return;
    }
    for (const auto& [name, candidate] : round) {
      Key& key = keys_.at(name);
      const size_t rank = std::ranges::find(key.candidates, candidate) - key.candidates.begin();
      if (run.failure) {
        key.scores.erase(rank);
        note_loss(name, candidate);
        if (run.failure->is_too_large) continue;
        bench_.warn(
            fmt::format("tuning rejects '{}' for {}: {}", candidate, name, run.failure->cause));
        continue;
      }
      Score& score = key.scores[rank] = score_of(name, run, round);
      score.is_retest = is_retest;
      key.far_behind = score.kernel_us > kFarBehind * key.best_kernel_us() ? key.far_behind + 1 : 0;
      if (score.gain_us <= 0) note_loss(name, candidate);
    }
  }

  void note_loss(const std::string& key, const std::string& candidate) {
    if (is_earlier_winner(key, candidate)) outcome_.losers.push_back(key);
  }

  /// Each key's `place`-th best candidate, if it beats the default. The largest gain comes first.
  std::vector<Improvement> improvements(size_t place) const {
    std::vector<Improvement> placed;
    for (const auto& [name, key] : keys_) {
      const double noise = bench_.has_timestamps() ? kLeastGainOfKernel * key.scores.at(0).kernel_us
                                                   : kLeastGainOfRun * defaults_.total_us;
      const bool was_retested =
          std::ranges::any_of(key.scores, [](const auto& entry) { return entry.second.is_retest; });
      std::vector<Improvement> ahead;
      for (const auto& [rank, score] : key.scores) {
        if (score.is_retest == was_retested && score.gain_us > noise) {
          ahead.push_back({name, rank, score.gain_us});
        }
      }
      std::ranges::stable_sort(ahead, std::greater{}, &Improvement::gain_us);
      if (place < ahead.size()) placed.push_back(ahead[place]);
    }
    std::ranges::stable_sort(placed, std::greater{}, &Improvement::gain_us);
    return placed;
  }

  TunedChoices as_winners(std::span<const Improvement> chosen) const {
    TunedChoices winners;
    for (const auto& [key, rank, gain_us] : chosen) winners[key] = keys_.at(key).candidates[rank];
    return winners;
  }

  /// Times the winners against the defaults, and drops the weaker half until the rest are faster.
  void confirm() {
    if (options_.on_progress) options_.on_progress({.stage = "confirming the winners"});
    TuneResult& result = outcome_.result;
    std::vector<Improvement> chosen = improvements(0);
    PairedTimings timings = bench_.time_paired(as_winners(chosen));
    while (!chosen.empty() && !is_tuned_faster(timings)) {
      if (timings.failure) {
        bench_.warn(fmt::format("tuning drops some winners, as together they fail: {}",
                                timings.failure->cause));
      }
      chosen.resize(chosen.size() / 2);
      timings = bench_.time_paired(as_winners(chosen));
    }
    result.default_ms = median_of(timings.default_ms);
    result.tuned_ms = chosen.empty() ? result.default_ms : median_of(timings.tuned_ms);
    outcome_.winners = as_winners(chosen);
    for (const Improvement& each : chosen) {
      result.changes.push_back({trial_of(each.key, 0), trial_of(each.key, each.rank)});
    }
  }

  TuneTrial trial_of(const std::string& name, size_t rank) const {
    const Key& key = keys_.at(name);
    const Score& score = key.scores.at(rank);
    const double count = bench_.has_timestamps() ? static_cast<double>(key.dispatches) : 1;
    return {.key = name,
            .candidate = key.candidates[rank],
            .rank = static_cast<int64_t>(rank),
            .dispatches = key.dispatches,
            .time_us = score.relative_time * key.default_us / count,
            .kernel_us = score.kernel_us / count};
  }

  Bench& bench_;
  const TunedChoices& earlier_;
  const TuneOptions& options_;
  TimedRun defaults_;
  double start_;
  bool is_stopped_ = false;
  std::map<std::string, Key> keys_;
  SearchResult outcome_;
};

}  // namespace

SearchResult search(Bench& bench, const TunedChoices& earlier, const TuneOptions& options) {
  return Search(bench, earlier, options).run();
}

}  // namespace weft::tools::tuning
