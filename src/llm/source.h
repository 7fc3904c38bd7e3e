// The graph source of a language model. Its graphs are steps; see llm/step.h.
#pragma once

#include "llm/step.h"
#include "llm/weights.h"
#include "model/source.h"

namespace weft::llm {

/// The most tokens of a prompt that one step takes.
constexpr int64_t kChunkTokens = 512;
/// A step's table of pages is padded to a multiple of this, so that its sizes seldom change.
constexpr int64_t kPagesPerBlock = 4;

/// A step gives one token to each of several sequences, or several tokens to one. Each class of
/// shapes covers all lengths of the cache, so that a few of them serve every step.
class Source final : public model::Source {
 public:
  /// Throws if the checkpoint's tensors do not fit its settings.
  Source(Checkpoint checkpoint, const Capacity& capacity, std::string quantize, bool has_compute);

  const std::string& name() const override { return checkpoint_.name; }
  const ModelInfo& info() const override { return info_; }
  std::span<const Array> weights() const override { return weights_.arrays(); }
  std::span<const int64_t> lookup_tables() const override { return weights_.lookup_tables(); }
  std::vector<model::State> state() const override;
  model::ShapeClass class_around(const model::Arguments& arguments) const override;
  model::OrNeeded<model::Stage> build(const model::Request& request) override;

  const Checkpoint& checkpoint() const { return checkpoint_; }
  int64_t vocabulary() const { return vocabulary_; }
  bool is_recurrent() const { return is_recurrent_; }
  /// Arguments from each of the classes that generating needs.
  std::vector<model::Arguments> examples() const;

 private:
  std::vector<Shape> input_shapes(int64_t sequences, int64_t length) const;

  Checkpoint checkpoint_;
  Capacity capacity_;
  Weights weights_;
  ModelInfo info_;
  int64_t vocabulary_ = 0;
  bool is_recurrent_ = false;
};

}  // namespace weft::llm
