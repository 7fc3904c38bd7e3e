#pragma once

#include <weft/stream.h>

#include "api/model_runner.h"

namespace weft::api {

/// What a stream holds on an engine, and how its runs pass that on.
class StreamRunner {
 public:
  /// Both must outlive it.
  StreamRunner(ModelRunner& model, Engine& engine, StreamOptions options);

  /// A run that has started. It counts once it is committed.
  struct Step {
    std::vector<Stored> inputs;  // In the model's order, as are the outputs.
    std::vector<Stored> outputs;
  };

  Step start(const NamedArrays& given);
  void commit(Step step);
  bool is_carried(size_t output) const;

  NamedArrays state() const;
  int64_t copied_bytes() const { return copied_bytes_; }
  void reset() { held_.assign(held_.size(), nullptr); }

 private:
  bool holds(size_t input) const;
  Array first_value(const ValueInfo& input, const NamedArrays& given) const;

  ModelRunner& model_;
  Engine& engine_;
  const ModelInfo& info_;
  NamedArrays initial_;
  std::vector<ir::Donation> carried_;
  std::vector<Stored> held_;  // For each input. All are null until the first run.
  int64_t copied_bytes_ = 0;
};

}  // namespace weft::api
