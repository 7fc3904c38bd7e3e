#include "onnx/trainable.h"

#include <algorithm>
#include <array>

#include "onnx/constant_tables.h"

namespace weft::onnx {
namespace {

/// What an op does with an input.
enum class Role : uint8_t {
  Operand,     // Anything else.
  View,        // Passes the elements on, so the uses of the result count.
  NoGradient,  // Compares it, or reads only its shape.
  Setting,     // Takes it as a statistic or an option, which stays a constant of the graph.
  Fixed,       // Takes it as data that is not learned by gradient.
  Weight,      // Takes it as a layer's weights.
  Addend,
  Angle,
};

/// The role of the inputs of `op` from `first` to `last`.
struct InputRole {
  std::string_view op;
  Role role;
  size_t first = 0;
  size_t last = SIZE_MAX;
};

// The roles that depend on the position. Ops match in any domain, and the first match counts.
constexpr auto kInputRoles = std::to_array<InputRole>({
    {"BatchNormalization", Role::Setting, 3},
    {"BatchNormalization", Role::Weight, 1},
    {"CastLike", Role::View, 0, 0},
    {"Clip", Role::Setting, 1},
    {"DequantizeLinear", Role::Fixed, 1},
    {"Dropout", Role::Setting, 1},
    {"GroupQueryAttention", Role::Fixed, 7, 8},
    {"NegativeLogLikelihoodLoss", Role::Fixed, 2},
    {"NonMaxSuppression", Role::Setting, 2},
    {"OneHot", Role::Setting, 1},
    {"Pad", Role::Setting, 1},
    {"Pow", Role::Setting, 1},
    {"QuantizeLinear", Role::Fixed, 1},
    {"Range", Role::Setting},
    {"Resize", Role::Setting, 1},
    {"RotaryEmbedding", Role::Fixed, 1},
    {"STFT", Role::Fixed, 1},
    {"SoftmaxCrossEntropyLoss", Role::Fixed, 2},
    {"Upsample", Role::Setting, 1},
});

Role role_of(const proto::Node& node, size_t input) {
  const std::string_view op = std::string_view(node.op).substr(node.op.rfind('.') + 1);
  for (const proto::Attribute& attribute : node.attributes) {
    if (op != "Cast" || attribute.name != "to" || attribute.ints.empty()) continue;
    if (!is_float(proto::to_dtype(attribute.ints[0]).value_or(DType::F32))) return Role::NoGradient;
  }
  const auto found = std::ranges::find_if(kInputRoles, [&](const InputRole& entry) {
    return entry.op == op && entry.first <= input && input <= entry.last;
  });
  if (found != kInputRoles.end()) return found->role;
  if (is_among(op, {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
                    "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze"})) {
    return Role::View;
  }
  if (is_among(op, {"CastLike", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
                    "NonZero", "Shape", "Size"})) {
    return Role::NoGradient;
  }
  if (is_among(op, {"Conv", "ConvTranspose", "Einsum", "GRU", "Gemm", "LSTM", "LayerNormalization",
                    "MatMul", "RNN"})) {
    return Role::Weight;
  }
  if (is_among(op, {"Cos", "Sin"})) return Role::Angle;
  return op == "Add" ? Role::Addend : Role::Operand;
}

/// The roles that a value has, directly or through views.
struct Uses {
  unsigned roles = 0;
  bool is_more_than_an_angle = false;  // The value reaches an output other than through Sin or Cos.

  static unsigned bit(Role role) { return 1U << static_cast<unsigned>(role); }
  bool has(Role role) const { return (roles & bit(role)) != 0; }
  bool has_only(Role role) const { return (roles & ~bit(role)) == 0; }

  /// The same uses, for a value that is not the setting itself but only what it is computed from.
  Uses indirectly() const {
    if (!has(Role::Setting)) return *this;
    return {(roles & ~bit(Role::Setting)) | bit(Role::Fixed), is_more_than_an_angle};
  }

  /// `results` are the uses of the op's results.
  void add(Role role, const Uses& results) {
    roles |= role == Role::View ? results.roles : bit(role);
    if (role != Role::Angle && role != Role::NoGradient && results.is_more_than_an_angle) {
      is_more_than_an_angle = true;
    }
  }
};

using UsesByName = std::map<std::string_view, Uses>;

void find_uses(const proto::Graph& graph, UsesByName& uses) {
  for (const Declaration& output : graph.outputs)
    uses[output.name].add(Role::Operand, {.is_more_than_an_angle = true});
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const proto::Attribute& attribute : node->attributes) {
      if (!attribute.graph) continue;
      UsesByName inner;
      find_uses(*attribute.graph, inner);
      for (const auto& [name, within] : inner) uses[name].add(Role::View, within.indirectly());
    }
    Uses results;
    for (const std::string_view output : node->outputs) {
      if (!output.empty()) results.add(Role::View, uses[output]);
    }
    // Exporters keep one of several equal tensors, and name the others with Identity nodes.
    if (node->op != "Identity") results = results.indirectly();
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      uses[node->inputs[i]].add(role_of(*node, i), results);
    }
  }
}

/// Exporters keep the names of a module's buffers, as in "blocks.0.norm.running_var".
bool has_name_of_buffer(std::string_view name) {
  return is_among(name.substr(name.rfind('.') + 1),
                  {"mean", "std", "pixel_mean", "pixel_std", "running_mean", "running_var",
                   "inv_freq", "cos_cached", "sin_cached", "window", "window_sum"});
}

bool is_mask(std::string_view name, const Array& array, const Uses& uses) {
  constexpr double kLeastPenalty = -100;  // Swin's, which is the mildest in use.
  const double other = value_beside_zero(array);
  // Zeros and ones are also how the bias of an LSTM's gates starts.
  const bool may_be_bias =
      uses.has(Role::Addend) && std::ranges::max(array.shape()) == array.size();
  return (other == 1 && !may_be_bias) || other <= kLeastPenalty || depends_on_distance(array) ||
         has_minus_infinity(array) || (name.ends_with("mask") && has_equal_elements(array));
}

bool is_weight(std::string_view name, const Array& array, const Uses& uses) {
  if (uses.has(Role::Fixed) || uses.has_only(Role::NoGradient) || has_name_of_buffer(name) ||
      is_position_table(array)) {
    return false;
  }
  if (!uses.is_more_than_an_angle && is_falling(array)) return false;
  return uses.has(Role::Weight) || !is_mask(name, array, uses);
}

}  // namespace

std::map<std::string, model::Variable> find_variables(const proto::Graph& graph) {
  UsesByName uses;
  find_uses(graph, uses);
  std::map<std::string, model::Variable> variables;
  for (const proto::Tensor& tensor : graph.initializers) {
    const std::optional<Array>& array = tensor.array;
    if (!array || !is_float(array->dtype()) || array->shape().empty() || array->size() == 0 ||
        uses[tensor.name].has(Role::Setting)) {
      continue;
    }
    variables.emplace(tensor.name,
                      model::Variable{*array, is_weight(tensor.name, *array, uses[tensor.name])});
  }
  return variables;
}

}  // namespace weft::onnx
