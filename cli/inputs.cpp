#include "inputs.h"

#include <weft/io.h>

#include <random>

#include "base/array.h"
#include "base/conversion.h"
#include "base/os/files.h"
#include "describe.h"
#include "input_names.h"
#include "picture_input.h"
#include "shapes.h"
#include "terminal.h"

namespace weft::cli {
namespace {

/// Converts once, so that no timed run has to.
Array fit_to_input(const Array& array, const ValueInfo& input, const std::string& path) {
  if (!has_shape(input, array.shape())) {
    fail("{}: input '{}' must be {}, but is {}", path, input.name, input.type(),
         describe_type(array.dtype(), array.shape()));
  }
  if (array.dtype() == input.dtype) return array;
  try {
    Array converted = convert_input(array, input.dtype, input.name);
    report_note(path + ": " + describe_conversion(array.dtype(), input.dtype, input.name));
    return converted;
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

/// The arrays that one `--input` argument supplies, by the names of their inputs.
NamedArrays read_argument(const ModelInfo& model, const Assignment& argument,
                          const PictureFlags& picture) {
  const std::string& path = argument.value;
  const auto target = [&]() -> const ValueInfo& {
    return argument.input != nullptr ? *argument.input : only_input(model, "--input", path);
  };
  const FileFormat format = detect_format(path);
  if (format == FileFormat::Png || format == FileFormat::Jpeg) {
    return {{target().name, read_picture(path, target(), picture)}};
  }

  NamedArrays arrays = load_arrays(path);
  if (arrays.empty()) fail("{}: the archive holds no arrays", path);
  if (argument.input != nullptr && arrays.size() > 1) {
    const auto member = arrays.find(target().name);
    if (member == arrays.end()) {
      fail("{}: the archive has no array '{}', only {}", path, target().name,
           join(arrays, [](const auto& entry) { return fmt::format("'{}'", entry.first); }));
    }
    return {*member};
  }
  const auto& [own_name, first] = *arrays.begin();
  if (arrays.size() == 1 && (argument.input != nullptr || model.find_input(own_name) == nullptr)) {
    return {{target().name, first}};
  }
  return arrays;
}

/// For an argument with a '=' that follows no input's name.
bool looks_like_a_path(const std::string& text) {
  return !real_path(folder_of(text)).empty() || !real_path(text).empty();
}

NamedArrays read_given(const ModelInfo& model, const Flags& flags) {
  NamedArrays inputs;
  for (const std::string& text : flags.inputs) {
    const Assignment argument = split_assignment(model, text);
    if (argument.value.empty()) fail("--input: '{}' names no file", text);
    const size_t equals = text.find('=');
    if (argument.input == nullptr && equals != std::string::npos && !looks_like_a_path(text)) {
      fail_unknown_input(model, text.substr(0, equals), "--input");
    }
    for (const auto& [name, array] : read_argument(model, argument, flags.picture)) {
      const ValueInfo* input = model.find_input(name);
      if (input == nullptr) fail_unknown_input(model, name, argument.value);
      if (inputs.contains(name)) fail("input '{}' is given twice", name);
      inputs[name] = fit_to_input(array, *input, argument.value);
    }
  }
  return inputs;
}

Array random_array(const ValueInfo& input, const Shape& shape, std::mt19937& generator) {
  const std::optional<size_t> bytes = byte_count(DType::F32, shape);
  if (!bytes) fail("the shape {} of input '{}' is too large", list_of(shape), input.name);
  std::vector<float> values(*bytes / sizeof(float));
  for (float& value : values) {
    // The standard's distributions differ between libraries; the generator's bits do not.
    const auto bits = generator();
    value = is_float(input.dtype) ? static_cast<float>(bits >> 8) * 0x1p-23F - 1
                                  : static_cast<float>(bits & 1);
  }
  return Array(shape, values).astype(input.dtype);
}

}  // namespace

NamedArrays read_inputs(const ModelInfo& model, const Flags& flags) {
  NamedArrays inputs = read_given(model, flags);
  std::vector<std::string> missing;
  for (const ValueInfo& input : model.inputs) {
    if (!inputs.contains(input.name)) {
      missing.push_back(fmt::format("'{}' ({})", input.name, input.type()));
    }
  }
  if (!missing.empty()) fail("no value for input {}; give --input NAME=FILE", join(missing));
  return inputs;
}

NamedArrays read_or_make_inputs(const ModelInfo& model, const Flags& flags) {
  NamedArrays inputs = read_given(model, flags);
  const NamedShapes shapes = resolve_shapes(model, flags.shapes, inputs);
  std::mt19937 generator;
  for (const ValueInfo& input : model.inputs) {
    if (inputs.contains(input.name)) continue;
    inputs[input.name] = random_array(input, shapes.at(input.name), generator);
  }
  return inputs;
}

}  // namespace weft::cli
