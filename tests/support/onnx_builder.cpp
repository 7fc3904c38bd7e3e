#include "support/onnx_builder.h"

#include <array>
#include <fstream>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/os/path.h"

// The field numbers are those of onnx.proto. They are spelled out here, apart from the reader's,
// so that a mistake in one shows against the other.
namespace weft::testing {
namespace {

using protozero::pbf_writer;

int onnx_type_of(DType dtype) {
  constexpr std::array kNumbers{9, 3, 2, 5, 4, 6, 12, 7, 13, 10, 16, 1, 11};
  return kNumbers.at(static_cast<size_t>(dtype));
}

std::string tensor_header(const std::string& name, DType dtype, const Shape& shape) {
  std::string bytes;
  pbf_writer tensor(bytes);
  for (const int64_t extent : shape) tensor.add_int64(1, extent);
  tensor.add_int32(2, onnx_type_of(dtype));
  tensor.add_string(8, name);
  return bytes;
}

/// A message whose only field holds `bytes`.
std::string field(uint32_t number, const std::string& bytes) {
  std::string message;
  pbf_writer(message).add_bytes(number, bytes);
  return message;
}

std::string integer_field(uint32_t number, int64_t value) {
  std::string message;
  pbf_writer(message).add_int64(number, value);
  return message;
}

std::string value_info(const std::string& name, int onnx_type,
                       const std::vector<OnnxBuilder::Axis>& axes) {
  std::string shape;
  for (const auto& axis : axes) {
    shape += field(1, axis.size >= 0 ? integer_field(1, axis.size) : field(2, axis.name));
  }
  return field(1, name) + field(2, field(1, integer_field(1, onnx_type) + field(2, shape)));
}

struct AttributeValue {
  static std::string typed(int type) { return integer_field(20, type); }

  std::string operator()(float value) const {
    std::string bytes;
    pbf_writer(bytes).add_float(2, value);
    return bytes + typed(1);
  }
  std::string operator()(int64_t value) const { return integer_field(3, value) + typed(2); }
  std::string operator()(const std::string& value) const { return field(4, value) + typed(3); }
  std::string operator()(const Array& value) const {
    return field(5, tensor_proto("", value)) + typed(4);
  }
  std::string operator()(const OnnxBuilder::Graph& value) const {
    return field(6, value.bytes) + typed(5);
  }
  std::string operator()(const std::vector<int64_t>& values) const {
    std::string bytes;
    for (const int64_t value : values) bytes += integer_field(8, value);
    return bytes + typed(7);
  }
};

std::pair<std::string, std::string> domain_and_name(const std::string& op) {
  const size_t dot = op.rfind('.');
  if (dot == std::string::npos) return {"", op};
  return {op.substr(0, dot), op.substr(dot + 1)};
}

std::string fields(uint32_t number, const std::vector<std::string>& items) {
  std::string bytes;
  for (const std::string& item : items) bytes += field(number, item);
  return bytes;
}

}  // namespace

std::string tensor_proto(const std::string& name, const Array& array) {
  const auto* data = reinterpret_cast<const char*>(array.bytes().data());
  return tensor_header(name, array.dtype(), array.shape()) +
         field(9, std::string(data, data + array.bytes().size()));
}

OnnxBuilder& OnnxBuilder::input(const std::string& name, DType dtype,
                                const std::vector<Axis>& axes) {
  return input(name, onnx_type_of(dtype), axes);
}

OnnxBuilder& OnnxBuilder::input(const std::string& name, int onnx_type,
                                const std::vector<Axis>& axes) {
  fields_ += field(11, value_info(name, onnx_type, axes));
  return *this;
}

OnnxBuilder& OnnxBuilder::output(const std::string& name) {
  fields_ += field(12, field(1, name));
  return *this;
}

OnnxBuilder& OnnxBuilder::output(const std::string& name, DType dtype,
                                 const std::vector<Axis>& axes) {
  fields_ += field(12, value_info(name, onnx_type_of(dtype), axes));
  return *this;
}

OnnxBuilder& OnnxBuilder::initializer(const std::string& name, const Array& array) {
  fields_ += field(5, tensor_proto(name, array));
  return *this;
}

OnnxBuilder& OnnxBuilder::integers(const std::string& name, const std::vector<int64_t>& values) {
  return initializer(name, Array({std::ssize(values)}, values));
}

OnnxBuilder& OnnxBuilder::external_initializer(const std::string& name, DType dtype,
                                               const Shape& shape, const std::string& location,
                                               int64_t offset, int64_t length) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  fields_ += field(5, tensor_header(name, dtype, shape) + entry("location", location) +
                          entry("offset", std::to_string(offset)) +
                          entry("length", std::to_string(length)) + integer_field(14, 1));
  return *this;
}

OnnxBuilder& OnnxBuilder::node(const std::string& op, const Names& inputs, const Names& outputs,
                               const std::vector<Attribute>& attributes) {
  const auto [domain, type] = domain_and_name(op);
  std::string bytes = fields(1, inputs) + fields(2, outputs) + field(3, outputs.at(0) + "_node") +
                      field(4, type) + field(7, domain);
  for (const Attribute& attribute : attributes) {
    bytes += field(5, field(1, attribute.name) + std::visit(AttributeValue{}, attribute.value));
  }
  nodes_.push_back(std::move(bytes));
  return *this;
}

OnnxBuilder& OnnxBuilder::function(const std::string& op, const Names& inputs, const Names& outputs,
                                   const OnnxBuilder& body) {
  const auto [domain, name] = domain_and_name(op);
  functions_.push_back(field(1, name) + fields(4, inputs) + fields(5, outputs) +
                       fields(7, body.nodes_) + field(9, integer_field(2, body.opset_)) +
                       field(10, domain));
  return *this;
}

OnnxBuilder::Graph OnnxBuilder::graph() const {
  return {fields(1, nodes_) + field(2, "test") + fields_};
}

std::vector<std::byte> OnnxBuilder::bytes() const {
  const std::string model = integer_field(1, 9) + field(7, graph().bytes) +
                            field(8, integer_field(2, opset_)) + fields(25, functions_);
  const auto view = std::as_bytes(std::span(model));
  return {view.begin(), view.end()};
}

void OnnxBuilder::save(const std::string& path) const {
  const std::vector<std::byte> model = bytes();
  std::ofstream(native_path(path), std::ios::binary)
      .write(reinterpret_cast<const char*>(model.data()), std::ssize(model));
}

}  // namespace weft::testing
