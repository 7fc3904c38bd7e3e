// The scheduler against a model of the cache, under random arrivals, cancellations, failures and
// shortages.
#include "llm/scheduler.h"

#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <random>
#include <set>

#include "base/math.h"

namespace weft::llm {
namespace {

/// A device whose state at each position is a hash of all the tokens up to it.
class Simulation {
 public:
  explicit Simulation(bool is_recurrent)
      : is_recurrent_(is_recurrent), scheduler_(kCapacity, 20, is_recurrent) {}

  void submit(const Tokens& prompt, int64_t count) {
    Tokens& whole = expected_[scheduler_.submit({prompt, {.max_tokens = count}})] = prompt;
    uint64_t state = 0;
    for (size_t i = 0; std::ssize(whole) < std::ssize(prompt) + count; ++i) {
      state = hash_combine(state, whole[i]);
      if (i + 1 == whole.size()) whole.push_back(token_of(state));
    }
  }

  void cancel_oldest() {
    if (expected_.empty()) return;
    scheduler_.finish(expected_.begin()->first);
    expected_.erase(expected_.begin());
  }

  void fail_oldest_step() {
    if (running_.empty()) return;
    std::vector<int64_t> failed;
    for (const auto& [id, token] : running_.front()) failed.push_back(id);
    for (const int64_t id : scheduler_.recover(failed)) {
      EXPECT_EQ(failed_.count(id), 1) << "a request ended at its first failure";
      expected_.erase(id);
    }
    failed_.insert(failed.begin(), failed.end());
    running_.clear();
    cache_.clear();
  }

  /// Returns false if nothing is left to do.
  bool advance() {
    while (running_.size() < 2) {
      const std::optional<StepPlan> plan = scheduler_.next_step();
      if (!plan) break;
      launch(*plan);
    }
    if (running_.empty()) return false;
    for (const auto& [id, token] : running_.front()) deliver(id, token);
    running_.pop_front();
    return true;
  }

  size_t unfinished() const { return expected_.size(); }
  int64_t reused = 0;
  int64_t readmitted = 0;
  Tokens last_text;

 private:
  static constexpr Capacity kCapacity{.slots = 4, .pages = 10, .context = 128};

  static Token token_of(uint64_t state) { return static_cast<Token>(state >> 40); }

  void launch(const StepPlan& plan) {
    if (plan.admitted != nullptr) {
      reused += plan.admitted->reused;
      readmitted += plan.admitted->drawn() > 0 ? 1 : 0;
    }
    auto& results = running_.emplace_back();
    for (const Sequence* sequence : plan.sequences) {
      const auto place = [&](int64_t i) -> uint64_t& {
        if (is_recurrent_) return cache_[sequence->slot];
        return cache_[int64_t{sequence->pages.at(i / kPageTokens)} * kPageTokens + i % kPageTokens];
      };
      for (int64_t i = sequence->fed - plan.length; i < sequence->fed; ++i) {
        const Token token =
            i < std::ssize(sequence->tokens) ? sequence->tokens[i] : last_[sequence->slot];
        place(i) = hash_combine(i == 0 ? 0 : place(i - 1), token);
      }
      if (plan.draws)
        results.emplace_back(sequence->id,
                             last_[sequence->slot] = token_of(place(sequence->fed - 1)));
    }
  }

  void deliver(int64_t id, Token token) {
    Sequence* sequence = scheduler_.find_active(id);
    if (sequence == nullptr) return;
    --sequence->awaited;
    sequence->tokens.push_back(token);
    if (sequence->drawn() != sequence->request.options.max_tokens) return;
    EXPECT_EQ(sequence->tokens, expected_.at(id));
    last_text = expected_.extract(id).mapped();
    scheduler_.finish(id);
  }

  bool is_recurrent_;
  Scheduler scheduler_;
  std::map<int64_t, Tokens> expected_;
  std::set<int64_t> failed_;
  std::map<int64_t, uint64_t> cache_;
  std::map<int, Token> last_;
  std::deque<std::vector<std::pair<int64_t, Token>>> running_;
};

TEST(Scheduler, EveryRequestGetsItsOwnAnswer) {
  for (const bool is_recurrent : {false, true}) {
    std::mt19937 random(1);  // NOLINT(*-seed, cert-msc*): the test must repeat.
    Simulation simulation(is_recurrent);
    for (int round = 0; round < 20000; ++round) {
      if (random() % 12 == 0 && simulation.unfinished() < 6) {
        Tokens prompt = simulation.last_text;
        if (prompt.size() > 60 || random() % 2 == 0) prompt.resize(random() % 50);
        prompt.resize(prompt.size() + 1 + random() % 20, round);
        simulation.submit(prompt, 1 + static_cast<int64_t>(random() % 40));
      }
      if (random() % 100 == 0) simulation.cancel_oldest();
      if (random() % 200 == 0) simulation.fail_oldest_step();
      ASSERT_TRUE(simulation.advance() || simulation.unfinished() == 0)
          << "stuck in round " << round;
    }
    EXPECT_GT(simulation.reused, 0);
    EXPECT_GT(simulation.readmitted, 0);
  }
}

}  // namespace
}  // namespace weft::llm
