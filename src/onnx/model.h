#pragma once

#include <weft/array.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "onnx/budget.h"
#include "onnx/continuation.h"
#include "onnx/external_data.h"
#include "model/shape_class.h"
#include "onnx/trainable.h"
#include "onnx/value_info.h"

namespace weft::onnx {

class ExternalOp;

/// A model's graph for one class of arguments, or one stage of it.
struct Imported {
  /// `ir::input` i is the model's input i, and need not be read; output i is its output i. An
  /// output may be any node, a leaf included.
  ir::Graph graph;
  ShapeClass shape_class;
  /// Whether the graph takes one of onnx::RandomKeys after the model's inputs.
  bool is_random = false;
  /// Set if the model goes on in a further stage, because a shape or the control flow depends on
  /// computed data, or a loop is long. The graph's outputs are then only what that stage needs.
  std::optional<Handover> next;
};

enum class Sizes {
  Symbolic,  // For the widest class that one graph can serve.
  Static,    // For the given shapes alone.
};

/// A parsed ONNX file. Every error names the file.
class Model {
 public:
  /// Opens the file, and any external data beside it. Unsupported ops are no error yet.
  static Model open(const std::string& path);
  /// Reads `bytes` in place; `owner` keeps them alive. External data needs `open_external`.
  static Model from_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                          std::string name = "model", FileOpener open_external = {});
  static Model from_bytes(std::vector<std::byte> bytes, std::string name = "model");

  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  /// The path, or the name that was given with the bytes.
  const std::string& name() const;
  /// Such as "pytorch 2.5.0". May be empty.
  const std::string& producer() const;
  /// The version of the default operator set.
  int64_t opset() const;
  /// Names the ops that may have changed in an opset later than Weft knows. Empty if none may have.
  std::string opset_warning() const;
  /// How many nodes of the main graph there are of each op.
  std::map<std::string, int64_t> op_counts() const;
  /// The size of the tensors stored in the file and its external data.
  int64_t stored_bytes() const;

  /// What a run must be given.
  const std::vector<ValueInfo>& inputs() const;
  /// What it may be given, in place of the initializer of the same name.
  const std::vector<ValueInfo>& overridable_inputs() const;
  Array default_of(const std::string& overridable_input) const;
  const std::vector<ValueInfo>& outputs() const;

  /// The name of the result of `node`, or else of a stored tensor of `shape`. May be empty.
  std::string_view find_tensor(const Shape& shape, std::string_view node) const;

  Limits& limits();

  /// `name` is as `unsupported` would give it.
  void define_op(const std::string& name, std::shared_ptr<const ExternalOp> op);

  /// Every op and type in the file that Weft lacks, sorted, such as "Loop", "com.microsoft.Gelu"
  /// and "type string".
  const std::vector<std::string>& unsupported() const;
  /// Throws Unsupported with that whole list, unless it is empty.
  void check_supported() const;

  /// Builds the graph for a class around `arguments`. Throws InvalidArgument if their shapes
  /// contradict the file. The caller checks the element types.
  Imported import(const Arguments& arguments, Sizes sizes = Sizes::Symbolic);
  /// The same for a later stage. `arguments` has an entry for each of the parameters of `from`.
  Imported import(const Continuation& from, const Arguments& arguments,
                  Sizes sizes = Sizes::Symbolic);

  /// As `find_variables`.
  std::map<std::string, Variable> variables() const;
  /// Gives initializers other elements. Graphs that were imported before lose their weights.
  void replace_initializers(const std::map<std::string, Array>& arrays);

  /// The elements of `ir::weight` number `index`, mostly deferred to their file. An index keeps
  /// its meaning across imports, which may add further weights.
  Array weight(int64_t index) const;
  /// All of them so far, until the next import. A graph reads only some.
  std::span<const Array> weights() const;

 private:
  struct State;

  explicit Model(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// Where a model keeps its external data, for a caller that must fetch it before `from_bytes`.
std::vector<std::string> external_locations(std::span<const std::byte> bytes,
                                            const std::string& name);

/// Reads a file that holds one TensorProto, as the `.pb` files of ONNX test data do.
NamedArray read_tensor_file(const std::string& path);

}  // namespace weft::onnx
