#include "onnx/trainable.h"

#include <array>

namespace weft::onnx {
namespace {

/// The inputs of `op` from `first` on are not learned by gradient.
struct FixedInputs {
  std::string_view op;
  size_t first;
};

constexpr auto kFixedInputs = std::to_array<FixedInputs>({
    {"BatchNormalization", 3},
    {"Clip", 1},
    {"Dropout", 1},
    {"NonMaxSuppression", 2},
    {"OneHot", 1},
    {"Pad", 1},
    {"Pow", 1},
    {"Range", 0},
    {"Resize", 1},
    {"Upsample", 1},
});

}  // namespace

std::map<std::string, Array> find_trainable(const proto::Graph& graph) {
  std::map<std::string, Array> trainable;
  for (const proto::Tensor& tensor : graph.initializers) {
    const std::optional<Array>& array = tensor.array;
    if (array && is_float(array->dtype()) && !array->shape().empty() && array->size() > 0) {
      trainable.emplace(tensor.name, *array);
    }
  }
  // Exporters keep one of several equal tensors, and name the others with Identity nodes.
  std::map<std::string_view, std::string_view> originals;
  for (const proto::Node& node : graph.nodes) {
    if (node.op == "Identity" && !node.inputs.empty() && !node.outputs.empty()) {
      originals[node.outputs[0]] = node.inputs[0];
    }
    for (const auto& [op, first] : kFixedInputs) {
      if (op != node.op) continue;
      for (size_t i = first; i < node.inputs.size(); ++i) {
        const auto original = originals.find(node.inputs[i]);
        trainable.erase(
            std::string(original != originals.end() ? original->second : node.inputs[i]));
      }
    }
  }
  return trainable;
}

}  // namespace weft::onnx
