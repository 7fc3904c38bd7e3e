#include "onnx/call.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/ops/ops.h"
#include "onnx/ops/table.h"
#include "onnx/sequence.h"

namespace weft::onnx {

using Type = proto::Attribute::Type;

Call::Call(const proto::Node& node, Values inputs, std::vector<Binding> attributes,
           const Context& context)
    : node_(node),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      context_(context) {}

bool Call::wants_output(int output) const {
  return output < output_count() && !node_.outputs[output].empty();
}

bool Call::has(int input) const {
  inputs_asked_about_ = std::max(inputs_asked_about_, input + 1);
  return input >= 0 && input < std::ssize(inputs_) && inputs_[input] != nullptr;
}

const Value& Call::operator[](int input) const {
  if (!has(input)) fail(ErrorKind::InvalidFile, "input {} is missing", input);
  return inputs_[input];
}

const Values& Call::inputs() const {
  for (int i = 0; i == 0 || i < std::ssize(inputs_); ++i) (*this)[i];
  return inputs_;
}

void Call::refuse_inputs(int begin) const {
  for (int i = begin; i < std::ssize(inputs_); ++i) {
    if (has(i))
      fail(ErrorKind::Unsupported, "input {}, '{}', is not supported", i, node_.inputs[i]);
  }
}

const Elements& Call::elements_of(const Value& value, bool may_specialise) {
  try {
    if (const Elements* elements = context_.constant_folder.require(value, may_specialise))
      return *elements;
  } catch (const UndecidedSize& undecided) {
    // Specialising on a loop counter could compile a stage for each trip.
    if (!context_.shape_class.depends_on_counter(undecided.subject())) throw;
  }
  if (decide_less(kMaxRequired, value->element_count())) {
    fail(ErrorKind::Unsupported, "{} is too large to be a parameter, which has at most {} elements",
         ir::type_of(value), kMaxRequired);
  }
  throw GraphBreak{value};
}

const Element& Call::only_element(int input) {
  if (!decide_equal((*this)[input]->element_count(), 1)) {
    fail(ErrorKind::InvalidFile, "input '{}' must have one element, but is {}", node_.inputs[input],
         ir::type_of(inputs_[input]));
  }
  return elements(input).front();
}

Dims Call::dims(int input) {
  if (!is_integer((*this)[input]->dtype())) {
    fail(ErrorKind::InvalidFile, "input '{}' must hold integers, but is {}", node_.inputs[input],
         ir::type_of(inputs_[input]));
  }
  Dims dims;
  for (const Element& element : elements(input)) dims.push_back(element.dim());
  return dims;
}

Dims Call::shape(int input) {
  Dims shape = dims(input);
  if (std::ranges::any_of(shape, [](const Dim& extent) { return decide_less(extent, 0); })) {
    fail(ErrorKind::InvalidArgument, "input '{}' holds {}, but sizes cannot be negative",
         node_.inputs[input], to_string(shape));
  }
  return shape;
}

Dim Call::dim(int input) { return only_element(input).dim(); }
Scalar Call::scalar(int input) { return only_element(input).scalar(); }

std::vector<int64_t> Call::integers(int input) {
  std::vector<int64_t> values;
  for (const Dim& dim : dims(input)) values.push_back(decide_value(dim));
  return values;
}

std::vector<double> Call::reals(int input) {
  std::vector<double> values;
  for (const Element& element : elements(input)) values.push_back(element.scalar().as_double());
  return values;
}

Values Call::keep(Values values) {
  if (replay_log().next == replay_log().entries.size())
    replay_log().entries.push_back({std::move(values)});
  return replay_log().entries[replay_log().next++].values;
}

const Element& Call::read(const Value& value) {
  if (!is_tensor(value) || !decide_equal(value->element_count(), 1)) {
    fail(ErrorKind::InvalidArgument, "a condition or a count must have one element, but is {}",
         ir::type_of(value));
  }
  return elements_of(value, false).front();
}

bool Call::has(std::string_view name) const {
  return std::ranges::find(attributes_, name, &Binding::name) != attributes_.end();
}

const proto::Attribute& Call::attribute(std::string_view name, Type type) {
  const auto found = std::ranges::find(attributes_, name, &Binding::name);
  if (found == attributes_.end()) fail(ErrorKind::InvalidFile, "attribute '{}' is missing", name);
  if (found->attribute->type != type)
    fail(ErrorKind::InvalidFile, "attribute '{}' has the wrong type", name);
  found->was_read = true;
  return *found->attribute;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> absent) {
  return absent && !has(name) ? *absent : attribute(name, Type::Int).ints.front();
}

int64_t Call::positive(std::string_view name, std::optional<int64_t> absent) {
  const int64_t value = integer(name, absent);
  if (value < 1) fail(ErrorKind::InvalidArgument, "{} {} is not positive", name, value);
  return value;
}

bool Call::flag(std::string_view name, bool absent) { return integer(name, absent ? 1 : 0) != 0; }

double Call::real(std::string_view name, std::optional<double> absent) {
  return absent && !has(name) ? *absent : attribute(name, Type::Float).floats.front();
}

std::string_view Call::text(std::string_view name) {
  return attribute(name, Type::String).strings.front();
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> options) {
  const std::string_view chosen = has(name) ? text(name) : *options.begin();
  if (!is_among(chosen, options)) {
    fail(ErrorKind::Unsupported, "{} '{}' is not supported, only {}", name, chosen,
         join(options, ", "));
  }
  return chosen;
}

DType Call::dtype(std::string_view name, std::optional<DType> absent) {
  const int64_t type = absent ? integer(name, 0) : integer(name);
  const std::optional<DType> dtype = type == 0 ? absent : proto::to_dtype(type);
  if (!dtype) fail(ErrorKind::Unsupported, "type {} is not supported", proto::type_name(type));
  return *dtype;
}

std::vector<int64_t> Call::integers(std::string_view name) {
  return has(name) ? attribute(name, Type::Ints).ints : std::vector<int64_t>();
}

std::vector<float> Call::reals(std::string_view name) {
  return has(name) ? attribute(name, Type::Floats).floats : std::vector<float>();
}

proto::Names Call::texts(std::string_view name) {
  return has(name) ? attribute(name, Type::Strings).strings : proto::Names();
}

Array Call::tensor(std::string_view name) {
  const std::optional<Array>& array = attribute(name, Type::Tensor).tensor.array;
  if (!array) fail(ErrorKind::InvalidFile, "attribute '{}' holds no tensor", name);
  return *array;
}

const proto::Graph& Call::graph(std::string_view name) {
  const auto& graph = attribute(name, Type::Graph).graph;
  if (!graph) fail(ErrorKind::InvalidFile, "attribute '{}' holds no graph", name);
  return *graph;
}

Values Call::inline_graph(std::string_view name, const Values& arguments) {
  const proto::Graph& body = graph(name);
  if (body.inputs.size() != arguments.size()) {
    fail(ErrorKind::InvalidFile, "attribute '{}' must hold a graph with {} input(s)", name,
         arguments.size());
  }
  const bool is_done = replay_log().next < replay_log().entries.size();
  return keep(is_done ? Values() : context_.inline_graph(body, arguments));
}

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (Binding& binding : attributes_) {
    if (is_among(binding.name, names)) binding.was_read = true;
  }
}

