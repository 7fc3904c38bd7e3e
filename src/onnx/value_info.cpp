#include "onnx/value_info.h"

#include "base/text.h"

namespace weft::onnx {

std::string ValueInfo::describe() const {
  std::string type = type_name.empty() ? "?" : type_name;
  if (!axes) return type;
  const auto axis_text = [](const Axis& axis) {
    if (axis.size) return std::to_string(*axis.size);
    return axis.name.empty() ? "?" : axis.name;
  };
  return type + "[" + join(*axes, ", ", axis_text) + "]";
}

}  // namespace weft::onnx
