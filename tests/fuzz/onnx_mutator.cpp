#include "onnx_mutator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <vector>

#include "onnx/ops/table.h"

namespace weft::testing {
namespace {

using Wire = protozero::pbf_wire_type;

enum class Kind : uint8_t {
  Leaf,
  Model,
  Opset,
  Function,
  Graph,
  Node,
  Attribute,
  Tensor,
  Entry,
  Value,
  Type,
  TensorType,
  Shape,
  Axis,
};

/// A field of onnx.proto.
struct Place {
  Kind parent;
  uint32_t number;

  bool operator==(const Place&) const = default;
};

constexpr Place kGraphNode{Kind::Graph, 1};
constexpr Place kNodeInput{Kind::Node, 1};
constexpr Place kNodeOutput{Kind::Node, 2};
constexpr Place kOpType{Kind::Node, 4};
constexpr Place kValueName{Kind::Value, 1};
constexpr Place kExtent{Kind::Tensor, 1};
constexpr Place kElementType{Kind::Tensor, 2};
constexpr Place kRawData{Kind::Tensor, 9};

Kind kind_at(Place place) {
  using enum Kind;
  constexpr auto kMessages = std::to_array<std::pair<Place, Kind>>({
      {{Model, 7}, Graph},
      {{Model, 8}, Opset},
      {{Model, 25}, Function},
      {{Function, 7}, Node},
      {{Function, 11}, Attribute},
      {{Function, 9}, Opset},
      {{Graph, 1}, Node},
      {{Graph, 5}, Tensor},
      {{Graph, 11}, Value},
      {{Graph, 12}, Value},
      {{Node, 5}, Attribute},
      {{Attribute, 5}, Tensor},
      {{Attribute, 6}, Graph},
      {{Tensor, 13}, Entry},
      {{Value, 2}, Type},
      {{Type, 1}, TensorType},
      {{TensorType, 2}, Shape},
      {{Shape, 1}, Axis},
  });
  const auto* found = std::ranges::find(kMessages, place, &std::pair<Place, Kind>::first);
  return found == kMessages.end() ? Leaf : found->second;
}

struct Field {
  Place place;
  Wire wire;
  int64_t number = 0;
  std::string bytes;
  std::vector<Field> fields;  // Of a message.
};

using Fields = std::vector<Field>;

Fields parse(std::string_view bytes, Kind kind) {
  Fields fields;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    Field& field = fields.emplace_back(Field{{kind, reader.tag()}, reader.wire_type()});
    switch (field.wire) {
      case Wire::varint: field.number = reader.get_int64(); break;
      case Wire::fixed32: field.number = reader.get_fixed32(); break;
      case Wire::fixed64: field.number = reader.get_sfixed64(); break;
      default: field.bytes = reader.get_bytes();
    }
    if (const Kind inner = kind_at(field.place); inner != Kind::Leaf) {
      field.fields = parse(std::exchange(field.bytes, {}), inner);
    }
  }
  return fields;
}

Fields parse_model(std::string_view bytes) {
  try {
    return parse(bytes, Kind::Model);
  } catch (const protozero::exception&) {
    return {};
  }
}

std::string serialise(const Fields& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    const uint32_t tag = field.place.number;
    switch (field.wire) {
      case Wire::varint: writer.add_int64(tag, field.number); break;
      case Wire::fixed32: writer.add_fixed32(tag, static_cast<uint32_t>(field.number)); break;
      case Wire::fixed64: writer.add_sfixed64(tag, field.number); break;
      default: writer.add_bytes(tag, field.bytes + serialise(field.fields));
    }
  }
  return bytes;
}

/// A field, and the message that has it.
struct Site {
  Fields* message;
  Field* field;
};

void collect(Fields& message, std::vector<Site>& sites) {
  for (Field& field : message) {
    sites.push_back({&message, &field});
    collect(field.fields, sites);
  }
}

/// Bytes per element of a TensorProto.DataType, roughly.
size_t width_of(const Fields& tensor) {
  constexpr std::array<size_t, 17> kWidths{1, 4, 1, 1, 2, 2, 4, 8, 1, 1, 2, 8, 4, 8, 8, 16, 2};
  const auto type = std::ranges::find(tensor, kElementType, &Field::place);
  const auto number = static_cast<uint64_t>(type == tensor.end() ? 0 : type->number);
  return number < kWidths.size() ? kWidths.at(number) : 1;
}

/// Gives a small tensor as much data as its shape and type now ask for.
void refit(Fields& tensor) {
  constexpr double kMaxBytes = 512;
  auto size = static_cast<double>(width_of(tensor));
  for (const Field& field : tensor) {
    if (field.place == kExtent) size *= static_cast<double>(field.number);
  }
  const auto raw = std::ranges::find(tensor, kRawData, &Field::place);
  if (raw == tensor.end() || !(size >= 0 && size <= kMaxBytes)) return;
  const auto wanted = static_cast<size_t>(size);
  while (!raw->bytes.empty() && raw->bytes.size() < wanted) raw->bytes += raw->bytes;
  raw->bytes.resize(wanted);
}

class Mutator {
 public:
  Mutator(Fields model, Fields donor, unsigned seed)
      : model_(std::move(model)), donor_(std::move(donor)), random_(seed) {
    if (model_.empty()) model_ = donor_;
  }

