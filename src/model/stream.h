#pragma once

#include <weft/stream.h>

#include "model/runner.h"

namespace weft::api {

/// What a stream holds on an engine, and how its runs pass that on.
class StreamRunner {
 public:
  /// Both must outlive it.
  StreamRunner(ModelRunner& model, Engine& engine, StreamOptions options);

  /// A run that has started, and counts once it is committed. It is driven as a StagedRun is.
  class Step {
   public:
    bool is_finished() const { return run_ && run_->is_finished(); }
    const Stored& awaited() const;
    void supply(const Array& contents);

   private:
    friend class StreamRunner;

    std::vector<Stored> inputs_;  // As `in_input_order` gives them.
    std::vector<std::string> overridden_;
    std::vector<std::optional<Array>> on_host_;
    // There is no run until the held inputs that decide shapes have been read.
    std::optional<StagedRun> run_;
    size_t awaited_input_ = 0;
  };

  /// None of these waits. A step must be committed or dropped before the next one starts.
  Step start(const NamedArrays& inputs);
  void advance(Step& step);
  /// Of a finished step: the outputs that are not carried. Reading them tells whether it failed;
  /// if there are none, reading its witness does.
  std::vector<Stored> results(const Step& step) const;
  static const Stored& witness(const Step& step);
  void commit(const Step& step);

  std::vector<std::string> result_names() const;
  NamedArrays state() const;
  int64_t copied_bytes() const { return copied_bytes_; }
  void reset() { held_.assign(held_.size(), nullptr); }

 private:
  /// The position of an input that the stream is to hold.
  size_t hold(const std::string& name);
  bool is_carried(size_t output) const;
  /// Whether an output is carried to it.
  bool is_fed(size_t input) const;
  bool holds(size_t input) const;
  Array first_value(const ValueInfo& input, const NamedArrays& given) const;

  ModelRunner& model_;
  Engine& engine_;
  ModelInfo info_;  // Its `inputs` end in the overridable ones that the stream holds.
  std::vector<std::string> overridden_;  // The names of those.
  NamedArrays initial_;
  std::vector<ir::Donation> carried_;
  std::vector<Stored> held_;  // For each input. All are null until the first run.
  int64_t copied_bytes_ = 0;
};

}  // namespace weft::api
