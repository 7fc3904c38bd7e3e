#include "web/wasm/llm/session.h"

#include <algorithm>
#include <cmath>

#include "base/error_context.h"
#include "llm/settings.h"
#include "web/wasm/remote.h"
#include "web/wasm/reports.h"

namespace weft::web {
namespace {

int64_t split_setting(const llm::GgufFile& file, std::string_view key) {
  return llm::Settings(file.header.metadata, "split.").size(key, 0, 0);
}

void put_in_order(std::vector<llm::GgufFile>& files) {
  std::vector<llm::GgufFile> ordered(files.size());
  for (llm::GgufFile& file : files) {
    const int64_t count = std::max<int64_t>(split_setting(file, "count"), 1);
    const int64_t place = split_setting(file, "no");
    if (count != std::ssize(files)) {
      fail(ErrorKind::InvalidFile, "the model has {} {}, and was given as {}", count,
           count == 1 ? "file" : "files", files.size());
    }
    if (place >= count || ordered[place].array) {
      fail(ErrorKind::InvalidFile, "the files are not the {} parts of one model", count);
    }
    ordered[place] = std::move(file);
  }
  files = std::move(ordered);
}

/// JSON has no minus infinity.
Json logprob_json(float logprob) { return std::isfinite(logprob) ? Json(logprob) : Json(); }

Json event_json(const llm::Event& event) {
  if (event.finish == Finish::Failed) {
    return Json::object(
        {{"request", event.request}, {"error", error_json(event.error_kind, event.error)}});
  }
  const auto candidate_json = [](const std::pair<Token, float>& candidate) {
    return Json::object({{"token", candidate.first}, {"logprob", logprob_json(candidate.second)}});
  };
  return Json::object({
      {"request", event.request},
      {"token", event.token},
      {"finish", static_cast<int>(event.finish)},
      {"logprob", logprob_json(event.logprob)},
      {"topLogprobs", Json::array(event.top_logprobs, candidate_json)},
      {"reusedTokens", event.reused_tokens},
  });
}

}  // namespace

LanguageSession::LanguageSession(std::unique_ptr<device::Device> device)
    : engine_(std::move(device),
              {.on_warning = [](std::string_view message) { emit("warning", message); }},
              runtime::Waiting::Forbidden) {}

bool LanguageSession::add_file(const std::string& name, int number, uint64_t size,
                               formats::Bytes head) {
  std::optional<formats::Gguf> header =
      with_context(name, [&] { return formats::decode_gguf(head, size); });
  if (!header) return false;
  const auto array = [number](DType dtype, const Shape& shape, uint64_t offset, size_t length) {
    const FileBytes remote = remote_bytes(number, offset, length);
    return remote.array(dtype, shape, remote.bytes);
  };
  files_.push_back({std::move(*header), size, array});
  return true;
}

std::vector<std::string> LanguageSession::later_splits(const std::string& name) const {
  return with_context(name, [&] { return llm::later_splits(name, files_.front().header); });
}

Json LanguageSession::load(const std::string& name, LanguageModelOptions options) {
  options.on_progress = [](const Progress& progress) { emit("progress", to_json(progress)); };
  llm::Checkpoint checkpoint = with_context(name, [&] {
    put_in_order(files_);
    return llm::read_gguf_checkpoint(name, std::move(files_));
  });
  const LanguageModelInfo& info =
      generator_.emplace(std::move(checkpoint), engine_, options).info();
  return Json::object({{"architecture", info.architecture},
                       {"vocabulary", info.vocabulary},
                       {"context", info.context},
                       {"stopTokens", Json::array(info.stop_tokens)}});
}

bool LanguageSession::compile_next() {
  if (generator().compile_next()) return true;
  compiled_ = engine_.fence();
  return false;
}

Json LanguageSession::text_format() {
  text_format_ = generator().text_format();
  return Json::object({{"tokenizer", reinterpret_cast<uintptr_t>(text_format_.tokenizer.c_str())},
                       {"chatTemplate", text_format_.chat_template},
                       {"bosToken", text_format_.bos_token},
                       {"eosToken", text_format_.eos_token}});
}

Json LanguageSession::advance() {
  engine_.synchronize();
  if (compiled_ && compiled_->is_ready()) {
    std::exchange(compiled_, std::nullopt).value().arrays();  // Throws if the device failed.
  }
  return Json::object(
      {{"isCompiled", !compiled_}, {"events", Json::array(generator().advance(), event_json)}});
}

}  // namespace weft::web