  std::string mutate() {
    do {
      change();
    } while (below(3) == 0);
    return serialise(model_);
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  template <typename Test>
  std::optional<Site> choose(Fields& tree, const Test& test) {
    std::vector<Site> sites;
    collect(tree, sites);
    std::erase_if(sites, [&](const Site& site) { return !test(*site.field); });
    return sites.empty() ? std::nullopt : std::optional(sites[below(sites.size())]);
  }

  std::optional<Site> choose_at(Fields& tree, Place place) {
    return choose(tree, [&](const Field& field) { return field.place == place; });
  }

  int64_t integer() {
    const auto nudge = static_cast<int64_t>(below(3));
    switch (below(8)) {
      case 0: return (int64_t{1} << below(63)) + nudge - 1;
      case 1: return -(int64_t{1} << below(63)) + nudge - 1;
      case 2: return below(2) == 0 ? INT64_MAX - nudge : INT64_MIN + nudge;
      case 3: return static_cast<int64_t>(below(28));
      default: return static_cast<int64_t>(below(8)) - 2;
    }
  }

  uint32_t float_bits() {
    constexpr std::array kOdd{NAN, INFINITY, -INFINITY, 1e-40F, 1e-9F, 3e38F, -0.0F, 0.5F};
    const float value = below(2) == 0 ? kOdd.at(below(kOdd.size())) : static_cast<float>(integer());
    return std::bit_cast<uint32_t>(value);
  }

  std::string op_type() {
    const auto& ops = onnx::all_ops();
    const std::string_view op = std::next(ops.begin(), static_cast<int>(below(ops.size())))->first;
    return std::string(op);  // With its domain in it, which the reader takes all the same.
  }

  void change_value(const Site& site) {
    Field& field = *site.field;
    if (field.wire != Wire::length_delimited) {
      field.number = field.wire == Wire::fixed32 ? float_bits() : integer();
    } else if (field.place == kRawData) {
      const size_t width = std::min<size_t>(width_of(*site.message), 8);
      if (field.bytes.size() < width) return;
      const int64_t bits = width == 4 && below(2) == 0 ? float_bits() : integer();
      std::memcpy(&field.bytes[below(field.bytes.size() / width) * width], &bits, width);
    } else if (field.place == kNodeInput) {
      const auto name = choose(model_, [](const Field& other) {
        return other.place == kNodeInput || other.place == kNodeOutput;
      });
      field.bytes = below(4) == 0 ? "" : name->field->bytes;
    } else if (field.place == kOpType && below(2) == 0) {
      field.bytes = op_type();
    } else if (const auto other = choose_at(donor_, field.place)) {
      field = *other->field;
    }
  }

  /// Puts a node after another, and lets the graph give its result.
  void chain_node() {
    const auto site = choose_at(model_, kGraphNode);
    if (!site) return;
    const auto like = choose_at(below(2) == 0 ? model_ : donor_, kGraphNode);
    const auto source = choose_at(site->field->fields, kNodeOutput);
    if (!like || !source) return;
    const std::string from = source->field->bytes;
    const std::string to = from + static_cast<char>('a' + below(26));
    Field node = *like->field;
    std::erase_if(node.fields, [](const Field& field) { return field.place == kNodeOutput; });
    node.fields.push_back({kNodeOutput, Wire::length_delimited, 0, to});
    for (Field& field : node.fields) {
      if (field.place == kNodeInput && (&field == &node.fields.front() || below(2) == 0)) {
        field.bytes = from;
      }
    }
    const auto output = choose(*site->message, [&](const Field& field) {
      return field.place == kValueName && field.bytes == from;
    });
    if (output) *output->message = {{kValueName, Wire::length_delimited, 0, to}};
    site->message->push_back(std::move(node));
  }

  void change() {
    const size_t way = below(16);
    if (way == 0) return chain_node();
    const auto site = choose(model_, [&](const Field& field) {
      const Kind kind = kind_at(field.place);
      const bool is_listed = kind == Kind::Axis || kind == Kind::Attribute ||
                             field.place == kExtent || field.place == kNodeInput ||
                             field.place == kNodeOutput || field.place == Place{Kind::Attribute, 8};
      if (way < 9) return field.wire != Wire::length_delimited || field.place == kRawData;
      if (way < 11) return field.place == kNodeInput || field.place == kOpType;
      return way >= 14 || is_listed;
    });
    if (!site) return;
    Fields& message = *site->message;
    const auto at = message.begin() + (site->field - message.data());
    const Kind parent = at->place.parent;
    if (way < 11 || way == 14) {
      change_value(*site);
    } else if (const size_t edit = below(3); edit == 0) {
      message.erase(at);
    } else if (edit == 1) {
      message.insert(at, Field(*at));
    } else if (const auto gift = choose(
                   donor_, [&](const Field& field) { return field.place.parent == parent; })) {
      message.insert(at, *gift->field);
    }
    if (parent == Kind::Tensor && below(16) != 0) refit(message);
  }

  Fields model_;
  Fields donor_;
  std::mt19937 random_;
};

}  // namespace

std::string mutated_model(std::string_view model, std::string_view donor, unsigned seed) {
  return Mutator(parse_model(model), parse_model(donor), seed).mutate();
}

}  // namespace weft::testing
