// The graphs that turn logits [rows, vocabulary] into tokens. None sorts the vocabulary.
#pragma once

#include "graph/ops/ops.h"

namespace weft::llm {

constexpr int kMaxTopLogprobs = 20;

/// What a row is sampled with. A graph takes these as int32 [rows, words].
struct SamplingRow {
  int32_t slot;
  uint32_t draw;  // How many tokens the request has had.
  std::array<uint32_t, 2> seed;
  float temperature;
  float top_k;  // The whole vocabulary, if there is no limit.
  float top_p;
  float min_p;
  float presence_penalty;
  float frequency_penalty;
  float repetition_penalty;
};

constexpr int64_t kSamplingWords = sizeof(SamplingRow) / sizeof(int32_t);
/// A token's count is how often it was generated, plus this if it is in the prompt.
constexpr float kCountInPrompt = 0.5F;

/// Int32 [rows].
ir::Value slots_of(const ir::Value& rows);

/// `counts` is [slots, vocabulary].
ir::Value penalise(const ir::Value& logits, const ir::Value& rows, const ir::Value& counts);
/// Minus infinity in place of the logits that top-k or top-p leave out.
ir::Value truncate(const ir::Value& logits, const ir::Value& rows);
/// Logits whose maximum is a sample, with temperature and min-p: the Gumbel-max trick.
ir::Value perturb(const ir::Value& logits, const ir::Value& rows);
/// Int32 [rows]: the first of the highest logits, or -1 if that is not finite.
ir::Value most_likely(const ir::Value& logits);
/// The log probabilities of `tokens`, and then the most likely tokens and theirs.
ir::Values log_probabilities(const ir::Value& logits, const ir::Value& tokens);

}  // namespace weft::llm
