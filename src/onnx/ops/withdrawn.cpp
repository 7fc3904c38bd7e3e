// The experimental ops that ONNX withdrew in opset 10. Old models have them, and ONNX Runtime still
// runs them.
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

/// `alpha * function(beta * x)`.
Value scaled_activation(Call& call, std::string_view function) {
  const Value y = call.delegate(function, {mul(widened(call[0]), call.real("beta", 1))})[0];
  return ir::cast(mul(y, call.real("alpha", 1)), call[0]->dtype());
}

Value scale_image(Call& call) {
  const Value& x = call[0];
  check_rank(x, 4, 4);
  const Value bias = call.has("bias") ? along_axis(float_list(call, "bias"), 1, 4) : nullptr;
  return affine(x, ir::full({}, Scalar(call.real("scale", 1)).to(x->dtype())), bias);
}

Value crop_image(Call& call) {
  Value x = call[0];
  check_rank(x, 4, 4);
  const std::vector<int64_t> border = call.integers("border");  // Left, top, right, bottom.
  const std::vector<int64_t> size = call.integers("scale");     // Height, width.
  check_count("border", border.size(), 4);
  if (!size.empty()) check_count("scale", size.size(), 2);
  for (int i = 0; i < 2; ++i) {
    const Dim start = border[1 - i];
    const Dim length = size.empty() ? x->dim(2 + i) - start - border[3 - i] : size[i];
    check_fits("the crop", start + max(length, 0), x->dim(2 + i));
    x = ops::narrow(x, 2 + i, start, length);
  }
  return x;
}

}  // namespace

OpTable withdrawn_ops() {
  constexpr const char* kNote = "Withdrawn from ONNX";
  return {
      {"Affine",
       [](Call& call) { return add(mul(call[0], call.real("alpha", 1)), call.real("beta", 0)); },
       kNote},
      {"Crop", crop_image, kNote},
      {"DynamicSlice", [](Call& call) { return (*find_op("Slice"))(call); }, kNote},
      {"ImageScaler", scale_image, kNote},
      {"ParametricSoftplus", [](Call& call) { return scaled_activation(call, "Softplus"); }, kNote},
      {"Scale", [](Call& call) { return mul(call[0], call.real("scale", 1)); }, kNote},
      {"ScaledTanh", [](Call& call) { return scaled_activation(call, "Tanh"); }, kNote},
  };
}

}  // namespace weft::onnx
