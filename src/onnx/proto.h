// The parts of onnx.proto that Weft reads. Strings point into the file's bytes.
#pragma once

#include <weft/array.h>

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/budget.h"
#include "onnx/declaration.h"

namespace weft::onnx {
class ExternalOp;
}

namespace weft::onnx::proto {

using Names = std::vector<std::string_view>;

struct Graph;

struct Tensor {
  std::string_view name;
  /// Absent if Weft lacks the element type. For a NarrowType, it is the bytes that pack `shape`.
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

struct Node {
  /// The node's own name, or else its op and its position in the file.
  std::string name;
  /// Such as "Relu" or, outside the default domain, "com.microsoft.Gelu".
  std::string op;
  /// An optional one that is left out has the empty name.
  Names inputs;
  Names outputs;
  std::vector<Attribute> attributes;
};

struct Graph {
  std::string_view name;
  std::string_view description;
  /// Each comes after the nodes that it reads from.
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<Declaration> inputs;
  /// The inputs that have an initializer as their default. They are not among `inputs`.
  std::vector<Declaration> overridable_inputs;
  std::vector<Declaration> outputs;
  /// What it reads from the graphs around it.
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
  /// Likewise, but from the application. They come before all others.
  std::map<std::string, std::shared_ptr<const ExternalOp>> external_ops;
  Limits limits;
  int64_t opset = 0;
  std::string producer;
  ModelMetadata metadata;
  int64_t stored_bytes = 0;
  /// The types of stored tensors that Weft cannot hold.
  std::set<std::string> unsupported_types;
  /// Names of values that are not in the file.
  std::list<std::string> made_names;
};

/// The DType of a number of TensorProto.DataType, and a name for any such number.
std::optional<DType> to_dtype(int64_t type);
std::string type_name(int64_t type);
int64_t type_number(DType dtype);

}  // namespace weft::onnx::proto
