#include "onnx/widen.h"

#include "base/error.h"
#include "onnx/narrow_type.h"
#include "onnx/order.h"

namespace weft::onnx {
namespace {

/// Whether the op's results have the type of its first input, and only that type's values.
bool only_moves_elements(std::string_view op) {
  return is_among(op, {"Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape",
                       "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

class Widener {
 public:
  explicit Widener(proto::Model& model) : model_(model) {}

  void widen(proto::Graph& graph, bool may_give_narrow) {
    std::vector<proto::Node> nodes;
    for (const Declaration& input : graph.inputs) {
      if (const NarrowType* type = find_narrow_type(input.type_name)) {
        nodes.push_back(checking(input.name, *type));
      }
    }
    for (proto::Tensor& tensor : graph.initializers) {
      if (find_narrow_type(tensor.type)) nodes.push_back(unpacking(tensor));
    }
    for (proto::Node& node : graph.nodes) {
      if (const proto::Tensor* stored = narrow_constant(node)) {
        proto::Tensor& tensor = graph.initializers.emplace_back(*stored);
        tensor.name = node.outputs.front();
        nodes.push_back(unpacking(tensor));
      } else {
        widen(node);
        nodes.push_back(std::move(node));
      }
    }
    graph.nodes = std::move(nodes);
    if (values_.empty()) return;
    sort_topologically(graph);
    for (const Declaration& output : graph.outputs) {
      if (!may_give_narrow) refuse(type_of(output.name), "the result of a subgraph or function");
    }
  }

  void widen(proto::Node& node) {
    const auto input_type = [&](size_t i) {
      return i < node.inputs.size() ? type_of(node.inputs[i]) : nullptr;
    };
    const auto tell = [&](const NarrowType* type) {
      if (type) node.attributes.push_back(proto::integer_attribute(kNarrowAttribute, type->number));
      return type;
    };
    const NarrowType* stated = widen_attributes(node);
    const NarrowType* result = nullptr;
    if (is_among(node.op, {"Cast", "CastLike"})) {
      result = tell(stated ? stated : input_type(1));
    } else if (is_among(node.op, {"QuantizeLinear", "com.microsoft.QuantizeLinear"})) {
      result = tell(stated ? stated : input_type(2));
    } else if (node.op == "com.microsoft.GatherBlockQuantized") {
      tell(input_type(0));
    } else if (node.op == "ConstantOfShape") {
      result = stated;
    } else if (only_moves_elements(node.op)) {
      result = input_type(0);
    } else {
      refuse(stated, node.op);
      if (!is_among(node.op,
                    {"DequantizeLinear", "Shape", "Size", "com.microsoft.DequantizeLinear"})) {
        for (const std::string_view input : node.inputs) refuse(type_of(input), node.op);
      }
    }
    for (std::string_view& input : node.inputs) {
      if (const auto found = values_.find(input); found != values_.end())
        input = found->second.name;
    }
    for (const std::string_view output : node.outputs) {
      if (result && !output.empty()) values_[output] = {result, output};
    }
  }

 private:
  struct Known {
    const NarrowType* type;
    std::string_view name;  // The name that the value's readers use.
  };

  static const proto::Tensor* narrow_constant(const proto::Node& node) {
    if (node.op != "Constant" || node.attributes.size() != 1 || node.outputs.size() != 1) {
      return nullptr;
    }
    const proto::Tensor& tensor = node.attributes.front().tensor;
    return find_narrow_type(tensor.type) ? &tensor : nullptr;
  }

  std::string_view keep(std::string name) {
    return model_.made_names.emplace_back(std::move(name));
  }

  const NarrowType* type_of(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : found->second.type;
  }

  void refuse(const NarrowType* type, std::string_view place) {
    if (type) model_.unsupported_types.insert(fmt::format("{} in {}", type->name, place));
  }

  proto::Node checking(const std::string& input, const NarrowType& type) {
    const std::string_view given = keep(input);
    const std::string_view checked = keep(input + " (checked)");
    values_[given] = values_[checked] = {&type, checked};
    return {fmt::format("input '{}' of type {}", input, type.name),
            std::string(kCheckNarrowOp),
            {given},
            {checked},
            {proto::integer_attribute(kNarrowAttribute, type.number)}};
  }

  /// The node that unpacks `tensor`. The node's output takes over the tensor's name.
  proto::Node unpacking(proto::Tensor& tensor) {
    const NarrowType& type = *find_narrow_type(tensor.type);
    const std::string_view name = tensor.name;
    values_[name] = {&type, name};
    tensor.name = keep(fmt::format("{} (packed)", name));
    const proto::Attribute shape{
        .name = "shape", .type = proto::Attribute::Type::Ints, .ints = tensor.shape};
    return {std::string(name),
            std::string(kUnpackOp),
            {tensor.name},
            {name},
            {proto::integer_attribute(kNarrowAttribute, type.number), shape}};
  }

  /// The narrow type that the node's attributes give its result, if any.
  const NarrowType* widen_attributes(proto::Node& node) {
    const NarrowType* stated = nullptr;
    for (proto::Attribute& attribute : node.attributes) {
      if (attribute.graph) {
        auto inner = std::make_shared<proto::Graph>(*attribute.graph);
        Widener(*this).widen(*inner, false);  // A copy sees the values around the subgraph.
        attribute.graph = std::move(inner);
      }
      proto::Tensor& tensor = attribute.tensor;
      if (const NarrowType* type = find_narrow_type(tensor.type); type && tensor.array) {
        tensor.array = type->unpack(tensor.array->bytes(), tensor.shape);
        stated = type;
      }
      if (!is_among(attribute.name, {"to", "output_dtype"}) || attribute.ints.empty()) continue;
      if (const NarrowType* type = find_narrow_type(attribute.ints.front())) {
        attribute.ints = {proto::type_number(type->held)};
        stated = type;
      }
    }
    return stated;
  }

  proto::Model& model_;
  std::map<std::string_view, Known> values_;
};

}  // namespace

void widen_narrow_types(proto::Model& model) {
  Widener(model).widen(model.graph, true);
  for (auto& [name, function] : model.functions) {
    Widener(model).widen(function.body, false);
    proto::Node call{.op = name, .attributes = std::move(function.defaults)};
    Widener(model).widen(call);
    function.defaults = std::move(call.attributes);
  }
}

}  // namespace weft::onnx
