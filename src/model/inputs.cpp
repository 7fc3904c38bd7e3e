#include "model/inputs.h"

#include "base/conversion.h"
#include "base/error.h"
#include "base/text.h"

namespace weft {

std::string ValueInfo::type() const {
  std::string element = other_type.empty() ? std::string(name_of(dtype)) : other_type;
  if (!shape) return element;
  const auto describe = [](const AxisInfo& axis) {
    if (axis.size) return std::to_string(*axis.size);
    return axis.name.empty() ? "?" : axis.name;
  };
  return element + "[" + join(*shape, ", ", describe) + "]";
}

const ValueInfo* ModelInfo::find_input(std::string_view name) const {
  for (const auto* values : {&inputs, &overridable_inputs}) {
    const auto found = std::ranges::find(*values, name, &ValueInfo::name);
    if (found != values->end()) return &*found;
  }
  return nullptr;
}

namespace model {
namespace {

bool has_shape(const ValueInfo& input, const Shape& shape) {
  const auto allows = [](const AxisInfo& axis, int64_t size) {
    return size >= 0 && axis.size.value_or(size) == size;
  };
  return !input.shape || std::ranges::equal(*input.shape, shape, allows);
}

}  // namespace

std::optional<Shape> static_shape(const ValueInfo& value) {
  if (!value.shape) return std::nullopt;
  Shape shape;
  for (const AxisInfo& axis : *value.shape) {
    if (!axis.size) return std::nullopt;
    shape.push_back(*axis.size);
  }
  return shape;
}

const ValueInfo& input_named(const ModelInfo& info, const std::string& name) {
  if (const ValueInfo* input = info.find_input(name)) return *input;
  const auto quote = [](const ValueInfo& input) { return "'" + input.name + "'"; };
  fail(ErrorKind::InvalidArgument, "the model has no input '{}'; it takes {}", name,
       info.inputs.empty() ? "none" : join(info.inputs, ", ", quote));
}

const ValueInfo& input_at(const ModelInfo& info, const Arguments& arguments, size_t position) {
  if (position < info.inputs.size()) return info.inputs[position];
  return input_named(info, arguments.overridden[position - info.inputs.size()]);
}

std::vector<ValueInfo> given_inputs(const ModelInfo& info, const Arguments& arguments) {
  std::vector<ValueInfo> inputs = info.inputs;
  for (const std::string& name : arguments.overridden) inputs.push_back(input_named(info, name));
  return inputs;
}

bool is_overridable(const ModelInfo& info, const std::string& name) {
  return std::ranges::count(info.overridable_inputs, name, &ValueInfo::name) > 0;
}

void refuse_missing_input(const ValueInfo& input) {
  fail(ErrorKind::InvalidArgument, "input '{}', {}, is missing", input.name, input.type());
}

void check_input(const ValueInfo& input, DType dtype, const Shape& shape) {
  if (input.dtype != dtype || !has_shape(input, shape)) {
    fail(ErrorKind::InvalidArgument, "input '{}' must be {}, but is {}{}", input.name, input.type(),
         name_of(dtype), list_of(shape));
  }
}

Array with_declared_type(const ValueInfo& input, const Array& array, engine::Engine& engine) {
  if (array.dtype() == input.dtype || !has_shape(input, array.shape())) return array;
  Array converted = convert_input(array, input.dtype, input.name);
  engine.warn(describe_conversion(array.dtype(), input.dtype, input.name));
  return converted;
}

}  // namespace model
}  // namespace weft
