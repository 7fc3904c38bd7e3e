#include "provider/graph.h"

#include "onnx/reader.h"

namespace weft::provider {
namespace {

std::vector<AxisInfo> axes_of(const OrtTensorTypeAndShapeInfo* tensor) {
  const auto rank = get<size_t>(api().GetDimensionsCount, tensor);
  Shape sizes(rank);
  std::vector<const char*> names(rank);
  check(api().GetDimensions(tensor, sizes.data(), rank));
  check(api().GetSymbolicDimensions(tensor, names.data(), rank));
  std::vector<AxisInfo> axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    if (sizes[i] >= 0) axes[i].size = sizes[i];
    if (sizes[i] < 0 && names[i] != nullptr) axes[i].name = names[i];
  }
  return axes;
}

}  // namespace

Nodes nodes_of(const OrtGraph* graph) {
  return parts_of<OrtNode>(graph, api().Graph_GetNumNodes, api().Graph_GetNodes);
}

ValueInfos inputs_of(const OrtNode* node) {
  return parts_of<OrtValueInfo>(node, api().Node_GetNumInputs, api().Node_GetInputs);
}

ValueInfos outputs_of(const OrtNode* node) {
  return parts_of<OrtValueInfo>(node, api().Node_GetNumOutputs, api().Node_GetOutputs);
}

ValueInfos values_read_by(const OrtNode* node) {
  ValueInfos values = inputs_of(node);
  const ValueInfos captured =
      parts_of<OrtValueInfo>(node, api().Node_GetNumImplicitInputs, api().Node_GetImplicitInputs);
  values.insert(values.end(), captured.begin(), captured.end());
  std::erase(values, nullptr);
  return values;
}

std::vector<Subgraph> subgraphs_of(const OrtNode* node) {
  const auto count = get<size_t>(api().Node_GetNumSubgraphs, node);
  if (count == 0) return {};
  std::vector<const OrtGraph*> graphs(count);
  std::vector<const char*> attributes(count);
  check(api().Node_GetSubgraphs(node, graphs.data(), count, attributes.data()));
  std::vector<Subgraph> subgraphs;
  for (size_t i = 0; i < count; ++i) subgraphs.push_back({attributes[i], graphs[i]});
  return subgraphs;
}

std::string op_of(const OrtNode* node) {
  return onnx::qualified(get<const char*>(api().Node_GetDomain, node),
                         get<const char*>(api().Node_GetOperatorType, node));
}

std::string node_name(const OrtNode* node) {
  std::string name = get<const char*>(api().Node_GetName, node);
  if (!name.empty()) return name;
  return fmt::format("{}_{}", get<const char*>(api().Node_GetOperatorType, node),
                     get<size_t>(api().Node_GetId, node));
}

std::string_view value_name(const OrtValueInfo* value) {
  return value == nullptr ? "" : get<const char*>(api().GetValueInfoName, value);
}

bool is_constant(const OrtValueInfo* value) {
  return get<bool>(api().ValueInfo_IsConstantInitializer, value);
}

onnx::Declaration declaration_of(const OrtValueInfo* value) {
  onnx::Declaration declared{std::string(value_name(value))};
  const OrtTypeInfo* type = nullptr;
  // This fails for a value whose type was not inferred.
  api().ReleaseStatus(api().GetValueInfoTypeInfo(value, &type));
  if (type == nullptr) return declared;
  switch (get<ONNXType>(api().GetOnnxTypeFromTypeInfo, type)) {
    case ONNX_TYPE_TENSOR: {
      const auto* tensor =
          get<const OrtTensorTypeAndShapeInfo*>(api().CastTypeInfoToTensorInfo, type);
      onnx::declare_type(declared,
                         get<ONNXTensorElementDataType>(api().GetTensorElementType, tensor));
      if (api().TensorTypeAndShape_HasShape(tensor)) declared.axes = axes_of(tensor);
      break;
    }
    case ONNX_TYPE_SEQUENCE: declared.type_name = "sequence"; break;
    case ONNX_TYPE_OPTIONAL: declared.type_name = "optional"; break;
    case ONNX_TYPE_MAP: declared.type_name = "map"; break;
    case ONNX_TYPE_SPARSETENSOR: declared.type_name = "sparse tensor"; break;
    default: declared.type_name = "opaque";
  }
  return declared;
}

}  // namespace weft::provider
