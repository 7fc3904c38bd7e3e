#include "llm/gguf_tokenizer.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.h"

namespace weft::llm {
namespace {

enum TokenType : uint8_t { Normal = 1, Unknown, Control, UserDefined };

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// GGUF stores only a name for how a byte-level BPE cuts text into words.
struct WordRule {
  std::array<std::string_view, 5> names;
  std::array<std::string_view, 4> patterns;  // Each cuts the pieces that the last one left.
  bool composes = false;                     // To Unicode's NFC.
  bool looks_up_words = false;  // A word in the vocabulary is one token, whatever the merges say.
};

constexpr WordRule kWordRules[] = {
    {{"default"}, {R"([\p{P}\$\+<=>\^~\|]+)", kGpt2Words, R"(\p{N}+)", "[0-9][0-9][0-9]"}},
    {{"gpt-2", "phi-2"}, {kGpt2Words}},
    {{"mpt", "olmo"}, {kGpt2Words}, true},
    {{"smollm", "starcoder", "refact"}, {R"(\p{N})", kGpt2Words}},
    {{"llama3", "llama-v3", "llama-bpe", "falcon3"}, {kLlama3Words}, false, true},
    {{"smaug-bpe", "dbrx"}, {kLlama3Words}},
    {{"qwen2", "deepseek-r1-qwen"}, {kQwen2Words}, true},
    {{"qwen35"}, {kQwen35Words}, true},
    {{"tekken"}, {kTekkenWords}, false, true},
};

constexpr std::string_view kSpaceMark = "\xe2\x96\x81";  // SentencePiece's, U+2581.

class Vocabulary {
 public:
  explicit Vocabulary(const Json& metadata) : settings(metadata, "tokenizer.ggml.") {
    const Json::array_t& types = settings.list("token_type");
    for (const Json& token : settings.list("tokens")) {
      if (!token.is_string()) settings.refuse("tokens", "a list of strings");
      const size_t id = texts_.size();
      texts_.push_back(token.get_ref<const std::string&>());
      types_.push_back(id < types.size() && types[id].is_number_integer() ? types[id].get<int>()
                                                                          : Normal);
    }
  }

  Token size() const { return static_cast<Token>(texts_.size()); }
  std::string_view text(Token id) const { return texts_[id]; }
  int type(Token id) const { return types_[id]; }

  /// Some files do not mark the tokens of their chat format as control tokens.
  bool is_special(Token id) const {
    const bool is_marker = text(id).starts_with("<|") && text(id).ends_with("|>");
    return type(id) == Control || type(id) == Unknown || (type(id) == UserDefined && is_marker);
  }

  /// `role` is "bos", "eos" or the like.
  std::optional<Token> find(std::string_view role) const {
    const Json* id = settings.find(std::string(role) + "_token_id");
    const bool is_valid = id != nullptr && id->is_number_integer() && *id >= 0 && *id < size();
    return is_valid ? std::optional(id->get<Token>()) : std::nullopt;
  }

  std::string text_of(std::string_view role) const {
    const std::optional<Token> id = find(role);
    return id ? std::string(text(*id)) : "";
  }

  Settings settings;

