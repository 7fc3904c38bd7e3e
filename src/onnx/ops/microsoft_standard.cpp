// ONNX Runtime's own forms of standard ops: those that it had before ONNX did, and those for images
// with their channels last.
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

std::string_view standard_name(Call& call) { return call.op().substr(call.op().rfind('.') + 1); }

Values as_standard_op(Call& call) { return (*find_op(standard_name(call)))(call); }

/// For the ops with a state. Their extra attributes must have the default values.
Values as_standard_op_with_state(Call& call) {
  for (const auto& [name, usual] :
       {std::pair{"state_window", 0}, {"channels_last", 0}, {"dilation", 1}, {"ndim", 1}}) {
    if (const int64_t value = call.integer(name, usual); value != usual) {
      fail(ErrorKind::Unsupported, "{} {} is not supported", name, value);
    }
  }
  return as_standard_op(call);
}

/// Runs `op` on the node's inputs, of which the first `images` have their channels last.
Value with_channels_last(Call& call, std::string_view op, int images) {
  Values inputs;
  for (int i = 0; i < std::max(call.input_count(), images); ++i) {
    inputs.push_back(i < images ? move_axis(call[i], -1, 1) : call.optional(i));
  }
  return move_axis(call.import_as(op, std::move(inputs)).front(), 1, -1);
}

Value quantised_conv_in_any_layout(Call& call) {
  return call.flag("channels_last") ? with_channels_last(call, "QLinearConv", 1)
                                    : as_standard_op(call).front();
}

Values range_with_optional_step(Call& call) {
  const auto number = [&](int input) { return ir::reshape(call[input], {}); };
  return call.delegate(
      "Range", {number(0), number(1), call.has(2) ? number(2) : ir::full_like(number(0), 1)});
}

}  // namespace

OpTable microsoft_standard_ops() {
  constexpr const char* kCopyNote = "ONNX Runtime's. Changes nothing";
  const auto copy = [](Call& call) { return call[0]; };
  return {
      {"MemcpyFromHost", copy, kCopyNote},
      {"MemcpyToHost", copy, kCopyNote},
      {"com.microsoft.CausalConvWithState", as_standard_op_with_state, "As the standard op"},
      {"com.microsoft.ExpandDims",
       [](Call& call) { return call.delegate("Unsqueeze", {call[0], call[1]}); }},
      {"com.microsoft.GatherND", as_standard_op},
      {"com.microsoft.GridSample", as_standard_op},
      {"com.microsoft.LinearAttention", as_standard_op_with_state, "As the standard op"},
      {"com.microsoft.MatMulInteger16",
       [](Call& call) { return call.delegate("MatMulInteger", {call[0], call[1]}); }},
      {"com.microsoft.NhwcConv", [](Call& call) { return with_channels_last(call, "Conv", 2); }},
      {"com.microsoft.NhwcMaxPool",
       [](Call& call) { return with_channels_last(call, "MaxPool", 1); }},
      {"com.microsoft.Pad", as_standard_op},
      {"com.microsoft.QLinearConv", quantised_conv_in_any_layout},
      {"com.microsoft.Range", range_with_optional_step},
      {"com.microsoft.Trilu", as_standard_op},
  };
}

}  // namespace weft::onnx
