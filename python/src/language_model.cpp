#include <weft/llm.h>

#include "bindings.h"

namespace weft::python {
namespace {

GenerateOptions to_generate_options(nb::handle given) {
  GenerateOptions options;
  const auto read = [&]<typename T>(const char* name, T& field) {
    if (!nb::try_cast(given.attr(name), field)) {
      throw nb::type_error(
          ("the option '" + std::string(name) + "' has the wrong type, or is too large").c_str());
    }
  };
  read("max_tokens", options.max_tokens);
  read("temperature", options.temperature);
  read("top_k", options.top_k);
  read("top_p", options.top_p);
  read("min_p", options.min_p);
  read("presence_penalty", options.presence_penalty);
  read("frequency_penalty", options.frequency_penalty);
  read("repetition_penalty", options.repetition_penalty);
  read("seed", options.seed);
  read("stop_tokens", options.stop_tokens);
  read("logprobs", options.logprobs);
  return options;
}

}  // namespace

void bind_language_model(nb::module_& module) {
  nb::class_<LanguageModel>(module, "LanguageModel")
      .def(
          "__init__",
          [](LanguageModel* self, const PathLike& path, const Device& device, int64_t context,
             int max_sequences, int64_t cache_tokens, const std::string& quantize,
             const std::optional<std::string>& precision, const OnProgress& on_progress) {
            LanguageModelOptions options{context, max_sequences,  cache_tokens, quantize,
                                         {},      report_progress};
            if (precision)
              options.precision = choose<Precision>("precision", *precision, {"f32", "f16"});
            new (self) LanguageModel(interruptibly(
                [=, file = to_path(path)] { return LanguageModel::load(file, device, options); },
                {on_progress}));
          },
          "path"_a, "device"_a, "context"_a, "max_sequences"_a, "cache_tokens"_a, "quantize"_a,
          "precision"_a.none(), "on_progress"_a.none())
      .def("info", &LanguageModel::info)
      .def("text_format", gil_free(&LanguageModel::text_format))
      .def("statistics", gil_free(&LanguageModel::statistics))
      .def(
          "submit",
          [](const LanguageModel& self, const Tokens& prompt, nb::handle options) {
            return without_gil(
                [&, read = to_generate_options(options)] { return self.submit(prompt, read); });
          },
          "prompt"_a, "options"_a)
      .def("step", gil_free(&LanguageModel::step))
      .def("cancel", gil_free(&LanguageModel::cancel), "request"_a)
      .def(
          "logits",
          [](const LanguageModel& self, const Tokens& tokens) {
            return to_numpy(interruptibly([=] { return self.logits(tokens); }, {}),
                            Elements::Copied);
          },
          "tokens"_a);
}

}  // namespace weft::python
