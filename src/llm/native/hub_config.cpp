#include "llm/native/hub_config.h"

#include <cmath>

#include "base/error.h"
#include "base/limits.h"

namespace weft::llm {
namespace {

constexpr auto kHubArchitectures =
    std::to_array<std::string_view>({"llama", "mistral", "smollm3", "qwen2", "qwen3", "qwen3_moe",
                                     "qwen3_5", "qwen3_5_text", "gemma3", "gemma3_text", "mamba"});

/// The settings that a file may leave out, as the published Gemma 3 does, with transformers'
/// values.
Json defaults_of(std::string_view name) {
  if (name.starts_with("gemma3")) {
    return {{"num_attention_heads", 8},
            {"num_key_value_heads", 4},
            {"head_dim", 256},
            {"query_pre_attn_scalar", 256},
            {"num_hidden_layers", 26},
            {"max_position_embeddings", 131072},
            {"sliding_window", 4096},
            {"rope_theta", 1e6},
            {"hidden_activation", "gelu_pytorch_tanh"}};
  }
  if (name.starts_with("qwen3_5")) return {{"head_dim", 256}, {"partial_rotary_factor", 0.25}};
  if (name == "qwen3") return {{"head_dim", 128}};
  if (name == "mistral") return {{"sliding_window", 4096}};
  if (name == "smollm3") return {{"rope_theta", 2e6}};
  return Json::object();
}

Rope read_hub_rope(const Settings& model, const Settings& own, const Config& config, double base) {
  const double share =
      own.number("partial_rotary_factor", model.number("partial_rotary_factor", 1));
  Rope rope(static_cast<int64_t>(static_cast<double>(config.head_size) * std::min(share, 1.0)),
            own.number("rope_theta", base));
  const std::string type = own.text("rope_type", own.text("type", "default"));
  const auto context = static_cast<double>(config.context);
  const double original = own.number("original_max_position_embeddings", context);
  if (type == "linear") {
    rope.scale_linearly(own.number("factor"));
  } else if (type == "llama3") {
    rope.scale_as_llama3({own.number("factor"), original, own.number("low_freq_factor"),
                          own.number("high_freq_factor")});
  } else if (type == "yarn") {
    const double factor = own.number("factor", context / original);
    rope.scale_as_yarn({factor, original, own.number("beta_slow", 1), own.number("beta_fast", 32)},
                       own.flag("truncate", true));
    const std::array weights{own.number("mscale", 0), own.number("mscale_all_dim", 0)};
    if (weights[0] > 0 && weights[1] > 0) {
      rope.amplitude = yarn_amplitude(factor, weights[0]) / yarn_amplitude(factor, weights[1]);
    }
    rope.amplitude = own.number("attention_factor", rope.amplitude);
  } else if (type != "default" &&
             type != "dynamic") {  // Dynamic scaling starts beyond the context.
    fail(ErrorKind::Unsupported, "the rope scaling '{}' is not supported", type);
  }
  return rope;
}

void read_ropes(const Settings& model, Config& config, bool is_gemma) {
  const Settings all =
      model.section(model.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  config.ropes = {read_hub_rope(model,
                                all.has("full_attention") ? all.section("full_attention") : all,
                                config, model.number("rope_theta", 1e4))};
  if (!is_gemma) return;
  config.ropes.push_back(read_hub_rope(model, all.section("sliding_attention"), config,
                                       model.number("rope_local_base_freq", 1e4)));
}

void read_layers(const Settings& model, Config& config, bool is_gemma) {
  const std::string& name = config.architecture;
  const bool has_windows = model.flag("use_sliding_window", is_gemma || name == "mistral");
  const int64_t window = has_windows ? model.size("sliding_window", 0, 0) : 0;
  const Json::array_t& types = model.list("layer_types");
  const Json::array_t& roped = model.list("no_rope_layers");  // One stands for a rope.
  for (int64_t i = 0; Config::Layer& layer : config.layers) {
    const bool has_rope =
        i < std::ssize(roped)
            ? roped[i] != 0
            : name != "smollm3" || (i + 1) % model.size("no_rope_layer_interval", 4) != 0;
    bool slides = name != "smollm3" || !has_rope;
    if (name == "qwen2" || name == "qwen3") slides = i >= model.size("max_window_layers", 28, 0);
    if (is_gemma) slides = (i + 1) % model.size("sliding_window_pattern", 6) != 0;
    if (i < std::ssize(types)) slides = types[i] == "sliding_attention";
    layer = {slides ? window : 0, is_gemma && slides ? 1 : 0};
    if (!has_rope) layer.rope.reset();
    ++i;
  }
}

}  // namespace

Config read_hub_config(const Json& file) {
  const Settings outer(file);
  Config config{.architecture = outer.text("model_type"), .stores_log_rates = true};
  const std::string& name = config.architecture;
  check_architecture(name, kHubArchitectures);
  if (outer.has("quantization_config")) {
    fail(ErrorKind::Unsupported,
         "weights quantised by '{}' are not supported; use the original model, or a GGUF",
         outer.section("quantization_config").text("quant_method", "another library"));
  }
  Json values = defaults_of(name);
  outer.section("text_config");  // It must be an object.
  values.update(outer.has("text_config") ? *outer.find("text_config") : file);
  const Settings model(values);
  if (model.size("num_hidden_layers") > kMaxLayers)
    model.refuse("num_hidden_layers", "at most 1024");
  config.layers.resize(model.size("num_hidden_layers"));
  const std::string activation = model.text("hidden_activation", model.text("hidden_act", "silu"));
  config.uses_gelu = activation == "gelu_pytorch_tanh";
  if (activation != "silu" &&
      (!config.uses_gelu || name == "mamba" || name.starts_with("qwen3_5"))) {
    fail(ErrorKind::Unsupported, "the activation '{}' is not supported", activation);
  }
  if (name == "mamba") {
    config.context = 1 << 20;
    config.epsilon = model.number("layer_norm_epsilon", 1e-5);
    return config;
  }
  if (model.flag("use_bidirectional_attention", false)) {
    fail(ErrorKind::Unsupported, "a model with bidirectional attention cannot generate text");
  }
  const bool is_gemma = name.starts_with("gemma3");
  config.context = model.size("max_position_embeddings", 2048);
  config.epsilon = model.number("rms_norm_eps", 1e-6);
  config.scales_embedding = is_gemma;
  config.logit_softcap = model.number("final_logit_softcapping", 0);
  config.heads = model.size("num_attention_heads");
  config.cached_heads = model.size("num_key_value_heads", config.heads);
  config.head_size =
      model.has("head_dim") ? model.size("head_dim") : model.size("hidden_size") / config.heads;
  config.attention_scale =
      1 / std::sqrt(model.number("query_pre_attn_scalar", static_cast<double>(config.head_size)));
  config.chosen_experts = model.size("num_experts_per_tok", 0, 0);
  config.normalises_routing = model.flag("norm_topk_prob", false);
  if (name.starts_with("qwen3_5")) {
    config.gates_attention = true;
    config.key_heads = model.size("linear_num_key_heads", 16);
    config.key_size = model.size("linear_key_head_dim", 128);
  }
  if (is_gemma || config.gates_attention) config.norm_offset = 1;
  read_ropes(model, config, is_gemma);
  read_layers(model, config, is_gemma);
  return config;
}

}  // namespace weft::llm
