/// LanguageModel: a GGUF file or a Hugging Face folder on a device. Tokens go in, and tokens come
/// out.
#pragma once

#include <weft/array.h>
#include <weft/device.h>
#include <weft/llm_types.h>
#include <weft/model_info.h>

#include <functional>
#include <memory>

namespace weft {

namespace detail {
struct LoadedLanguageModel;
}

/// Requests are generated together, and share the part of the cache that their prompts have in
/// common. Copies refer to the same model. Safe to use from several threads, of which one at a time
/// may call `step`.
class LanguageModel {
 public:
  /// `path` is a .gguf file, the first of a split one, or a folder with a config.json and
  /// .safetensors. All that generating needs is compiled now.
  static LanguageModel load(const std::string& path,
                            const Device& device = Device::default_device(),
                            const LanguageModelOptions& options = {});

  const LanguageModelInfo& info() const;
  /// Throws if the model has no tokenizer, or one that Weft cannot describe.
  TextFormat text_format() const;
  ModelStatistics statistics() const;

  /// The continuation of `prompt`, with the stop token if one ended it. `on_token` gets each token
  /// as it comes, and ends the answer by returning false.
  Tokens generate(const Tokens& prompt, const GenerateOptions& options = {},
                  const std::function<bool(const GeneratedToken&)>& on_token = {}) const;

  /// Queues a request, and returns its number. Throws if the prompt leaves no room in the context.
  int64_t submit(const Tokens& prompt, const GenerateOptions& options = {}) const;
  /// Waits for one step of the device, and returns the tokens that it gave to submitted requests. A
  /// step within a long prompt gives none.
  std::vector<GeneratedToken> step() const;
  /// Frees the request's place, and drops its further tokens. It may have finished already.
  void cancel(int64_t request) const;
  /// Whether `step` has nothing more to give.
  bool is_idle() const;

  /// Float32 [tokens, vocabulary]: the logits of the token after each. The first call compiles.
  Array logits(const Tokens& tokens) const;

 private:
  explicit LanguageModel(std::shared_ptr<detail::LoadedLanguageModel> loaded)
      : loaded_(std::move(loaded)) {}

  std::shared_ptr<detail::LoadedLanguageModel> loaded_;
};

}  // namespace weft
