#pragma once

#include <mutex>

#include "engine/engine.h"
#include "model/inputs.h"
#include "model/run.h"
#include "base/too_large.h"
#include "model/random_keys.h"
#include "base/lru_cache.h"

namespace weft::api {

/// All that it takes to compile and run a model, or one stage of it, for one set of inputs.
struct Workload {
  Module& module;
  ir::Graph graph;
  std::vector<Array> inputs;
  std::vector<Array> weights;
  SymbolValues sizes;
  PrepareOptions options;
};

/// An ONNX file on an engine, with a compiled graph for each stage and each class of arguments that
/// it has met. Safe to use from several threads.
class ModelRunner {
 public:
  static ModelRunner& of(const Model& model);
  /// Gives the model's runner what was assigned to its parameters.
  static void update_parameters(const Model& model);

  /// `engine` must outlive it.
  ModelRunner(onnx::Model file, Engine& engine, ModelOptions options);

  const ModelInfo& info() const { return info_; }

  /// Throws unless each of `inputs`, as `in_input_order` gives them, is as the model declares it.
  template <typename T>
  onnx::Arguments checked_arguments(const std::vector<T>& inputs,
                                    std::vector<std::string> overridden,
                                    std::function<Array(size_t input)> contents) const {
    onnx::Arguments arguments{.contents = std::move(contents), .overridden = std::move(overridden)};
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments.shapes.push_back(inputs[i].shape());
      check_input(input_at(info_, arguments, i), inputs[i].dtype(), arguments.shapes.back());
    }
    return arguments;
  }

  /// As those of Executable. `arguments` describes the same inputs. Both wait for whatever a
  /// model of several stages reads back.
  std::vector<Array> run(std::span<const Array> inputs, const onnx::Arguments& arguments);
  std::vector<Stored> run(std::span<const Stored> inputs, const onnx::Arguments& arguments);

  /// For a caller that cannot wait. Each starts as many stages as need nothing from the device.
  StagedRun start(std::span<const Stored> inputs, const onnx::Arguments& arguments);
  void advance(StagedRun& run);

  ModelStatistics statistics();
  Explanation explain(NamedShapes named, const ExplainOptions& options);
  /// Lends out each stage that a run of `inputs` passes, for `tune` to change the engine's winners.
  /// What was compiled with the old ones is dropped.
  void retune(std::span<const Array> inputs, const onnx::Arguments& arguments,
              const std::function<void(std::span<const Workload>)>& tune);

  /// Lends out the file.
  void use_file(const std::function<void(onnx::Model&)>& use);
  /// Drops all that was compiled and uploaded.
  void replace_initializers(const NamedArrays& arrays);

 private:
  /// Where a stage begins; null for the first.
  using Beginning = std::shared_ptr<const onnx::Continuation>;

  struct Prepared {
    Beginning from;
    onnx::Sizes kind;
    onnx::ShapeClass shape_class;
    std::unique_ptr<Executable> executable;  // Null if the stage computes nothing.
    std::optional<onnx::Handover> next;
    std::vector<ir::Donation> carried;
  };

  std::unique_lock<std::timed_mutex> take_turn();

  // These need the lock.
  onnx::Imported import(const Beginning& from, const onnx::Arguments& arguments, onnx::Sizes kind);
  Workload workload_of(onnx::Imported imported, const onnx::Arguments& arguments,
                       std::vector<Array> inputs);
  std::vector<Workload> stages_of_a_run(std::span<const Array> inputs, onnx::Arguments arguments);
  const Prepared& run_stage(StagedRun& run, std::span<const Stored> inputs,
                            const onnx::Arguments& arguments);
  std::pair<const Prepared*, SymbolValues> select(const Beginning& from,
                                                  const onnx::Arguments& arguments,
                                                  onnx::Sizes kind);
  Prepared prepare(const Beginning& from, const onnx::Arguments& arguments, onnx::Sizes kind);

  /// `inputs` has the shapes of the model's inputs, or is empty.
  [[noreturn]] void refuse(const TooLarge& error, std::span<const Shape> inputs) const;
  template <typename Attempt>
  auto with_suitable_sizes(std::span<const Shape> inputs, const Attempt& attempt) const;

  PrepareOptions prepare_options() const;
  void prepare_if_static();

  std::timed_mutex mutex_;
  onnx::Model file_;
  const ModelInfo info_;
  Engine& engine_;
  const ModelOptions options_;
  onnx::RandomKeys keys_;
  std::unique_ptr<Module> module_;
  LruCache<Prepared> first_stages_;
  LruCache<Prepared> later_stages_;
  RunStatistics last_run_;
};

}  // namespace weft::api
