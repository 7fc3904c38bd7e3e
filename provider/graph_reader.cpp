#include "provider/graph_reader.h"

#include <utility>

#include "base/array.h"
#include "onnx/narrow_type.h"
#include "onnx/reader.h"
#include "provider/tensors.h"

namespace weft::provider {
namespace {

namespace proto = onnx::proto;

int64_t default_opset(const OrtGraph* graph) {
  const auto count = get<size_t>(api().Graph_GetNumOperatorSets, graph);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  check(api().Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
  for (size_t i = 0; i < count; ++i) {
    if (onnx::is_among(domains[i], {"", "ai.onnx"})) return versions[i];
  }
  return 0;
}

template <typename T>
std::vector<T> elements_of(const OrtOpAttr* attribute, OrtOpAttrType type) {
  size_t size = 0;
  // Without room, the call fails and gives the size.
  api().ReleaseStatus(api().ReadOpAttr(attribute, type, nullptr, 0, &size));
  std::vector<T> elements(size / sizeof(T));
  if (size > 0) check(api().ReadOpAttr(attribute, type, elements.data(), size, &size));
  return elements;
}

/// How a tensor is stored: a narrow type as packed bytes. Absent if Weft lacks the type.
std::optional<std::pair<DType, Shape>> storage_of(const proto::Tensor& tensor) {
  if (const onnx::NarrowType* narrow = onnx::find_narrow_type(tensor.type)) {
    const auto count = static_cast<int64_t>(byte_count(DType::U8, tensor.shape).value());
    return std::pair(DType::U8, Shape{narrow->bytes_for(count)});
  }
  if (const auto dtype = proto::to_dtype(tensor.type)) return std::pair(*dtype, tensor.shape);
  return std::nullopt;
}

}  // namespace

GraphReader::GraphReader(const OrtGraph* graph, Weights weights)
    : weights_(weights), opset_(default_opset(graph)) {
  const std::string path = get<const char*>(api().Graph_GetModelPath, graph);
  if (!path.empty()) external_reader_ = onnx::tensors_beside(path);
}

std::unique_ptr<onnx::Model> GraphReader::read(const Nodes& nodes, const ValueInfos& inputs,
                                               const ValueInfos& outputs, std::string name) {
  model_ = {.opset = opset_};
  ValueInfos constants;
  std::set<std::string_view> seen;
  for (const OrtNode* node : nodes) {
    for (const OrtValueInfo* value : values_read_by(node)) {
      if (is_constant(value) && seen.insert(value_name(value)).second) constants.push_back(value);
    }
  }
  model_.graph = read_graph(nodes, inputs, outputs, constants);
  onnx::complete_model(model_);
  return std::make_unique<onnx::Model>(std::exchange(model_, {}), std::move(name));
}

std::string_view GraphReader::keep(std::string_view text) {
  return model_.made_names.emplace_back(text);
}

proto::Graph GraphReader::read_graph(const Nodes& nodes, const ValueInfos& inputs,
                                     const ValueInfos& outputs, const ValueInfos& initializers) {
  proto::Graph graph;
  for (const OrtNode* node : nodes) graph.nodes.push_back(read_node(node));
  for (const OrtValueInfo* value : inputs) graph.inputs.push_back(declaration_of(value));
  for (const OrtValueInfo* value : outputs) graph.outputs.push_back(declaration_of(value));
  for (const OrtValueInfo* value : initializers) {
    graph.initializers.push_back(read_initializer(value));
  }
  onnx::complete_graph(graph);
  return graph;
}

proto::Graph GraphReader::read_subgraph(const OrtGraph* graph) {
  return read_graph(
      nodes_of(graph),
      parts_of<OrtValueInfo>(graph, api().Graph_GetNumInputs, api().Graph_GetInputs),
      parts_of<OrtValueInfo>(graph, api().Graph_GetNumOutputs, api().Graph_GetOutputs),
      parts_of<OrtValueInfo>(graph, api().Graph_GetNumInitializers, api().Graph_GetInitializers));
}

proto::Node GraphReader::read_node(const OrtNode* node) {
  proto::Node result{node_name(node), op_of(node)};
  for (const auto* value : inputs_of(node)) result.inputs.push_back(keep(value_name(value)));
  for (const auto* value : outputs_of(node)) result.outputs.push_back(keep(value_name(value)));
  for (const OrtOpAttr* attribute :
       parts_of<OrtOpAttr>(node, api().Node_GetNumAttributes, api().Node_GetAttributes)) {
    const auto type = get<OrtOpAttrType>(api().OpAttr_GetType, attribute);
    if (type != ORT_OP_ATTR_GRAPH) result.attributes.push_back(read_attribute(attribute, type));
  }
  for (const auto& [attribute, graph] : subgraphs_of(node)) {
    result.attributes.push_back({.name = keep(attribute),
                                 .type = proto::Attribute::Type::Graph,
                                 .graph = std::make_shared<proto::Graph>(read_subgraph(graph))});
  }
  return result;
}

proto::Attribute GraphReader::read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  using Type = proto::Attribute::Type;
  proto::Attribute result{.name = keep(get<const char*>(api().OpAttr_GetName, attribute))};
  switch (type) {
    case ORT_OP_ATTR_INT:
    case ORT_OP_ATTR_INTS:
      result.type = type == ORT_OP_ATTR_INT ? Type::Int : Type::Ints;
      result.ints = elements_of<int64_t>(attribute, type);
      break;
    case ORT_OP_ATTR_FLOAT:
    case ORT_OP_ATTR_FLOATS:
      result.type = type == ORT_OP_ATTR_FLOAT ? Type::Float : Type::Floats;
      result.floats = elements_of<float>(attribute, type);
      break;
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = elements_of<char>(attribute, type);
      result.type = Type::String;
      result.strings = {keep({text.data(), text.size()})};
      break;
    }
    case ORT_OP_ATTR_STRINGS: {
      const std::vector<char> texts = elements_of<char>(attribute, type);  // Each ends in a null.
      result.type = Type::Strings;
      for (size_t at = 0; at < texts.size(); at += result.strings.back().size() + 1) {
        result.strings.push_back(keep(&texts[at]));
      }
      break;
    }
    case ORT_OP_ATTR_TENSOR: {
      const Owned<OrtValue> value(
          get<OrtValue*>(api().OpAttr_GetTensorAttributeAsOrtValue, attribute), api().ReleaseValue);
      result.type = Type::Tensor;
      result.tensor = read_tensor(value.get(), Weights::Copy);
      break;
    }
    default:
      fail(ErrorKind::Unsupported, "the type of attribute '{}' is not supported", result.name);
  }
  return result;
}

