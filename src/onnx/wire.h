// Helpers for reading protobuf's wire format.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace weft::onnx::wire {

/// Keys for a switch over `Message::tag_and_type()`. A field of the wrong wire type matches none,
/// and is skipped like any unknown field.
constexpr uint32_t varint(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}
constexpr uint32_t bytes(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t fixed32(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed32);
}
constexpr uint32_t fixed64(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed64);
}

using Message = protozero::pbf_reader;

inline std::string_view text(Message& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// The key and the value of a StringStringEntryProto.
inline std::pair<std::string_view, std::string_view> read_entry(Message message) {
  std::pair<std::string_view, std::string_view> entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): entry.first = text(message); break;
      case bytes(2): entry.second = text(message); break;
      default: message.skip();
    }
  }
  return entry;
}

inline bool is_packed(const Message& message) {
  return message.wire_type() == protozero::pbf_wire_type::length_delimited;
}

/// Each reads a repeated field, packed or not.
inline void append(Message& message, std::vector<int64_t>& values) {
  if (!is_packed(message)) return values.push_back(message.get_int64());
  for (const int64_t value : message.get_packed_int64()) values.push_back(value);
}
inline void append(Message& message, std::vector<float>& values) {
  if (!is_packed(message)) return values.push_back(message.get_float());
  for (const float value : message.get_packed_float()) values.push_back(value);
}
inline void append(Message& message, std::vector<double>& values) {
  if (!is_packed(message)) return values.push_back(message.get_double());
  for (const double value : message.get_packed_double()) values.push_back(value);
}

}  // namespace weft::onnx::wire
