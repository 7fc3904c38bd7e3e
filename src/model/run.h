#pragma once

#include "engine/engine.h"
#include "onnx/continuation.h"

namespace weft::api {

/// A run of a model between two of its stages. It never waits: `ModelRunner::advance` takes it as
/// far as it can go, and whoever drives it fetches what it then needs.
class StagedRun {
 public:
  bool is_finished() const { return next_ == nullptr; }
  /// Once it is finished.
  const std::vector<Stored>& outputs() const { return tensors_; }

  /// The value to read back before it can go on. If that is null, the device should only catch up.
  const Stored& awaited() const { return awaited_; }
  void supply(Array contents);

 private:
  friend class ModelRunner;

  /// Takes over from a stage that has been started.
  void follow(const std::optional<onnx::Handover>& handover, std::span<const Stored> inputs,
              std::vector<Stored> outputs, const SymbolValues& sizes);
  /// Adds the last run of a stage to the statistics.
  void count(const Executable& stage);
  onnx::Arguments arguments() const;

  // The next stage, and its arguments.
  std::shared_ptr<const onnx::Continuation> next_;
  std::vector<Stored> tensors_;
  std::vector<Shape> shapes_;
  Stored awaited_;
  size_t awaited_parameter_ = 0;
  std::optional<Array> contents_;
  int64_t stages_ = 0;  // So far.

  RunStatistics statistics_;
  std::vector<const Executable*> counted_;  // Those whose weights are in the statistics.
};

/// Waits for what `run` awaits. That is a StagedRun, or something that is driven like one.
template <typename Run>
void wait_for(Run& run, Engine& engine) {
  run.awaited() ? run.supply(engine.download(run.awaited())) : engine.synchronize();
}

/// Takes `run` to its end, for a caller that may wait.
template <typename Run, typename Runner>
void finish(Run& run, Runner& runner, Engine& engine) {
  while (!run.is_finished()) {
    wait_for(run, engine);
    runner.advance(run);
  }
}

}  // namespace weft::api
