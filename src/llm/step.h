// Step: the tokens that one run gives to a batch of sequences, and the state that they carry from
// run to run. Attention's keys and values lie in pages that the sequences share. Any other state
// has a row for each slot, which is the place of one sequence.
#pragma once

#include "graph/ops/update.h"

namespace weft::llm {

constexpr int kPageTokens = 16;

/// The inputs of a step's graph. Each state follows them, and follows the logits among the outputs.
enum StepInput : uint8_t {
  TokensInput,      // [sequences, length]. A negative token stands for the slot's last one.
  SequencesInput,   // [sequences, 2]: each one's slot, and the position of its first token.
  PagesInput,       // [sequences, pages]: where each one's keys lie, in order.
  LastTokensInput,  // [slots]: what the sampler has drawn, so that a step need not wait for the
                    // host.
  ScoredInput,      // Its length is how many of the last positions get logits. It is not read.
  StepInputs,
};

/// The sizes of the state, which are fixed when a model loads.
struct Capacity {
  int64_t slots;
  int64_t pages;
  int64_t context;
  DType cache_type;
};

class Step {
 public:
  /// `shapes` has those of the inputs. Without compute shaders, every step copies the state.
  Step(const Capacity& capacity, std::span<const Dims> shapes, bool has_compute);

  const Dim& sequences() const { return positions_->dim(0); }
  const Dim& length() const { return positions_->dim(1); }
  const Dim& scored() const { return scored_; }
  bool has_compute() const { return mode_ == ops::UpdateMode::InPlace; }
  /// Both are int32 [sequences, length].
  const ir::Value& tokens() const { return tokens_; }
  const ir::Value& positions() const { return positions_; }

  /// Adds [sequences, length, heads, size] of each to a layer's cache, and returns all that the
  /// sequences' pages hold, as [sequences, heads, keys, size].
  std::array<ir::Value, 2> cache(const ir::Value& keys, const ir::Value& values);
  /// Which of those keys each query sees, as [sequences, 1, length, keys]. `window` may be zero.
  ir::Value visible_keys(int64_t window) const;

  /// Takes the state before the step, which is zero at first, and returns the state after it and
  /// the layer's result.
  using Recurrence = std::function<std::array<ir::Value, 2>(const ir::Value& state)>;
  /// Runs a layer on float32 state of [sequences, shape...], and returns its result.
  ir::Value carry(const Dims& shape, const Recurrence& advance);

  /// The states after the step, so far.
  const ir::Values& states() const { return states_; }
  /// If so, a sequence can continue only from its very last token.
  bool is_recurrent() const { return is_recurrent_; }

 private:
  ir::Value next_state(DType dtype, Dims shape) const;

  Capacity capacity_;
  ops::UpdateMode mode_;
  ir::Value slots_;
  ir::Value pages_;
  ir::Value positions_;
  ir::Value tokens_;
  Dim scored_;
  ir::Values states_;
  bool is_recurrent_ = false;
};

}  // namespace weft::llm
