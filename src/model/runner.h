// Runner: a graph source on an engine. It compiles a stage the first time that a shape class needs
// it, keeps the stages in an LRU cache, and is safe to use from several threads.
#pragma once

#include <mutex>

#include "base/too_large.h"
#include "model/cache.h"
#include "model/random_keys.h"

namespace weft::model {

/// A stage, compiled for one class of arguments.
struct CompiledStage {
  std::shared_ptr<const Continuation> from;  // Null for a first stage.
  Sizes sizes;
  std::vector<ir::Donation> carried;
  Stage stage;                                     // Without its graph.
  std::unique_ptr<engine::Executable> executable;  // Null if the stage computes nothing.
};

using CompiledStagePtr = std::shared_ptr<const CompiledStage>;

class Runner {
 public:
  using Lock = std::unique_lock<std::recursive_timed_mutex>;

  /// `engine` must outlive the runner. The winners in `options` are replaced by the engine's.
  /// AheadOfTime compiles for `size_ranges`.
  Runner(std::unique_ptr<Source> source, engine::Engine& engine, engine::PrepareOptions options,
         SizeRanges size_ranges = {});

  const ModelInfo& info() const { return source_->info(); }
  engine::Engine& engine() const { return engine_; }
  engine::PrepareOptions prepare_options() const;
  ModelStatistics statistics();

  /// If all inputs have static shapes, compiles the first stage and loads its weights.
  void prepare_if_static();
  /// The same for the class of these arguments.
  void prepare(const Arguments& arguments);

  /// The members below need this lock. Waiting for the lock can be cancelled.
  Lock lock();
  Source& source() { return *source_; }
  engine::Module& module() { return *module_; }
  OrNeeded<Stage> build(const Continuation* from, const Arguments& arguments, Sizes sizes);
  /// A device value in an array of exactly its shape, even if it is a cache.
  engine::DeviceArrayPtr trimmed(const RunValue& value) {
    return resizer_.trimmed(*module_, value);
  }
  /// Drops the compiled stages, as after tuning.
  void forget_stages();
  /// Drops the compiled stages, and the weights that are on the device.
  void assign_variables(const NamedArrays& values);
  /// Rethrows `error` with the names of the model and of the tensor that is too large. `inputs` has
  /// the shapes of the model's inputs, or is empty.
  [[noreturn]] void refuse(const TooLarge& error, std::span<const Shape> inputs) const;

 private:
  friend class AheadOfTime;
  friend class Run;

  static constexpr size_t kMaxShapeClasses = 128;
  static constexpr size_t kMaxLaterStages = 512;

  struct Match {
    CompiledStagePtr compiled;
    SymbolValues sizes;
  };

  /// Finds or compiles the stage for `arguments`. Prefers symbolic sizes, to serve many shapes.
  OrNeeded<Match> match(const std::shared_ptr<const Continuation>& from, const Arguments& arguments,
                        Sizes kind = Sizes::Symbolic);

  std::recursive_timed_mutex mutex_;
  const std::unique_ptr<Source> source_;
  engine::Engine& engine_;
  const engine::PrepareOptions options_;
  const SizeRanges size_ranges_;
  std::unique_ptr<engine::Module> module_;
  LruCache<CompiledStagePtr> first_stages_{kMaxShapeClasses};
  LruCache<CompiledStagePtr> later_stages_{kMaxLaterStages};
  std::vector<CompiledStagePtr> pinned_;  // Those of declared ranges, which outlast eviction.
  ElementSet varying_;
  CacheResizer resizer_;
  RandomKeys keys_;
  engine::RunStatistics last_run_;
};

}  // namespace weft::model