proto::Tensor GraphReader::read_initializer(const OrtValueInfo* value) {
  std::optional<proto::Tensor> tensor = read_external(value);
  if (!tensor) {
    const auto* stored = get<const OrtValue*>(api().ValueInfo_GetInitializerValue, value);
    if (stored == nullptr) {
      fail(ErrorKind::Unsupported, "initializer '{}' has no dense value", value_name(value));
    }
    tensor = read_tensor(stored, weights_);
  }
  tensor->name = keep(value_name(value));
  return std::move(*tensor);
}

std::optional<proto::Tensor> GraphReader::read_external(const OrtValueInfo* value) {
  const Owned<OrtExternalInitializerInfo> info(
      get<OrtExternalInitializerInfo*>(api().ValueInfo_GetExternalInitializerInfo, value),
      api().ReleaseExternalInitializerInfo);
  const onnx::Declaration declared = declaration_of(value);
  if (!info || !external_reader_ || !declared.dtype || !declared.axes) return std::nullopt;
  const onnx::NarrowType* narrow = onnx::find_narrow_type(declared.type_name);
  proto::Tensor tensor{.type = narrow ? narrow->number : proto::type_number(*declared.dtype)};
  for (const AxisInfo& axis : *declared.axes) {
    if (!axis.size) return std::nullopt;
    tensor.shape.push_back(*axis.size);
  }
  const auto [dtype, shape] = storage_of(tensor).value();
  const onnx::ExternalTensor external{
      api().ExternalInitializerInfo_GetFilePath(info.get()), dtype, shape,
      static_cast<uint64_t>(api().ExternalInitializerInfo_GetFileOffset(info.get())),
      api().ExternalInitializerInfo_GetByteSize(info.get())};
  if (byte_count(dtype, shape) != external.length) return std::nullopt;
  try {
    check_location(external.location);
    tensor.array = external_reader_(external);
  } catch (const Error&) {
    return std::nullopt;  // ONNX Runtime has its own rules for where a file may be, and reads it.
  }
  return tensor;
}

proto::Tensor GraphReader::read_tensor(const OrtValue* value, Weights weights) {
  const TensorView view(value);
  proto::Tensor tensor{.type = view.type, .shape = view.shape};
  const auto storage = storage_of(tensor);
  if (!storage || byte_count(storage->first, storage->second) != view.size) {
    model_.unsupported_types.insert(proto::type_name(tensor.type));
    return tensor;
  }
  tensor.array = Array::borrow(storage->first, storage->second, {view.data, view.size}, nullptr);
  if (weights == Weights::Copy) tensor.array = copy_of(*tensor.array);
  return tensor;
}

}  // namespace weft::provider
