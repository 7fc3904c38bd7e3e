// LanguageSession: one language model on one device, as web/src/llm/session.ts sees it. Nothing
// here waits: JavaScript calls `advance` whenever the device has finished a request.
#pragma once

#include "engine/gpu_engine.h"
#include "llm/generator.h"
#include "llm/gguf_checkpoint.h"
#include "web/wasm/json.h"

namespace weft::web {

class LanguageSession {
 public:
  explicit LanguageSession(std::unique_ptr<device::Device> device);

  engine::GpuEngine& engine() { return engine_; }
  llm::Generator& generator() { return generator_.value(); }

  /// Adds the file that JavaScript knows by `number`, unless its header is longer than `head`.
  bool add_file(const std::string& name, int number, uint64_t size, formats::Bytes head);
  /// The names of the further files, if the one added so far is the first of a split model.
  std::vector<std::string> later_splits(const std::string& name) const;
  /// Reads the files, which may have been added in any order.
  Json load(const std::string& name, LanguageModelOptions options);
  /// Compiles one more class of steps. Returns false once the model is ready.
  bool compile_next();

  /// Gives the tokenizer by its address, as it is large. That holds until the next such call.
  Json text_format();

  /// The new tokens, and whether the device has caught up with the last `compile_next`.
  Json advance();

 private:
  engine::GpuEngine engine_;
  std::vector<llm::GgufFile> files_;
  std::optional<llm::Generator> generator_;
  std::optional<Readback> compiled_;
  TextFormat text_format_;
};

}  // namespace weft::web
