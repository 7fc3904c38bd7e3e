// The functions that weft-llm.wasm exports. A number that is NaN stands for an absent option.

#include <cmath>

#include "web/wasm/calls.h"
#include "web/wasm/llm/session.h"
#include "web/wasm/reports.h"
#include "web/wasm/webgpu_device.h"

namespace weft::web {
namespace {

std::optional<LanguageSession> the_session;

LanguageSession& session() { return the_session.value(); }

template <typename T>
void set_if_given(T& option, double value) {
  if (!std::isnan(value)) option = static_cast<T>(value);
}

template <typename T>
void set_if_given(std::optional<T>& option, double value) {
  if (!std::isnan(value)) option = static_cast<T>(value);
}

Tokens to_tokens(const double* numbers, size_t count) { return {numbers, numbers + count}; }

}  // namespace

WEFT_EXPORT weft_open_webgpu(const char* name, const char* vendor, bool is_fallback) {
  return answer([&] {
    the_session.emplace(device::browser::open(name, vendor, is_fallback));
    return to_json(session().engine().info());
  });
}

WEFT_EXPORT weft_has_timestamps() {
  return answer([] { return session().engine().has_timestamps(); });
}

WEFT_EXPORT weft_memory() {
  return answer([] { return to_json(session().engine().memory()); });
}

/// `block` holds the first bytes of the file.
WEFT_EXPORT weft_add_file(const char* name, int number, double file_size, std::byte* block,
                          size_t size) {
  return answer([&] {
    return session().add_file(name, number, static_cast<uint64_t>(file_size),
                              adopt(block, size).bytes);
  });
}

WEFT_EXPORT weft_later_splits(const char* name) {
  return answer([&] { return Json::array(session().later_splits(name)); });
}

/// `bits` is the precision: 16, 32, or zero for the default.
WEFT_EXPORT weft_load(const char* name, const char* quantize, int bits, double context,
                      double max_sequences, double cache_tokens) {
  return answer([&] {
    LanguageModelOptions options{.quantize = quantize};
    if (bits != 0) options.precision = bits == 16 ? Precision::F16 : Precision::F32;
    set_if_given(options.context, context);
    set_if_given(options.max_sequences, max_sequences);
    set_if_given(options.cache_tokens, cache_tokens);
    return session().load(name, options);
  });
}

WEFT_EXPORT weft_compile_next() {
  return answer([] { return session().compile_next(); });
}

WEFT_EXPORT weft_text_format() {
  return answer([] { return session().text_format(); });
}

WEFT_EXPORT weft_submit(const double* prompt, size_t length, bool has_stops, const double* stops,
                        size_t stop_count, double max_tokens, double temperature, double top_k,
                        double top_p, double min_p, double presence_penalty,
                        double frequency_penalty, double repetition_penalty, double seed,
                        double logprobs) {
  return answer([&] {
    GenerateOptions options;
    if (has_stops) options.stop_tokens = to_tokens(stops, stop_count);
    set_if_given(options.max_tokens, max_tokens);
    set_if_given(options.temperature, temperature);
    set_if_given(options.top_k, top_k);
    set_if_given(options.top_p, top_p);
    set_if_given(options.min_p, min_p);
    set_if_given(options.presence_penalty, presence_penalty);
    set_if_given(options.frequency_penalty, frequency_penalty);
    set_if_given(options.repetition_penalty, repetition_penalty);
    set_if_given(options.seed, seed);
    set_if_given(options.logprobs, logprobs);
    return session().generator().submit({to_tokens(prompt, length), options});
  });
}

WEFT_EXPORT weft_cancel(double request) {
  return perform([&] { session().generator().cancel(static_cast<int64_t>(request)); });
}

WEFT_EXPORT weft_advance() {
  return answer([] { return session().advance(); });
}

}  // namespace weft::web
