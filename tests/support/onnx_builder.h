#pragma once

#include <weft/array.h>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace weft::testing {

/// Writes small ONNX models:
///
///     OnnxBuilder().input("x", DType::F32, {"batch", 4}).node("Relu", {"x"}, {"y"}).output("y")
class OnnxBuilder {
 public:
  /// A fixed size, or a name; the empty name is an unknown size.
  struct Axis {
    Axis(int fixed) : size(fixed) {}          // NOLINT(google-explicit-constructor)
    Axis(const char* named) : name(named) {}  // NOLINT(google-explicit-constructor)

    int64_t size = -1;
    std::string name;
  };

  /// A serialised GraphProto.
  struct Graph {
    std::string bytes;
  };

  struct Attribute {
    std::string name;
    std::variant<int64_t, float, std::string, std::vector<int64_t>, Array, Graph> value;
  };

  using Names = std::vector<std::string>;

  explicit OnnxBuilder(int opset = 18) : opset_(opset) {}

  OnnxBuilder& input(const std::string& name, DType dtype, const std::vector<Axis>& axes);
  /// An input whose element type is this number of TensorProto.DataType.
  OnnxBuilder& input(const std::string& name, int onnx_type, const std::vector<Axis>& axes);
  OnnxBuilder& output(const std::string& name);
  OnnxBuilder& output(const std::string& name, DType dtype, const std::vector<Axis>& axes);
  OnnxBuilder& initializer(const std::string& name, const Array& array);
  /// A one-axis int64 initializer.
  OnnxBuilder& integers(const std::string& name, const std::vector<int64_t>& values);
  OnnxBuilder& external_initializer(const std::string& name, DType dtype, const Shape& shape,
                                    const std::string& location, int64_t offset, int64_t length);
  /// `op` may start with a domain, as "com.example.Op" does. The node is named "<first
  /// output>_node".
  OnnxBuilder& node(const std::string& op, const Names& inputs, const Names& outputs,
                    const std::vector<Attribute>& attributes = {});
  /// Defines `op`, which has a domain, as the nodes of `body`.
  OnnxBuilder& function(const std::string& op, const Names& inputs, const Names& outputs,
                        const OnnxBuilder& body);

  /// For use as an attribute.
  Graph graph() const;
  std::vector<std::byte> bytes() const;
  void save(const std::string& path) const;

 private:
  int opset_;
  std::string fields_;  // Of the GraphProto, but for its nodes.
  std::vector<std::string> nodes_;
  std::vector<std::string> functions_;
};

/// A serialised TensorProto, as in a `.pb` file.
std::string tensor_proto(const std::string& name, const Array& array);

}  // namespace weft::testing
