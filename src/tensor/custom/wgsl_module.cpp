#include "tensor/custom/wgsl_module.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace weft::detail::custom {
namespace {

using Access = WgslModule::Access;
using Declaration = WgslModule::Declaration;
/// Tokens are views into the source, so a token's address gives its line.
using Tokens = std::span<const std::string_view>;

bool is_word_part(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0x80 || c == '_' || std::isalnum(byte) != 0;
}

/// Block comments nest.
size_t block_comment_length(std::string_view text) {
  size_t length = 0;
  int depth = 0;
  do {
    const std::string_view pair = text.substr(length, 2);
    const int step = (pair == "/*" ? 1 : 0) - (pair == "*/" ? 1 : 0);
    depth += step;
    length += step == 0 ? 1 : 2;
  } while (depth > 0 && length < text.size());
  return length;
}

/// Words, and every other character on its own.
std::vector<std::string_view> tokenise(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    size_t length = 1;
    if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (text.starts_with("/*")) {
      length = block_comment_length(text);
    } else if (std::isspace(static_cast<unsigned char>(text.front())) == 0) {
      length = std::max<size_t>(std::ranges::find_if_not(text, is_word_part) - text.begin(), 1);
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return tokens;
}

bool contains(Tokens tokens, std::string_view token) {
  return std::ranges::count(tokens, token) > 0;
}

/// Takes the tokens before `end`, and drops `end` too.
Tokens take_until(Tokens& tokens, std::string_view end) {
  const Tokens taken(tokens.begin(), std::ranges::find(tokens, end));
  tokens = tokens.subspan(std::min(taken.size() + 1, tokens.size()));
  return taken;
}

std::string_view take(Tokens& tokens) {
  if (tokens.empty()) return {};
  return std::exchange(tokens, tokens.subspan(1)).front();
}

bool take_if(Tokens& tokens, std::string_view token) {
  return !tokens.empty() && tokens.front() == token && !take(tokens).empty();
}

std::optional<DType> scalar_type(Tokens type) {
  if (type.size() != 1) return std::nullopt;
  if (type.front() == "f32") return DType::F32;
  if (type.front() == "i32") return DType::I32;
  return type.front() == "u32" ? std::optional(DType::U32) : std::nullopt;
}

std::optional<DType> element_type(Tokens type) {
  for (const std::string_view token : type) {
    const bool is_short_vector = token.size() == 5 && token.starts_with("vec");
    if (token == "f32" || (is_short_vector && token.back() == 'f')) return DType::F32;
    if (token == "f16" || (is_short_vector && token.back() == 'h')) return DType::F16;
    if (token == "i32" || (is_short_vector && token.back() == 'i')) return DType::I32;
  }
  return std::nullopt;
}

std::vector<WgslModule::Member> members_of(Tokens body) {
  std::vector<WgslModule::Member> members;
  while (!body.empty()) {
    const Tokens head = take_until(body, ":");
    const Tokens type = take_until(body, ",");
    if (head.empty()) continue;
    // An attribute may change the member's offset, so such a member gets no dtype.
    members.push_back(
        {std::string(head.back()), head.size() == 1 ? scalar_type(type) : std::nullopt});
  }
  return members;
}

/// Takes the tokens before the first comma outside brackets, and drops the comma too.
Tokens take_argument(Tokens& tokens) {
  int depth = 0;
  const auto ends = [&](std::string_view token) {
    depth += (token == "<" || token == "(" ? 1 : 0) - (token == ">" || token == ")" ? 1 : 0);
    return token == "," && depth == 0;
  };
  const Tokens taken(tokens.begin(), std::ranges::find_if(tokens, std::ref(ends)));
  tokens = tokens.subspan(std::min(taken.size() + 1, tokens.size()));
  return taken;
}

class Scanner {
 public:
  Scanner(std::string_view source, std::string_view subject)
      : source_(source), subject_(subject), tokens_(tokenise(source)) {
    for (Tokens rest = tokens_; !rest.empty();) {
      const std::string_view keyword = take(rest);
      if (keyword == "const" || keyword == "override" || keyword == "alias") {
        Tokens definition = take_until(rest, ";");
        const std::string_view name = take(definition);
        take_until(definition, "=");
        // Two functions may each have a constant of this name.
        if (!definitions_.try_emplace(name, definition).second) definitions_[name] = {};
      }
      if (keyword != "struct") continue;
      const std::string_view name = take(rest);
      if (take_if(rest, "{")) structs_[name] = take_until(rest, "}");
    }
    for (Tokens rest = tokens_; !rest.empty();) scan_next(rest);
  }

  std::vector<Declaration> buffers;
  std::vector<std::string_view> entry_points;
  double workgroup_bytes = 0;  // A lower bound: padding and unknown sizes are left out.

 private:
  static constexpr int kMaxLookUps = 6;  // Names may be defined in a circle.

  using Attributes = std::map<std::string_view, Tokens>;

  [[noreturn]] void refuse(std::string_view token, std::string_view why) const {
    const size_t offset = token.data() - source_.data();
    const auto line = std::ranges::count(source_.substr(0, offset), '\n') + 1;
    fail(ErrorKind::InvalidArgument, "{}: line {}: {}", subject_, line, why);
  }

  void scan_next(Tokens& rest) {
    Attributes attributes;
    while (take_if(rest, "@")) {
      Tokens& arguments = attributes[take(rest)];
      if (!take_if(rest, "(")) continue;
      const Tokens start = rest;
      for (int depth = 1; depth > 0 && !rest.empty();) {
        const std::string_view token = take(rest);
        depth += (token == "(" ? 1 : 0) - (token == ")" ? 1 : 0);
        if (depth == 0) arguments = start.first(start.size() - rest.size() - 1);
      }
    }
    const std::string_view keyword = take(rest);
    if (keyword == "fn" && attributes.contains("compute")) entry_points.push_back(take(rest));
    if (keyword == "var" && attributes.contains("binding")) add_buffer(keyword, attributes, rest);
    if (keyword == "var" && take_if(rest, "<") && take_if(rest, "workgroup")) {
      take_until(rest, ":");
      workgroup_bytes += bytes_of(take_until(rest, ";"), kMaxLookUps);
    }
  }

  /// Evaluates sums and products of numbers and constants. Any other expression gives zero.
  double value_of(Tokens expression, int look_ups) const {
    double sum = 0;
    for (double product = 1; !expression.empty() && look_ups > 0;) {
      const std::string_view word = take(expression);
      int64_t number = 0;
      std::from_chars(word.data(), word.data() + word.size(), number);
      const auto constant = definitions_.find(word);
      product *= constant != definitions_.end() ? value_of(constant->second, look_ups - 1)
                                                : static_cast<double>(number);
      if (take_if(expression, "*")) continue;
      if (!expression.empty() && !take_if(expression, "+")) return 0;
      sum += std::exchange(product, 1);
    }
    return sum;
  }

  double bytes_of(Tokens type, int look_ups) const {
    const std::string_view name = take(type);
    if (name.empty() || look_ups == 0) return 0;
    if (definitions_.contains(name)) return bytes_of(definitions_.at(name), look_ups - 1);
    if (structs_.contains(name)) {
      double bytes = 0;
      for (Tokens body = structs_.at(name); !take_until(body, ":").empty();) {
        bytes += bytes_of(take_argument(body), look_ups - 1);
      }
      return bytes;
    }
    if (name == "array" && take_if(type, "<") && !type.empty()) {
      type = type.first(type.size() - 1);
      const double element = bytes_of(take_argument(type), look_ups - 1);
      return element * value_of(take_argument(type), kMaxLookUps);
    }
    double bytes = name == "f16" || name.ends_with('h') || contains(type, "f16") ? 2 : 4;
    if (name.starts_with("vec") || name.starts_with("mat")) {
      for (const char c : name) bytes *= c >= '2' && c <= '4' ? c - '0' : 1;
    }
    return bytes;
  }

  uint32_t number_of(std::string_view place, Tokens arguments) const {
    const std::string_view text = arguments.size() == 1 ? arguments.front() : "";
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const std::string_view suffix(end, text.data() + text.size());
    if (error != std::errc() || (!suffix.empty() && suffix != "u" && suffix != "i")) {
      refuse(place, "a buffer needs a @group and a @binding that are plain decimal numbers");
    }
    return number;
  }

  void add_buffer(std::string_view keyword, Attributes& attributes, Tokens& rest) {
    const Tokens space = take_if(rest, "<") ? take_until(rest, ">") : Tokens();
    const std::string_view name = take(rest);
    take_if(rest, ":");
    // Where the semicolon is missing, wgpu will say so.
    const auto ends = [](std::string_view token) { return token == ";" || token == "@"; };
    const Tokens type(rest.begin(), std::ranges::find_if(rest, ends));

    if (!contains(space, "storage") && !contains(space, "uniform")) {
      refuse(keyword, fmt::format("'{}' is neither a storage nor a uniform buffer", name));
    }
    if (number_of(keyword, attributes["group"]) != 0) {
      refuse(keyword, fmt::format("'{}' must be in group 0", name));
    }
    const uint32_t binding = number_of(keyword, attributes["binding"]);
    for (const Declaration& other : buffers) {
      if (other.place.binding != binding) continue;
      refuse(keyword, fmt::format("'{}' and '{}' both have binding {}", other.name, name, binding));
    }
    const Access access = contains(space, "uniform")      ? Access::Uniform
                          : contains(space, "read_write") ? Access::Write
                                                          : Access::Read;
    const auto definition = type.size() == 1 ? structs_.find(type.front()) : structs_.end();
    buffers.push_back({{access, binding},
                       std::string(name),
                       element_type(type),
                       definition != structs_.end() ? members_of(definition->second)
                                                    : std::vector{WgslModule::Member{
                                                          std::string(name), scalar_type(type)}}});
  }

  std::string_view source_;
  std::string_view subject_;
  std::vector<std::string_view> tokens_;
  std::map<std::string_view, Tokens> structs_;
  std::map<std::string_view, Tokens> definitions_;  // Constants and type aliases.
};

}  // namespace

WgslModule::WgslModule(const std::string& name, const std::string& source,
                       const std::string& entry_point, std::string subject)
    : subject_(std::move(subject)) {
  Scanner scanner(source, subject_);
  if (!contains(scanner.entry_points, entry_point)) {
    fail(ErrorKind::InvalidArgument, "{}: the shader has no @compute function '{}'{}{}", subject_,
         entry_point, scanner.entry_points.empty() ? "" : ", only ",
         join(scanner.entry_points, ", "));
  }
  // With several entry points, the text does not tell which variables the chosen one uses.
  if (scanner.entry_points.size() == 1) workgroup_bytes_ = scanner.workgroup_bytes;
  buffers_ = std::move(scanner.buffers);
  std::ranges::sort(buffers_, {}, [](const Declaration& buffer) { return buffer.place.binding; });

  ShaderSignature signature{entry_point};
  for (const Declaration& buffer : buffers_) signature.buffers.push_back(buffer.place);
  std::ranges::sort(signature.buffers);
  // Programs are cached by source alone, so the source must name the entry point.
  program_ = {.name = name,
              .source = fmt::format("{}\n// Entry point: {}\n", source, entry_point),
              .signature = std::make_shared<const ShaderSignature>(std::move(signature))};
}

std::vector<Declaration> WgslModule::buffers(Access access) const {
  std::vector<Declaration> chosen = buffers_;
  std::erase_if(chosen, [&](const Declaration& buffer) { return buffer.place.access != access; });
  return chosen;
}

void WgslModule::check_fits(const Target& target) const {
  const auto count = std::ranges::count_if(
      buffers_, [](const Declaration& buffer) { return buffer.place.access != Access::Uniform; });
  if (count > target.max_storage_buffers) {
    fail(ErrorKind::Unsupported, "{}: the shader has {} storage buffers, but the device binds {}",
         subject_, count, target.max_storage_buffers);
  }
  // wgpu does not check this, and drivers may then compute wrong values.
  if (workgroup_bytes_ > target.shared_memory_limit) {
    fail(ErrorKind::Unsupported,
         "{}: the shader has {:.0f} bytes of workgroup memory, but the device has {}", subject_,
         workgroup_bytes_, target.shared_memory_limit);
  }
}

}  // namespace weft::detail::custom
