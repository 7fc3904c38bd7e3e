/// The options and results of a LanguageModel.
#pragma once

#include <weft/device_info.h>
#include <weft/precision.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

using Token = int32_t;
using Tokens = std::vector<Token>;

struct LanguageModelOptions {
  /// The most tokens in one sequence. Zero takes the model's own limit, but at most 8,192.
  int64_t context = 0;
  /// How many requests are generated together. Further ones wait.
  int max_sequences = 1;
  /// The size of the KV cache that all sequences share. Zero takes up to four contexts.
  int64_t cache_tokens = 0;
  /// "q8_0" or "q4_0" rounds the matrices that are not quantised, as they load.
  std::string quantize;
  /// F16 rounds the cache and the operands of matmuls. It is the default unless the weights are
  /// float32, or the device is `cpu`.
  std::optional<Precision> precision;
  ProgressCallback on_progress;
};

struct LanguageModelInfo {
  std::string architecture;
  int64_t vocabulary = 0;
  int64_t context = 0;  ///< As loaded.
  Tokens stop_tokens;   ///< Those with which the model ends its turn.
};

/// What a front needs for text, in the formats of Hugging Face's libraries.
struct TextFormat {
  std::string tokenizer;      ///< As in a tokenizer.json.
  std::string chat_template;  ///< Jinja; empty if the model has none.
  std::string bos_token;
  std::string eos_token;
};

/// Penalties apply first, and then temperature, top-k, top-p and min-p, in that order.
struct GenerateOptions {
  /// By default, until the context is full.
  std::optional<int64_t> max_tokens;
  double temperature = 1;  ///< Zero takes the most likely token.
  int64_t top_k = 0;       ///< Zero keeps all tokens.
  double top_p = 1;
  double min_p = 0;
  /// These two are subtracted from the logits of the tokens generated so far: once, and for each
  /// time.
  double presence_penalty = 0;
  double frequency_penalty = 0;
  /// Divides the positive logits of the tokens in the prompt or the answer, and multiplies the
  /// others.
  double repetition_penalty = 1;
  /// By default a new one for each request.
  std::optional<uint64_t> seed;
  /// By default the model's own.
  std::optional<Tokens> stop_tokens;
  /// If set, each token comes with its log probability, and with this many of the most likely
  /// tokens, up to 20. They are the model's own, from before any of the options above.
  std::optional<int> logprobs;
};

enum class Finish : uint8_t {
  None,
  Stop,    ///< The token is a stop token.
  Length,  ///< `max_tokens` or the context has run out.
  Failed,  ///< There is no token; see `error`.
};

struct GeneratedToken {
  int64_t request = 0;
  Token token = 0;
  Finish finish = Finish::None;
  float logprob = 0;
  std::vector<std::pair<Token, float>> top_logprobs;
  int64_t reused_tokens = 0;  ///< How much of the prompt was in the cache already.
  std::string error;
};

}  // namespace weft
