// The descriptive fields of an ONNX file, which only `InferenceSession.get_modelmeta` asks for.
#include <protozero/pbf_reader.hpp>

#include "bindings.h"

namespace weft::python {
namespace {

constexpr uint32_t text_field(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t integer_field(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

nb::object read_text(protozero::pbf_reader& message) {
  const protozero::data_view text = message.get_view();
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

/// The texts in two fields of a message.
std::pair<nb::object, nb::object> read_texts(protozero::pbf_reader message, uint32_t first,
                                             uint32_t second) {
  std::pair<nb::object, nb::object> texts = {nb::str(""), nb::str("")};
  while (message.next()) {
    if (message.tag_and_type() == text_field(first)) {
      texts.first = read_text(message);
    } else if (message.tag_and_type() == text_field(second)) {
      texts.second = read_text(message);
    } else {
      message.skip();
    }
  }
  return texts;
}

/// By the names that ONNX Runtime gives them. Those that the file lacks are left out.
nb::dict read_metadata(protozero::pbf_reader model) {
  nb::dict fields;
  nb::dict custom;
  fields["custom_metadata_map"] = custom;
  while (model.next()) {
    switch (model.tag_and_type()) {
      case text_field(2): fields["producer_name"] = read_text(model); break;
      case text_field(4): fields["domain"] = read_text(model); break;
      case integer_field(5): fields["version"] = model.get_int64(); break;
      case text_field(6): fields["description"] = read_text(model); break;
      case text_field(7): {
        const auto [name, description] = read_texts(model.get_message(), 2, 10);
        fields["graph_name"] = name;
        fields["graph_description"] = description;
        break;
      }
      case text_field(14): {
        const auto [key, value] = read_texts(model.get_message(), 1, 2);
        custom[key] = value;
        break;
      }
      default: model.skip();
    }
  }
  return fields;
}

}  // namespace

void bind_metadata(nb::module_& module) {
  module.def(
      "read_metadata",
      [](const ArrayLike& file) {
        const Array array = to_array(file, Elements::Shared);
        const std::span bytes = array.bytes();
        return AnyObject(
            read_metadata({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
      },
      "file"_a);
}

}  // namespace weft::python
