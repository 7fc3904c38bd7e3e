// Scheduler: continuous batching. It decides which sequences each step serves, and which slot and
// which pages of the cache each has. It knows nothing of the device.
//
// Steps are planned ahead of their results. A sequence that has finished keeps its pages until they
// are needed, so that a later prompt can share them. If the pages run out, the youngest sequence
// gives its own up, and is computed again later.
#pragma once

#include <weft/llm_types.h>

#include <list>

#include "llm/step.h"

namespace weft::llm {

struct Request {
  Tokens prompt;
  GenerateOptions options;
  bool wants_logits = false;  // Those of the prompt, in place of an answer.
};

struct Sequence {
  int64_t id = 0;
  Request request;  // With all of its options set.
  Tokens tokens;    // The prompt, and what has been drawn.
  int slot = -1;
  std::vector<int32_t> pages;
  int64_t fed = 0;  // How many tokens the steps so far take, whether or not the host knows them.
  int64_t awaited = 0;  // Draws whose tokens have not arrived.
  int64_t reused = 0;
  int64_t scored = 0;  // How many tokens' logits have been given out, if the request wants them.
  bool is_suspect = false;  // Whether a step with it has failed since its last result.

  int64_t drawn() const { return std::ssize(tokens) - std::ssize(request.prompt); }
};

/// Either one sequence takes part of its prompt, or each takes one token. The pointers are valid
/// until the scheduler is next changed.
struct StepPlan {
  std::vector<const Sequence*> sequences;  // Their `fed` and `awaited` include this step.
  int64_t length = 1;
  bool draws = true;
  const Sequence* admitted = nullptr;  // Set if this is its first step in its slot.
};

class Scheduler {
 public:
  Scheduler(const Capacity& capacity, int64_t chunk, bool is_recurrent);

  int64_t submit(Request request);
  /// Absent if nothing can run until further tokens arrive.
  std::optional<StepPlan> next_step();
  /// Null unless the request has a slot.
  Sequence* find_active(int64_t id);
  /// Ends a request, wherever it is.
  void finish(int64_t id);
  /// Empties the cache after a step with these requests has failed. The running sequences are
  /// computed again, each in steps of its own, which shows whose fault it was. Returns the requests
  /// that end instead, as they have failed twice.
  std::vector<int64_t> recover(std::span<const int64_t> failed);

  bool is_idle() const { return waiting_.empty() && active_.empty(); }

 private:
  using Sequences = std::list<Sequence>;

  int64_t reusable(const Sequence& donor, const Sequence& sequence) const;
  const Sequence* admit();
  /// Gives a sequence pages for so many tokens, if dropping finished sequences frees enough.
  bool reserve(Sequence& sequence, int64_t tokens);
  void release(Sequence& sequence);
  void drop_oldest_finished();
  std::optional<StepPlan> plan_prompt();
  std::optional<StepPlan> plan_decoding();

  int64_t chunk_;
  bool is_recurrent_;
  // Each is in order of age.
  Sequences waiting_;
  Sequences active_;
  Sequences finished_;
  std::vector<int> free_slots_;
  std::vector<int32_t> free_pages_;
  std::vector<int> page_users_;
  int64_t last_id_ = 0;
  bool is_turn_of_decoding_ = false;
};

}  // namespace weft::llm
