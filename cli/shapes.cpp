#include "shapes.h"

#include <algorithm>
#include <charconv>

#include "describe.h"
#include "input_names.h"
#include "terminal.h"

namespace weft::cli {
namespace {

using AxisSizes = std::map<std::string, int64_t>;

NamedShapes stated_shapes(const ModelInfo& model, const std::vector<std::string>& arguments,
                          const NamedArrays& given) {
  NamedShapes shapes;
  for (const auto& [name, array] : given) shapes[name] = array.shape();
  for (const std::string& argument : arguments) {
    auto [input, text] = split_assignment(model, argument);
    if (text.find('=') != std::string::npos) {
      fail_unknown_input(model, argument.substr(0, argument.rfind('=')), "--shape");
    }
    if (input == nullptr) input = &only_input(model, "--shape", text);
    const Shape shape = parse_shape(text, "--shape");
    if (const Shape& known = shapes.emplace(input->name, shape).first->second; known != shape) {
      fail("--shape: input '{}' is given both as {} and as {}", input->name, list_of(known),
           list_of(shape));
    }
  }
  return shapes;
}

/// Records the sizes that `shape` gives to the named axes of `input`.
void bind_axes(const ValueInfo& input, const Shape& shape, AxisSizes& sizes) {
  if (!input.shape) return;
  if (!has_shape(input, shape)) {
    fail("input '{}' is {}, which the shape {} does not fit", input.name, input.type(),
         list_of(shape));
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    const AxisInfo& axis = (*input.shape)[i];
    if (!axis.size && !axis.name.empty()) sizes.emplace(axis.name, shape[i]);
  }
}

Shape declared_shape(const ValueInfo& input, AxisSizes& sizes) {
  if (!input.shape) {
    fail("input '{0}' has no declared shape; give one, as --shape {0}=1x128", input.name);
  }
  Shape shape;
  bool defaulted = false;
  for (const AxisInfo& axis : *input.shape) {
    const auto bound = sizes.find(axis.name);
    shape.push_back(axis.size.value_or(bound != sizes.end() ? bound->second : 1));
    defaulted |= !axis.size && bound == sizes.end();
  }
  if (defaulted) {
    report_note(fmt::format("taking input '{}', {}, as {}; choose its sizes with --shape",
                            input.name, input.type(), list_of(shape)));
    bind_axes(input, shape, sizes);
  }
  return shape;
}

}  // namespace

bool has_shape(const ValueInfo& input, const Shape& shape) {
  const auto fits = [](const AxisInfo& axis, int64_t size) {
    return axis.size.value_or(size) == size;
  };
  return !input.shape || std::ranges::equal(*input.shape, shape, fits);
}

Shape parse_shape(std::string_view text, std::string_view flag) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data();; ++next) {
    const auto parsed = std::from_chars(next, end, shape.emplace_back());
    next = parsed.ptr;
    if (parsed.ec != std::errc() || shape.back() < 0 || (next != end && *next != 'x')) {
      fail("{}: '{}' is not a list of sizes such as 32x128", flag, text);
    }
    if (next == end) return shape;
  }
}

NamedShapes resolve_shapes(const ModelInfo& model, const std::vector<std::string>& arguments,
                           const NamedArrays& given) {
  NamedShapes shapes = stated_shapes(model, arguments, given);
  AxisSizes sizes;
  for (const ValueInfo& input : model.inputs) {
    if (shapes.contains(input.name)) bind_axes(input, shapes[input.name], sizes);
  }
  for (const ValueInfo& input : model.inputs) {
    if (!shapes.contains(input.name)) shapes[input.name] = declared_shape(input, sizes);
  }
  return shapes;
}

}  // namespace weft::cli
