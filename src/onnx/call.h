#pragma once

#include <functional>
#include <initializer_list>

#include "model/random_keys.h"
#include "onnx/continuation.h"
#include "onnx/folder.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// One node, as the function that imports its op sees it. Inputs go by position, and attributes by
/// name. The node is refused for an attribute that the function never asks for, and for an input
/// beyond the last that it asks about.
class Call {
 public:
  struct Binding {
    std::string_view name;
    const proto::Attribute* attribute;
    bool was_read = false;
  };

  /// What the importer lends to a call.
  struct Context {
    int64_t opset;
    Budget& budget;
    Folder& folder;
    Weights& weights;
    model::Draws& draws;
    const model::ShapeClass& shape_class;
    Journal& journal;
    std::function<ir::Values(const proto::Graph&, const ir::Values& arguments)> inline_graph;
  };

  /// An input that is left out is null.
  Call(const proto::Node& node, ir::Values inputs, std::vector<Binding> attributes,
       const Context& context);

  /// As in proto::Node.
  std::string_view op() const { return node_.op; }
  int64_t opset() const { return context_.opset; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int output) const;

  // Inputs, as values in the graph.
  bool has(int input) const;
  const ir::Value& operator[](int input) const;
  /// Null if it is left out.
  ir::Value optional(int input) const { return has(input) ? inputs_[input] : nullptr; }
  /// All of them, of which there is at least one.
  const ir::Values& inputs() const;
  /// Says that the op has this many, where it may not come to ask about the last.
  void accept_inputs(int count) const { has(count - 1); }
  /// For an op that is another op on other operands; see `import_as`.
  void swap_inputs(ir::Values& other) { inputs_.swap(other); }
  /// Fails if any input from `begin` up to `end` is given.
  void refuse_inputs(int begin, int end = INT32_MAX) const;

  // Inputs whose elements are needed at import. Asking for one that the device must compute ends
  // the stage, and the node is imported again when it has been read back.
  const Elements& elements(int input);
  Dims dims(int input);
  /// Like `dims`, but none may be negative.
  Dims shape(int input);
  Dim dim(int input);
  Scalar scalar(int input);
  std::vector<int64_t> integers(int input);
  std::vector<double> reals(int input);
  /// Null unless the elements are known already.
  const Elements* known(int input) { return known((*this)[input]); }
  const Elements* known(const ir::Value& value) { return context_.folder.known(value); }
  /// Whether the input follows from constants alone, and is small enough to work out at import.
  bool is_constant(int input) {
    return (*this)[input]->known_at_load() && context_.folder.require((*this)[input]) != nullptr;
  }

  // For ops that work across the end of a stage.
  /// `values`; but in a later stage, what this call was given at first, which is not computed anew.
  ir::Values keep(ir::Values values);
  /// The one element of an input or a kept value. Unlike `scalar`, it never pins a model's input.
  const Element& read(const ir::Value& value);
  /// The one element of any integer value, as a size.
  Dim count(const ir::Value& value) { return read(keep({value}).front()).dim(); }
  Journal& journal() { return context_.journal; }

  // Attributes. Those without a default are required; a list that is left out is empty.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> absent = std::nullopt);
  bool flag(std::string_view name, bool absent = false);
  double real(std::string_view name, std::optional<double> absent = std::nullopt);
  std::string_view text(std::string_view name);
  /// One of `options`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> options);
  DType dtype(std::string_view name, std::optional<DType> absent = std::nullopt);
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  proto::Names texts(std::string_view name);
  Array tensor(std::string_view name);
  const proto::Graph& graph(std::string_view name);
  /// The outputs of a subgraph, imported in this node's place.
  ir::Values inline_graph(std::string_view name, const ir::Values& arguments = {});
  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);

  /// The "axis" attribute, counted from zero up to `rank`.
  int axis(int rank, std::optional<int64_t> absent);
  /// A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Dims> list(std::string_view name, int input);
  /// The list "axes", each counted from zero up to `rank`. It may be absent from either place.
  std::optional<std::vector<int>> axes(int rank, int input = kNoInput);

  /// What the newest form of `op` gives for these inputs and attributes, in place of the node's.
  ir::Values delegate(std::string_view op, ir::Values inputs,
                      const std::vector<proto::Attribute>& attributes = {});

  ir::Value constant(const Array& array) { return context_.weights.constant(array); }
  model::Draw draw(std::optional<uint32_t> seed) { return context_.draws.next(seed); }

  Budget& budget() { return context_.budget; }

  void check_all_read() const;

 private:
  static constexpr int kNoInput = -1;

  const proto::Attribute* find(std::string_view name, proto::Attribute::Type type, bool required);
  const Elements& elements_of(const ir::Value& value, bool may_pin);
  const Element& only_element(int input);

  const proto::Node& node_;
  ir::Values inputs_;
  mutable int inputs_asked_about_ = 0;
  std::vector<Binding> attributes_;
  const Context& context_;
};

}  // namespace weft::onnx
