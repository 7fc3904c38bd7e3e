// GraphReader: fills the ONNX importer's structs from some nodes of one of ONNX Runtime's graphs.
#pragma once

#include "onnx/model.h"
#include "provider/graph.h"

namespace weft::provider {

class GraphReader {
 public:
  /// For the weights that ONNX Runtime has in memory, which it frees with its graph. External data
  /// always stays in its file.
  enum class Weights : bool { Borrow, Copy };

  GraphReader(const OrtGraph* graph, Weights weights);

  /// The model that computes `outputs` from `inputs` and constants by means of `nodes`.
  std::unique_ptr<onnx::Model> read(const Nodes& nodes, const ValueInfos& inputs,
                                    const ValueInfos& outputs, std::string name);

 private:
  std::string_view keep(std::string_view text);
  onnx::proto::Graph read_graph(const Nodes& nodes, const ValueInfos& inputs,
                                const ValueInfos& outputs, const ValueInfos& initializers);
  onnx::proto::Graph read_subgraph(const OrtGraph* graph);
  onnx::proto::Node read_node(const OrtNode* node);
  onnx::proto::Attribute read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type);
  onnx::proto::Tensor read_initializer(const OrtValueInfo* value);
  std::optional<onnx::proto::Tensor> read_external(const OrtValueInfo* value);
  onnx::proto::Tensor read_tensor(const OrtValue* value, Weights weights);

  Weights weights_;
  int64_t opset_ = 0;
  onnx::ExternalReader external_reader_;  // Empty for a model without a path.
  onnx::proto::Model model_;              // The one being read.
};

}  // namespace weft::provider
