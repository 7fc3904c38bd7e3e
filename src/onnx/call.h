// Call: one ONNX node, as the function that imports its op sees it.
#pragma once

#include <functional>
#include <initializer_list>

#include "model/random_keys.h"
#include "onnx/constant_folder.h"
#include "onnx/continuation.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// Inputs go by position, and attributes by name. The node is refused if it has an attribute that
/// the function never reads, or an input beyond the last one that the function asks about.
class Call {
 public:
  struct Binding {
    std::string_view name;
    const proto::Attribute* attribute;
    bool was_read = false;
  };

  /// The importer's state that a call can use.
  struct Context {
    int64_t opset;
    Budget& budget;
    ConstantFolder& constant_folder;
    Weights& weights;
    model::RandomStreams& random_streams;
    const model::ShapeClass& shape_class;
    ReplayLog& replay_log;
    std::function<Values(const proto::Graph&, const Values& arguments)> inline_graph;
    bool has_compute;
  };

  /// An input that is left out is null.
  Call(const proto::Node& node, Values inputs, std::vector<Binding> attributes,
       const Context& context);

  /// Spelled as in proto::Node.
  std::string_view op() const { return node_.op; }
  int64_t opset() const { return context_.opset; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int output) const;

  // Inputs, as values in the graph.
  bool has(int input) const;
  const Value& operator[](int input) const;
  /// Null if the input is left out.
  Value optional(int input) const { return has(input) ? inputs_[input] : nullptr; }
  /// All inputs. Throws if there are none, or if one is left out.
  const Values& inputs() const;
  /// Declares that the op takes `count` inputs, for a function that may never ask about the last.
  void accept_inputs(int count) const { has(count - 1); }
  /// Fails if any input from `begin` on is given.
  void refuse_inputs(int begin) const;

  // Inputs whose elements are needed at import. Asking for an input that the device must compute
  // causes a graph break, and the next stage imports the node again with the elements read back.
  const Elements& elements(int input) { return elements((*this)[input]); }
  /// These two also take a value that follows from sizes, and from inputs that were asked for.
  const Elements& elements(const Value& value) { return elements_of(value, true); }
  Dim dim(const Value& value) { return elements(value).front().dim(); }
  Dims dims(int input);
  /// Like `dims`, but none may be negative.
  Dims shape(int input);
  Dim dim(int input);
  Scalar scalar(int input);
  std::vector<int64_t> integers(int input);
  std::vector<double> reals(int input);
  /// Null unless the elements are known already.
  const Elements* known(int input) { return known((*this)[input]); }
  const Elements* known(const Value& value) { return context_.constant_folder.known(value); }
  /// `value`, as a constant or a Size if it is known to be one.
  Value folded(const Value& value) { return context_.constant_folder.fold(value); }
  /// Whether the input follows from constants alone, and is small enough to work out at import.
  bool is_constant(int input) {
    return (*this)[input]->known_at_load() &&
           context_.constant_folder.require((*this)[input]) != nullptr;
  }

  // For ops that work across a graph break.
  /// Carries `values` across graph breaks: when a later stage imports the node again, this call
  /// returns the values from the first time instead of computing them again.
  Values keep(Values values);
  /// The one element of an input or a kept value. Unlike `scalar`, this never specialises the graph
  /// on a model's input.
  const Element& read(const Value& value);
  /// The one element of any integer value, as a size.
  Dim count(const Value& value) { return read(keep({value}).front()).dim(); }
  ReplayLog& replay_log() { return context_.replay_log; }

  // Attributes. Those without a default are required; a list that is left out is empty.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> absent = std::nullopt);
  /// Like `integer`, but throws if the value is below one.
  int64_t positive(std::string_view name, std::optional<int64_t> absent = std::nullopt);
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
  Values inline_graph(std::string_view name, const Values& arguments = {});
  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);

  /// The "axis" attribute, counted from zero up to `rank`.
  int axis(int rank, std::optional<int64_t> absent);
  /// A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Dims> list(std::string_view name, int input);
  /// The list "axes", each counted from zero up to `rank`. It may be absent from either place.
  std::optional<std::vector<int>> axes(int rank, int input = kNoInput);

  /// Imports `op` with this node's attributes, but on `operands`. A null operand is left out.
  Values import_as(std::string_view op, Values operands);
  /// Imports the newest form of `op` with these inputs and attributes instead of the node's.
  Values delegate(std::string_view op, Values inputs,
                  const std::vector<proto::Attribute>& attributes = {});

  Value constant(const Array& array) { return context_.weights.constant(array); }
  template <typename T>
  Value constant_list(const std::vector<T>& values) {
    return constant(Array({std::ssize(values)}, values));
  }
  model::Draw draw(std::optional<uint32_t> seed) { return context_.random_streams.next(seed); }

  /// Whether the graph may hold the ops of graph/ops/recurrent.h.
  bool can_loop_on_device() const { return context_.has_compute; }
  Budget& budget() { return context_.budget; }

  void check_all_read() const;

 private:
  static constexpr int kNoInput = -1;

  const proto::Attribute& attribute(std::string_view name, proto::Attribute::Type type);
  const Elements& elements_of(const Value& value, bool may_specialise);
  const Element& only_element(int input);

  const proto::Node& node_;
  Values inputs_;
  mutable int inputs_asked_about_ = 0;
  std::vector<Binding> attributes_;
  const Context& context_;
};

}  // namespace weft::onnx
