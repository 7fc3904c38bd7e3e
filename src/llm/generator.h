// Generator: a language model on an engine. It launches the scheduler's steps, one ahead of the
// results, and never blocks: a native front awaits the oldest step, and a browser polls.
#pragma once

#include <deque>

#include "llm/sampler.h"
#include "llm/scheduler.h"
#include "llm/source.h"
#include "model/runner.h"

namespace weft::llm {

struct Event : GeneratedToken {
  ErrorKind error_kind = ErrorKind::InvalidArgument;
  Array logits;  // Of the next part of the prompt, for a request that wants them.
};

class Generator {
 public:
  /// `engine` must outlive the generator.
  Generator(Checkpoint checkpoint, engine::Engine& engine, const LanguageModelOptions& options);

  /// Compiles one more class of steps, of which the first also loads the weights. Returns false
  /// once the model is ready.
  bool compile_next();

  const LanguageModelInfo& info() const { return info_; }
  TextFormat text_format() const;
  ModelStatistics statistics() { return runner_.statistics(); }

  /// Throws if the request is invalid.
  int64_t submit(Request request);
  void cancel(int64_t request) { scheduler_.finish(request); }
  bool is_idle() const { return scheduler_.is_idle(); }

  /// Takes the results of the steps that have finished, and launches further steps.
  std::vector<Event> advance();
  /// The results of the oldest step that is running, if any is.
  std::optional<Readback> awaited() const;

 private:
  struct RunningStep {
    std::vector<int64_t> requests;
    bool draws;
    int64_t fed;  // Of the first sequence, with this step.
    Readback results;
  };

  /// Returns false if a step failed.
  bool try_advance(std::vector<Event>& events);
  void launch(const StepPlan& plan);
  engine::DeviceArrayPtr run_model(const StepPlan& plan);
  void collect(const RunningStep& step, std::vector<Event>& events);
  Event take_token(Sequence& sequence, std::span<const Array> results, int64_t row) const;
  void reset_state();

  engine::Engine& engine_;
  Precision precision_;
  Capacity capacity_;
  model::Runner runner_;
  const Source& source_;
  LanguageModelInfo info_;
  Scheduler scheduler_;
  Sampler sampler_;
  std::vector<model::Arguments> uncompiled_;
  std::unique_ptr<engine::Executable> zeros_;
  std::vector<engine::DeviceArrayPtr> states_;  // Empty after a failure.
  std::deque<RunningStep> running_;
};

}  // namespace weft::llm