int Call::axis(int rank, std::optional<int64_t> absent) {
  return ops::normalise_axis("axis", integer("axis", absent), rank);
}

std::optional<Dims> Call::list(std::string_view name, int input) {
  if (has(input)) return dims(input);
  return has(name) ? std::optional(to_dims(integers(name))) : std::nullopt;
}

std::optional<std::vector<int>> Call::axes(int rank, int input) {
  const std::optional<Dims> given = list("axes", input);
  if (!given) return std::nullopt;
  check_axis_count(rank);
  std::vector<int> axes;
  for (const Dim& axis : *given) {
    axes.push_back(ops::normalise_axis("axes", decide_value(axis), rank));
  }
  return ops::normalise_axes("axes", axes, rank);
}

Values Call::import_as(std::string_view op, Values operands) {
  inputs_.swap(operands);
  Values results = (*find_op(op))(*this);
  inputs_.swap(operands);
  return results;
}

Values Call::delegate(std::string_view op, Values inputs,
                      const std::vector<proto::Attribute>& attributes) {
  std::vector<Binding> bindings;
  for (const proto::Attribute& attribute : attributes) {
    bindings.push_back({attribute.name, &attribute});
  }
  proto::Node node = {.op = std::string(op), .inputs = node_.inputs, .outputs = {"result"}};
  node.inputs.resize(inputs.size());
  Context context = context_;
  context.opset = kNewestOpset;
  Call call(node, std::move(inputs), std::move(bindings), context);
  return (*find_op(op))(call);
}

void Call::check_all_read() const {
  for (int i = inputs_asked_about_; i < input_count(); ++i) {
    if (!inputs_[i]) continue;
    fail(ErrorKind::InvalidFile, "input {}, '{}', is more than the op takes", i, node_.inputs[i]);
  }
  for (const Binding& binding : attributes_) {
    if (!binding.was_read) {
      fail(ErrorKind::Unsupported, "attribute '{}' is not supported", binding.name);
    }
  }
}

}  // namespace weft::onnx
