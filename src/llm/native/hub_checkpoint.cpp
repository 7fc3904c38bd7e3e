#include "llm/native/hub_checkpoint.h"

#include <regex>

#include "base/error_context.h"
#include "base/os/file_image.h"
#include "base/os/files.h"
#include "base/os/model_files.h"
#include "base/placeholder.h"
#include "formats/safetensors.h"
#include "formats/shard_index.h"
#include "llm/native/hub_config.h"

namespace weft::llm {
namespace {

/// transformers' name for a module or a tensor, and GGUF's.
constexpr std::pair<std::string_view, std::string_view> kGgufNames[] = {
    {"embed_tokens", "token_embd"},
    {"embeddings", "token_embd"},
    {"embedding", "token_embd"},
    {"norm_f", "output_norm"},
    {"lm_head", "output"},
    {"input_layernorm", "attn_norm"},
    {"pre_feedforward_layernorm", "ffn_norm"},
    {"post_feedforward_layernorm", "post_ffw_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"mlp.gate", "ffn_gate_inp"},
    {"mlp.experts.gate_proj", "ffn_gate_exps"},
    {"mlp.experts.up_proj", "ffn_up_exps"},
    {"mlp.experts.down_proj", "ffn_down_exps"},
    {"mlp.experts.gate_up_proj", "ffn_gate_up_exps"},
    {"linear_attn.in_proj_qkv", "attn_qkv"},
    {"linear_attn.in_proj_z", "attn_gate"},
    {"linear_attn.in_proj_a", "ssm_alpha"},
    {"linear_attn.in_proj_b", "ssm_beta"},
    {"linear_attn.conv1d", "ssm_conv1d"},
    {"linear_attn.dt_bias", "ssm_dt.bias"},
    {"linear_attn.A_log", "ssm_a"},
    {"linear_attn.norm", "ssm_norm"},
    {"linear_attn.out_proj", "ssm_out"},
    {"mixer.in_proj", "ssm_in"},
    {"mixer.conv1d", "ssm_conv1d"},
    {"mixer.x_proj", "ssm_x"},
    {"mixer.dt_proj", "ssm_dt"},
    {"mixer.A_log", "ssm_a"},
    {"mixer.D", "ssm_d"},
    {"mixer.out_proj", "ssm_out"},
};

struct Renamed {
  std::string name;  // Empty for a tensor that text does not need.
  std::optional<size_t> expert;
};

/// An unknown name stays, so that the error about unused tensors can show it.
Renamed rename(const std::string& name, const Config& config) {
  constexpr size_t kLongestName = 256;  // Matching a regex takes stack for each character.
  static const std::regex kUnneeded(
      R"(^(model\.)?(vision_tower|visual|multi_modal_projector|mtp)\.|\.inv_freq$)");
  static const std::regex kParts(
      R"((?:(?:model|language_model|backbone)\.)*(?:layers\.(\d+)\.)?(?:(mlp\.experts\.)(\d{1,4})\.)?)"
      R"((.*?)(\.weight|\.bias)?)");
  std::smatch match;
  if (name.size() > kLongestName || !std::regex_match(name, match, kParts)) return {name};
  if (std::regex_search(name, kUnneeded)) return {};
  const std::string layer = match[1].matched ? "blk." + match.str(1) + "." : "";
  std::string module = match.str(2) + match.str(4);
  if (const auto* known =
          std::ranges::find(kGgufNames, module, [](const auto& each) { return each.first; });
      known != std::end(kGgufNames)) {
    module = known->second;
  } else if (module == "norm") {
    module = layer.empty() ? "output_norm" : "attn_norm";
  } else if (module == "post_attention_layernorm") {
    module = config.architecture.starts_with("gemma3") ? "post_attention_norm" : "ffn_norm";
  } else {
    return {name};
  }
  const std::string suffix =
      module.ends_with("_exps") && !match[5].matched ? ".weight" : match.str(5);
  return {layer + module + suffix,
          match[3].matched ? std::optional<size_t>(std::stoul(match.str(3))) : std::nullopt};
}

class HubFolder {
 public:
  explicit HubFolder(const std::string& path) : prefix_(path + "/") {}

  bool has(const std::string& name) const { return !real_path(prefix_ + name).empty(); }

  std::string text(const std::string& name) const {
    const FileImage file(prefix_ + name);
    check_not_placeholder(file.head(kSignatureBytes), name);
    return std::string(formats::as_text(file.bytes()));
  }

  /// Empty if there is no such file.
  Json json(const std::string& name) const {
    return has(name) ? formats::parse_object(text(name), name) : Json::object();
  }

  NamedArrays arrays() const {
    const std::string single = "model.safetensors";
    const std::string index = single + ".index.json";
    if (has(single)) return read_shard(single);
    if (!has(index))
      fail(ErrorKind::InvalidFile, "there is no {}; other formats of weights are not read", single);
    NamedArrays all;
    for (const auto& [shard, names] :
         formats::decode_shard_index(formats::as_bytes(text(index))).shards) {
      all.merge(read_shard(shard));
    }
    return all;
  }

 private:
  NamedArrays read_shard(const std::string& name) const {
    return with_context(name, [&] {
      const FileBytes file = open_beside(prefix_ + "config.json", name);
      check_not_placeholder(file.bytes, "the file");
      file.deferred->load(
          file.bytes.first(std::min(formats::header_end(file.bytes), file.bytes.size())));
      NamedArrays arrays = formats::decode_safetensors(file.bytes, file.owner).arrays;
      for (auto& [key, array] : arrays) array = DeferredBytes::defer(array, file.deferred);
      return arrays;
    });
  }

  std::string prefix_;
};

void add_tensor(Checkpoint& checkpoint, const std::string& name, const Array& array) {
  const auto [known_as, expert] = rename(name, checkpoint.config);
  if (known_as.empty()) return;
  if (!is_float(array.dtype()) || array.size() == 0) {
    fail(ErrorKind::Unsupported, "tensor '{}' is empty, or not of floats", name);
  }
  StoredTensor& tensor = checkpoint.tensors[known_as];
  tensor.parts.resize(std::max(tensor.parts.size(), expert.value_or(0) + 1));
  tensor.parts[expert.value_or(0)] = array;
  tensor.shape = array.shape();
  if (expert) tensor.shape.insert(tensor.shape.begin(), std::ssize(tensor.parts));
}

Tokens hub_stop_tokens(const HubFolder& folder, const Json& config) {
  const Json generation = folder.json("generation_config.json");
  Tokens stops;
  for (const Settings& settings :
       {Settings(generation), Settings(config), Settings(config).section("text_config")}) {
    const Json* given = settings.find("eos_token_id");
    if (given == nullptr) continue;
    for (const Json& id : *given) {  // A number iterates as a list of itself.
      if (!id.is_number_integer()) settings.refuse("eos_token_id", "a token, or a list of tokens");
      stops.push_back(id.get<Token>());
    }
    break;
  }
  return stops;
}

TextFormat hub_text_format(const HubFolder& folder) {
  if (!folder.has("tokenizer.json")) fail(ErrorKind::InvalidFile, "there is no tokenizer.json");
  const Json file = folder.json("tokenizer_config.json");
  const Settings settings(file);
  const auto token = [&](std::string_view key) {
    const bool is_described = settings.has(key) && settings.find(key)->is_object();
    return is_described ? settings.section(key).text("content") : settings.text(key, "");
  };
  TextFormat format{folder.text("tokenizer.json"), "", token("bos_token"), token("eos_token")};
  const Json* stated = settings.find("chat_template");
  if (folder.has("chat_template.jinja")) {
    format.chat_template = folder.text("chat_template.jinja");
  } else if (stated == nullptr || !stated->is_array()) {
    format.chat_template = settings.text("chat_template", "");
  } else {
    for (const Json& named : *stated) {
      if (Settings(named).text("name") == "default")
        format.chat_template = Settings(named).text("template");
    }
  }
  return format;
}

}  // namespace

Checkpoint read_hub_checkpoint(const std::string& folder) {
  const HubFolder files(folder);
  if (!files.has("config.json")) {
    fail(ErrorKind::InvalidFile,
         "there is no config.json; if the folder has a .gguf file, give that file");
  }
  const Json config = files.json("config.json");
  Checkpoint checkpoint{
      .name = folder,
      .config = with_context("config.json", [&] { return read_hub_config(config); }),
      .stop_tokens = hub_stop_tokens(files, config),
      .text_format = [files] { return hub_text_format(files); }};
  for (const auto& [name, array] : files.arrays()) add_tensor(checkpoint, name, array);
  return checkpoint;
}

}  // namespace weft::llm
