// The parts of onnx.proto that Weft reads. Strings point into the file's bytes.
#pragma once

#include <weft/model_info.h>

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/budget.h"

namespace weft::onnx {

class ExternalOp;

/// A model's input or output as the file declares it.
struct Declaration {
  std::string name;
  /// Absent if the file gives no type, or one that Weft lacks.
  std::optional<DType> dtype;
  /// Such as "float32", "string" or "sequence". Empty if the file gives no type.
  std::string type_name;
  /// Absent if not even the rank is given.
  std::optional<std::vector<AxisInfo>> axes;
};

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

struct NamedArray {
  std::string name;
  Array array;
};

namespace proto {

using Names = std::vector<std::string_view>;

struct Graph;

struct Tensor {
  std::string_view name;
  /// Absent if Weft lacks the element type. For a NarrowType, it holds the packed bytes.
  std::optional<Array> array;
  int64_t type = 0;
  Shape shape;
};

struct Attribute {
  enum class Type : uint8_t { None, Float, Int, String, Tensor, Graph, Floats, Ints, Strings };

  std::string_view name;
  /// In a function's body, the attribute of the call that this one stands for.
  std::string_view reference;
  Type type = Type::None;
  // A single value is a list of one.
  std::vector<float> floats;
  std::vector<int64_t> ints;
  Names strings;
  Tensor tensor;
  std::shared_ptr<const Graph> graph;
};

inline Attribute integer_attribute(std::string_view name, int64_t value) {
  return {.name = name, .type = Attribute::Type::Int, .ints = {value}};
}
inline Attribute real_attribute(std::string_view name, double value) {
  return {.name = name, .type = Attribute::Type::Float, .floats = {static_cast<float>(value)}};
}

struct Node {
  /// The node's own name, or else its op and its position in the file.
  std::string name;
  /// Such as "Relu" or, outside the default domain, "com.microsoft.Gelu".
  std::string op;
  /// An optional input or output that is left out has the empty name.
  Names inputs;
  Names outputs;
  std::vector<Attribute> attributes;
};

struct Graph {
  std::string_view name;
  std::string_view description;
  /// In topological order.
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<Declaration> inputs;
  /// The inputs that have an initializer as their default. They are not among `inputs`.
  std::vector<Declaration> overridable_inputs;
  std::vector<Declaration> outputs;
  /// The names that this graph reads from the graphs around it.
  std::vector<std::string> captures;
  /// Positions by name. An output is last read after all the nodes.
  std::map<std::string, size_t, std::less<>> initializer_of, last_reader_of;
};

struct Function {
  Graph body;
  std::vector<Attribute> defaults;
  int64_t opset = 0;
};

struct Model {
  Graph graph;
  /// By the `op` of the nodes that call them.
  std::map<std::string, Function, std::less<>> functions;
  /// The application's custom ops, by name. They take precedence over functions and built-in ops.
  std::map<std::string, std::shared_ptr<const ExternalOp>> external_ops;
  Limits limits;
  int64_t opset = 0;
  std::string producer;
  ModelMetadata metadata;
  int64_t stored_bytes = 0;
  /// The types of stored tensors that Weft cannot hold.
  std::set<std::string> unsupported_types;
  /// Owns the names of the values that the reader adds to the graph.
  std::list<std::string> made_names;
};

/// The DType of a number of TensorProto.DataType, and a name for any such number.
std::optional<DType> to_dtype(int64_t type);
std::string type_name(int64_t type);
int64_t type_number(DType dtype);

}  // namespace proto
}  // namespace weft::onnx
