#include "llm/scheduler.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace weft::llm {
namespace {

int64_t unfed(const Sequence& sequence) { return std::ssize(sequence.tokens) - sequence.fed; }

bool is_in_prompt(const Sequence& sequence) {
  return unfed(sequence) > (sequence.request.wants_logits ? 0 : 1);
}

bool can_decode(const Sequence& sequence) {
  return !sequence.request.wants_logits && !is_in_prompt(sequence) &&
         sequence.drawn() + sequence.awaited < sequence.request.options.max_tokens;
}

}  // namespace

Scheduler::Scheduler(const Capacity& capacity, int64_t chunk, bool is_recurrent)
    : chunk_(chunk),
      is_recurrent_(is_recurrent),
      free_slots_(capacity.slots),
      free_pages_(capacity.pages),
      page_users_(capacity.pages) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
  std::iota(free_pages_.rbegin(), free_pages_.rend(), 0);
}

int64_t Scheduler::submit(Request request) {
  Tokens tokens = request.prompt;
  return waiting_.emplace_back(Sequence{++last_id_, std::move(request), std::move(tokens)}).id;
}

Sequence* Scheduler::find_active(int64_t id) {
  const auto found = std::ranges::find(active_, id, &Sequence::id);
  return found != active_.end() ? &*found : nullptr;
}

void Scheduler::finish(int64_t id) {
  waiting_.remove_if([&](const Sequence& sequence) { return sequence.id == id; });
  const auto found = std::ranges::find(active_, id, &Sequence::id);
  if (found != active_.end()) finished_.splice(finished_.end(), active_, found);
}

std::vector<int64_t> Scheduler::recover(std::span<const int64_t> failed) {
  std::vector<int64_t> ended;
  for (Sequence& sequence : active_) {
    const bool has_failed = std::ranges::count(failed, sequence.id) > 0;
    if (has_failed && sequence.is_suspect) ended.push_back(sequence.id);
    sequence.is_suspect |= has_failed;
    sequence.awaited = 0;
    release(sequence);
  }
  waiting_.splice(waiting_.begin(), active_);
  for (const int64_t id : ended) finish(id);
  while (!finished_.empty()) drop_oldest_finished();
  return ended;
}

void Scheduler::release(Sequence& sequence) {
  for (const int32_t page : std::exchange(sequence.pages, {})) {
    if (--page_users_[page] == 0) free_pages_.push_back(page);
  }
  if (sequence.slot >= 0) free_slots_.push_back(std::exchange(sequence.slot, -1));
  sequence.fed = 0;
}

void Scheduler::drop_oldest_finished() {
  release(finished_.front());
  finished_.pop_front();
}

bool Scheduler::reserve(Sequence& sequence, int64_t tokens) {
  const int64_t missing = ceil_div(tokens, kPageTokens) - std::ssize(sequence.pages);
  while (std::ssize(free_pages_) < missing && !finished_.empty()) drop_oldest_finished();
  if (std::ssize(free_pages_) < missing) return false;
  for (int64_t i = 0; i < missing; ++i) {
    ++page_users_[sequence.pages.emplace_back(free_pages_.back())];
    free_pages_.pop_back();
  }
  return true;
}

/// The last token is always computed, for its logits.
int64_t Scheduler::reusable(const Sequence& donor, const Sequence& sequence) const {
  if (sequence.request.wants_logits) return 0;
  const int64_t common =
      std::ranges::mismatch(donor.tokens, sequence.tokens).in1 - donor.tokens.begin();
  const int64_t usable = std::min<int64_t>({common, donor.fed, std::ssize(sequence.tokens) - 1});
  if (is_recurrent_) return usable == donor.fed ? usable : 0;
  return usable / kPageTokens * kPageTokens;
}

const Sequence* Scheduler::admit() {
  if (waiting_.empty() || (free_slots_.empty() && finished_.empty())) return nullptr;
  Sequence& sequence = waiting_.front();
  const Sequence* donor = &sequence;
  int64_t reused = 0;
  // A recurrent state cannot be shared: the sequence takes over the slot of one that has finished.
  for (const Sequences* donors : {&finished_, &active_}) {
    if (is_recurrent_ && donors == &active_) continue;
    for (const Sequence& other : *donors) {
      const int64_t offered = reusable(other, sequence);
      if (offered <= reused) continue;
      reused = offered;
      donor = &other;
    }
  }
  sequence.pages =
      std::vector(donor->pages.begin(), donor->pages.begin() + ceil_div(reused, kPageTokens));
  for (const int32_t page : sequence.pages) ++page_users_[page];
  if (is_recurrent_ && reused > 0) {
    finished_.splice(finished_.begin(), finished_,
                     std::ranges::find(finished_, donor->id, &Sequence::id));
    drop_oldest_finished();
  }
  if (free_slots_.empty()) drop_oldest_finished();
  sequence.slot = free_slots_.back();
  free_slots_.pop_back();
  // A page is left for each running sequence, or this one would soon have to give way again.
  const bool fits = reserve(sequence, std::ssize(sequence.tokens)) &&
                    (!finished_.empty() || free_pages_.size() >= active_.size());
  if (!fits) {
    release(sequence);
    return nullptr;
  }
  sequence.fed = reused;
  if (sequence.drawn() == 0) sequence.reused = reused;
  active_.splice(active_.end(), waiting_, waiting_.begin());
  return &sequence;
}

/// One prompt at a time, so that the next can share what this one computes.
std::optional<StepPlan> Scheduler::plan_prompt() {
  const Sequence* admitted = std::ranges::none_of(active_, is_in_prompt) ? admit() : nullptr;
  const auto found =
      admitted ? std::prev(active_.end()) : std::ranges::find_if(active_, is_in_prompt);
  if (found == active_.end()) return std::nullopt;
  const int64_t length = std::min(unfed(*found), chunk_);
  found->fed += length;
  const bool draws = unfed(*found) == 0 && !found->request.wants_logits;
  found->awaited += draws ? 1 : 0;
  return StepPlan{{&*found}, length, draws, admitted};
}

std::optional<StepPlan> Scheduler::plan_decoding() {
  for (auto next = active_.begin(); next != active_.end();) {
    if (!can_decode(*next) || reserve(*next, next->fed + 1)) {
      ++next;
      continue;
    }
    const auto youngest = std::prev(active_.end());
    if (youngest->awaited > 0 || youngest->request.wants_logits) return std::nullopt;
    release(*youngest);
    if (youngest == next) next = active_.end();
    waiting_.splice(waiting_.begin(), active_, youngest);
  }
  StepPlan plan;
  for (Sequence& sequence : active_) {
    if (!can_decode(sequence)) continue;
    ++sequence.fed;
    ++sequence.awaited;
    plan.sequences.push_back(&sequence);
  }
  return plan.sequences.empty() ? std::nullopt : std::optional(plan);
}

/// Prompts and decoding take turns, so that a long prompt stalls no answer.
std::optional<StepPlan> Scheduler::next_step() {
  for (int turn = 0; turn < 2; ++turn) {
    const bool decodes = std::exchange(is_turn_of_decoding_, !is_turn_of_decoding_);
    if (std::optional<StepPlan> plan = decodes ? plan_decoding() : plan_prompt()) return plan;
  }
  return std::nullopt;
}

}  // namespace weft::llm
