#include "llm/gguf_checkpoint.h"

#include <cmath>

#include "base/array.h"
#include "base/error_context.h"
#include "base/limits.h"
#include "graph/ops/ggml.h"
#include "llm/gguf_tokenizer.h"

namespace weft::llm {
namespace {

constexpr auto kGgufArchitectures = std::to_array<std::string_view>(
    {"llama", "smollm3", "qwen2", "qwen3", "qwen3moe", "qwen35", "gemma3", "mamba"});

Rope read_gguf_rope(const Settings& settings, const Config& config) {
  Rope rope(settings.size("rope.dimension_count", config.head_size),
            settings.number("rope.freq_base", 1e4));
  const std::string type = settings.text("rope.scaling.type", "linear");
  const double factor =
      settings.number("rope.scaling.factor", settings.number("rope.scale_linear", 0));
  if (type == "none" || factor == 0) return rope;
  if (type == "linear") {
    rope.scale_linearly(factor);
  } else if (type == "yarn") {
    const auto context = settings.size("rope.scaling.original_context_length", config.context);
    rope.scale_as_yarn(
        {factor, static_cast<double>(context), settings.number("rope.scaling.yarn_beta_slow", 1),
         settings.number("rope.scaling.yarn_beta_fast", 32)},
        /*rounds=*/true);
    rope.amplitude = settings.number("rope.scaling.yarn_attn_factor", rope.amplitude) *
                     settings.number("rope.scaling.attn_factor", 1);
  } else {
    fail(ErrorKind::Unsupported, "the rope scaling '{}' is not supported", type);
  }
  return rope;
}

/// Gemma's layers with a window have an unscaled rope of their own.
void read_gemma(const Settings& settings, Config& config) {
  constexpr size_t kLayersOf27B = 62;  // GGUF does not store that this size scales by its width.
  if (config.layers.size() == kLayersOf27B) {
    config.attention_scale = std::sqrt(static_cast<double>(config.heads) /
                                       static_cast<double>(settings.size("embedding_length")));
  }
  config.scales_embedding = config.uses_gelu = true;
  config.ropes.emplace_back(2 * std::ssize(config.ropes[0].frequencies),
                            settings.number("rope.freq_base_swa", 1e4));
  constexpr std::string_view kPattern = "attention.sliding_window_pattern";
  const bool is_listed = settings.has(kPattern) && settings.find(kPattern)->is_array();
  for (size_t i = 0; Config::Layer& layer : config.layers) {
    const bool slides =
        is_listed ? i < settings.list(kPattern).size() && settings.list(kPattern)[i] == true
                  : (i + 1) % settings.size(kPattern, 6) != 0;
    layer = slides && layer.window > 0 ? Config::Layer{layer.window, 1} : Config::Layer{};
    ++i;
  }
}

Config read_gguf_config(const Json& metadata) {
  Config config{.architecture = Settings(metadata).text("general.architecture"),
                .tiles_value_heads = true};
  const std::string& name = config.architecture;
  check_architecture(name, kGgufArchitectures);
  const Settings settings(metadata, name + ".");
  const int64_t layers = settings.size("block_count") - settings.size("nextn_predict_layers", 0, 0);
  if (layers < 1 || layers > kMaxLayers) settings.refuse("block_count", "from 1 to 1024");
  config.layers.assign(layers, {settings.size("attention.sliding_window", 0, 0)});
  config.context = settings.size("context_length");
  config.epsilon = settings.number("attention.layer_norm_rms_epsilon");
  if (name == "mamba") {
    if (settings.flag("ssm.dt_b_c_rms", false))
      check_architecture("falcon_mamba", kGgufArchitectures);
    return config;
  }
  config.heads = settings.size("attention.head_count");
  config.cached_heads = settings.size("attention.head_count_kv", config.heads);
  config.head_size =
      settings.size("attention.key_length", settings.size("embedding_length") / config.heads);
  config.attention_scale = 1 / std::sqrt(config.head_size);
  config.ropes = {read_gguf_rope(settings, config)};
  config.logit_softcap = settings.number("final_logit_softcapping", 0);
  config.chosen_experts = settings.size("expert_used_count", 0, 0);
  config.normalises_routing = settings.flag("expert_weights_norm", true);
  // The converter reorders these models' queries and keys, so that a pair is two neighbours.
  if (name == "llama" || name == "smollm3") config.rotary_layout = ops::RotaryLayout::Interleaved;
  for (int64_t i = 3; name == "smollm3" && i < layers; i += 4) config.layers[i].rope.reset();
  if (name == "gemma3") read_gemma(settings, config);
  if (name == "qwen35") {
    config.gates_attention = true;
    config.key_heads = settings.size("ssm.group_count");
    config.key_size = settings.size("ssm.state_size");
  }
  config.attention_scale = settings.number("attention.scale", config.attention_scale);
  return config;
}

StoredTensor locate(const formats::GgufTensor& tensor, const GgufFile& file) {
  constexpr std::pair<std::string_view, DType> kFloats[] = {
      {"f32", DType::F32}, {"f16", DType::F16}, {"bf16", DType::BF16}};
  StoredTensor stored{tensor.shape, tensor.type};
  DType dtype = DType::U8;
  Shape shape = tensor.shape;
  if (const auto block = ops::find_ggml_block(tensor.type)) {
    if (shape.back() % block->elements != 0) {
      fail(ErrorKind::InvalidFile, "its rows of {} are not whole blocks of {}", shape.back(),
           tensor.type);
    }
    shape.back() = shape.back() / block->elements * block->bytes;
  } else {
    const auto* found =
        std::ranges::find(kFloats, tensor.type, [](const auto& each) { return each.first; });
    if (found == std::end(kFloats)) {
      fail(ErrorKind::Unsupported,
           "the type {} is not supported; choose another quantisation, such as Q4_K_M",
           tensor.type);
    }
    dtype = found->second;
    stored.format = {};
  }
  const std::optional<size_t> length = byte_count(dtype, shape);
  if (!length || *length > file.size - tensor.offset) formats::refuse_damaged();
  stored.parts = {file.array(dtype, shape, tensor.offset, *length)};
  return stored;
}

/// Empty for the layers that predict further tokens, which decoding does not use.
std::string canonical_name(const std::string& name, const Config& config) {
  if (name.starts_with("blk.") && std::strtoull(&name[4], nullptr, 10) >= config.layers.size() &&
      config.architecture == "qwen35") {
    return "";
  }
  // Gemma's norm of that name comes before the residual sum, and Qwen's after it.
  constexpr std::string_view kNorm = "post_attention_norm.weight";
  if (config.architecture != "qwen35" || !name.ends_with(kNorm)) return name;
  return name.substr(0, name.size() - kNorm.size()) + "ffn_norm.weight";
}

std::string split_suffix(int64_t number, int64_t count) {
  const auto padded = [](int64_t value) { return std::to_string(value + 100000).substr(1); };
  return fmt::format("-{}-of-{}.gguf", padded(number), padded(count));
}

}  // namespace

std::vector<std::string> later_splits(const std::string& name, const formats::Gguf& first) {
  const Settings settings(first.metadata, "split.");
  const int64_t count = settings.size("count", 1, 0);
  if (count <= 1) return {};
  if (count > UINT16_MAX) settings.refuse("count", "at most 65535");
  const std::string suffix = split_suffix(1, count);
  const size_t place = name.rfind(suffix);
  if (settings.size("no", 0, 0) != 0 || place == std::string::npos) {
    fail(ErrorKind::InvalidFile, "this is one of {} files; give the first, whose name ends in {}",
         count, suffix);
  }
  std::vector<std::string> names;
  for (int64_t i = 2; i <= count; ++i) {
    names.push_back(std::string(name).replace(place, suffix.size(), split_suffix(i, count)));
  }
  return names;
}

Checkpoint read_gguf_checkpoint(std::string name, std::vector<GgufFile> files) {
  const auto metadata = std::make_shared<const Json>(std::move(files.front().header.metadata));
  Checkpoint checkpoint{.name = std::move(name),
                        .config = read_gguf_config(*metadata),
                        .stop_tokens = gguf_stop_tokens(*metadata),
                        .text_format = [metadata] { return gguf_text_format(*metadata); }};
  for (const GgufFile& file : files) {
    for (const formats::GgufTensor& tensor : file.header.tensors) {
      const std::string known_as = canonical_name(tensor.name, checkpoint.config);
      if (known_as.empty()) continue;
      with_context(fmt::format("tensor '{}'", tensor.name), [&] {
        if (!checkpoint.tensors.emplace(known_as, locate(tensor, file)).second) {
          fail(ErrorKind::InvalidFile, "it is given twice");
        }
      });
    }
  }
  return checkpoint;
}

}  // namespace weft::llm
