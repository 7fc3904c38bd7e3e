// Sampler: runs the graphs of llm/sampling.h on the device, as few as a batch's options need.
#pragma once

#include <weft/llm_types.h>

#include "engine/engine.h"
#include "llm/sampling.h"

namespace weft::llm {

class Sampler {
 public:
  Sampler(engine::Engine& engine, int64_t slots, int64_t vocabulary);

  /// Int32 [slots]: the token that each slot drew last.
  const engine::DeviceArrayPtr& last_tokens() const { return last_tokens_; }
  /// Forgets all slots, as after a failed run.
  void reset();
  /// Starts to count a sequence's tokens, if its options have penalties.
  void begin(int slot, const GenerateOptions& options, std::span<const Token> prompt,
             std::span<const Token> generated);

  struct Draw {
    int slot;
    int64_t number;
    const GenerateOptions* options;  // With a seed.
  };
  /// Starts to draw a token from each row of `logits`. The arrays are the tokens, and then those of
  /// `log_probabilities` if a row asks for them.
  Readback sample(const engine::DeviceArrayPtr& logits, std::span<const Draw> draws);

 private:
  using Program = std::unique_ptr<engine::Executable>;

  engine::Engine& engine_;
  int64_t vocabulary_;
  std::unique_ptr<engine::Module> module_;
  Program zeros_;
  Program set_counts_;
  Program penalise_;
  Program truncate_;
  Program take_greedily_;
  Program take_at_random_;
  Program count_;
  Program score_;
  engine::DeviceArrayPtr last_tokens_;
  engine::DeviceArrayPtr counts_;
};

}  // namespace weft::llm