 private:
  std::vector<std::string_view> texts_;
  std::vector<int> types_;
};

Json typed(std::string_view type, Json fields = Json::object()) {
  fields["type"] = type;
  return fields;
}

Json replacing(std::string_view from, std::string_view to) {
  return typed("Replace", {{"pattern", {{"String", from}}}, {"content", to}});
}

/// Returns whether texts begin with the BOS token, where the file does not say.
bool describe_byte_level(const Vocabulary& vocabulary, Json& tokenizer) {
  const std::string name = vocabulary.settings.text("pre", "default");
  const auto* rule = std::ranges::find_if(
      kWordRules, [&](const WordRule& each) { return std::ranges::count(each.names, name) > 0; });
  if (rule == std::end(kWordRules)) {
    fail(ErrorKind::Unsupported, "the pre-tokenizer '{}' is not supported", name);
  }
  const Json bytes = typed(
      "ByteLevel", {{"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}});
  Json steps = Json::array();
  for (const std::string_view pattern : rule->patterns) {
    if (pattern.empty()) continue;
    steps.push_back(typed(
        "Split", {{"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}, {"invert", false}}));
  }
  steps.push_back(bytes);
  tokenizer["normalizer"] = rule->composes ? typed("NFC") : Json();
  tokenizer["pre_tokenizer"] = typed("Sequence", {{"pretokenizers", steps}});
  tokenizer["decoder"] = bytes;
  tokenizer["model"]["merges"] = vocabulary.settings.list("merges");
  tokenizer["model"]["ignore_merges"] = rule->looks_up_words;
  return rule->looks_up_words;
}

/// SentencePiece joins the pair whose result has the highest score. As merges, that is every way to
/// cut a token into two others, in the order of the scores.
Json merges_by_score(const Vocabulary& vocabulary) {
  constexpr size_t kLongestToken = 256;
  const Json::array_t& scores = vocabulary.settings.list("scores");
  const auto is_score = [](const Json& score) {
    return score.is_number() && !std::isnan(score.get<double>());
  };
  if (std::ssize(scores) != vocabulary.size() || !std::ranges::all_of(scores, is_score)) {
    vocabulary.settings.refuse("scores", "a number for each token");
  }
  std::unordered_map<std::string_view, Token> pieces;
  Tokens order;
  for (Token id = 0; id < vocabulary.size(); ++id) {
    const bool is_piece =
        vocabulary.type(id) == Normal && vocabulary.text(id).size() <= kLongestToken;
    if (is_piece && pieces.emplace(vocabulary.text(id), id).second) order.push_back(id);
  }
  std::ranges::stable_sort(order, std::greater{},
                           [&](Token id) { return scores[id].get<double>(); });
  Json merges = Json::array();
  for (const Token id : order) {
    const std::string_view text = vocabulary.text(id);
    for (size_t cut = 1; cut < text.size(); ++cut) {
      if (pieces.contains(text.substr(0, cut)) && pieces.contains(text.substr(cut))) {
        merges.push_back(Json::array({text.substr(0, cut), text.substr(cut)}));
      }
    }
  }
  return merges;
}

bool describe_sentence_piece(const Vocabulary& vocabulary, Json& tokenizer) {
  Json normalizers = Json::array({replacing(" ", kSpaceMark)});
  Json decoders = Json::array({replacing(kSpaceMark, " "), typed("ByteFallback"), typed("Fuse")});
  if (vocabulary.settings.flag("add_space_prefix", true)) {
    normalizers.push_back(typed("Prepend", {{"prepend", kSpaceMark}}));
    decoders.push_back(typed("Strip", {{"content", " "}, {"start", 1}, {"stop", 0}}));
  }
  tokenizer["normalizer"] = typed("Sequence", {{"normalizers", normalizers}});
  tokenizer["decoder"] = typed("Sequence", {{"decoders", decoders}});
  tokenizer["model"]["merges"] = merges_by_score(vocabulary);
  tokenizer["model"]["byte_fallback"] = true;
  if (vocabulary.find("unknown")) tokenizer["model"]["unk_token"] = vocabulary.text_of("unknown");
  return true;
}

Json beginning_with(const std::string& text, Token id) {
  const auto piece = [](std::string_view kind, std::string_view name) {
    return Json{{kind, {{"id", name}, {"type_id", 0}}}};
  };
  const Json single = Json::array({piece("SpecialToken", text), piece("Sequence", "A")});
  Json pair = single;
  pair.push_back(piece("Sequence", "B"));
  const Json token{{"id", text}, {"ids", Json::array({id})}, {"tokens", Json::array({text})}};
  return typed(
      "TemplateProcessing",
      {{"single", single}, {"pair", pair}, {"special_tokens", Json::object({{text, token}})}});
}

}  // namespace

TextFormat gguf_text_format(const Json& metadata) {
  const Vocabulary vocabulary(metadata);
  const std::string kind = vocabulary.settings.text("model", "none");
  if (kind != "gpt2" && kind != "llama") {
    fail(ErrorKind::Unsupported, "the tokenizer '{}' is not supported, only gpt2 and llama", kind);
  }
  Json tokenizer{{"version", "1.0"},
                 {"model", typed("BPE")},
                 {"added_tokens", Json::array()},
                 {"pre_tokenizer", nullptr},
                 {"post_processor", nullptr}};
  Json& ids = tokenizer["model"]["vocab"] = Json::object();
  for (Token id = 0; id < vocabulary.size(); ++id) {
    const bool is_new = ids.emplace(std::string(vocabulary.text(id)), id).second;
    if (!is_new || (!vocabulary.is_special(id) && vocabulary.type(id) != UserDefined)) continue;
    tokenizer["added_tokens"].push_back({{"id", id},
                                         {"content", vocabulary.text(id)},
                                         {"special", vocabulary.is_special(id)},
                                         {"single_word", false},
                                         {"lstrip", false},
                                         {"rstrip", false},
                                         {"normalized", false}});
  }
  const bool usually_begins =
      (kind == "gpt2" ? describe_byte_level : describe_sentence_piece)(vocabulary, tokenizer);
  if (const auto bos = vocabulary.find("bos");
      bos && vocabulary.settings.flag("add_bos_token", usually_begins)) {
    tokenizer["post_processor"] = beginning_with(vocabulary.text_of("bos"), *bos);
  }
  return {tokenizer.dump(-1, ' ', false, Json::error_handler_t::replace),
          Settings(metadata).text("tokenizer.chat_template", ""), vocabulary.text_of("bos"),
          vocabulary.text_of("eos")};
}

Tokens gguf_stop_tokens(const Json& metadata) {
  // Files name one token, though a chat model often ends its turn with another.
  constexpr std::string_view kEndings[] = {"<|im_end|>",    "<|eot_id|>",    "<|eom_id|>",
                                           "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>"};
  const Vocabulary vocabulary(metadata);
  const std::array named{vocabulary.find("eos"), vocabulary.find("eot"), vocabulary.find("eom")};
  Tokens stops;
  for (Token id = 0; id < vocabulary.size(); ++id) {
    if (std::ranges::count(named, id) > 0 ||
        std::ranges::count(kEndings, vocabulary.text(id)) > 0) {
      stops.push_back(id);
    }
  }
  return stops;
}

}  // namespace weft::llm
