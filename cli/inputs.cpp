#include "inputs.h"

#include <unistd.h>
#include <weft/io.h>

#include <cmath>
#include <random>

#include "describe.h"
#include "input_names.h"
#include "picture_input.h"
#include "shapes.h"
#include "terminal.h"
#include "values.h"

namespace weft::cli {
namespace {

/// Floats may round to another float type, short of overflow. Nothing else may change.
Array convert(const Array& array, const ValueInfo& input, const std::string& path) {
  if (array.dtype() == input.dtype) return array;
  Array converted = array.astype(input.dtype);
  const bool may_round = is_float(array.dtype()) && is_float(input.dtype);
  const Values before(array);
  const Values after(converted);
  for (int64_t i = 0; i < before.size(); ++i) {
    if (may_round ? std::isinf(before[i]) == std::isinf(after[i]) : before[i] == after[i]) continue;
    fail("{}: input '{}' takes {}, which cannot hold the {} value {} at {}", path, input.name,
         name_of(input.dtype), name_of(array.dtype()), before.text(i), before.position(i));
  }
  report_note(fmt::format("{}: converted from {} to {} for input '{}'", path,
                          name_of(array.dtype()), name_of(input.dtype), input.name));
  return converted;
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
  if (arrays.size() == 1 && (argument.input != nullptr || find_input(model, own_name) == nullptr)) {
    return {{target().name, first}};
  }
  return arrays;
}

NamedArrays read_given(const ModelInfo& model, const Flags& flags) {
  NamedArrays inputs;
  for (const std::string& text : flags.inputs) {
    const Assignment argument = split_assignment(model, text);
    if (argument.value.empty()) fail("--input: '{}' names no file", text);
    const size_t equals = text.find('=');
    if (argument.input == nullptr && equals != std::string::npos &&
        access(text.c_str(), F_OK) != 0) {
      fail_unknown_input(model, text.substr(0, equals), "--input");
    }
    for (const auto& [name, array] : read_argument(model, argument, flags.picture)) {
      const ValueInfo* input = find_input(model, name);
      if (input == nullptr) fail_unknown_input(model, name, argument.value);
      if (inputs.contains(name)) fail("input '{}' is given twice", name);
      inputs[name] = convert(array, *input, argument.value);
    }
  }
  return inputs;
}

Array random_array(const ValueInfo& input, const Shape& shape, std::mt19937& generator) {
  std::vector<float> values;
  size_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count) || count > values.max_size()) {
      fail("the shape {} of input '{}' is too large", describe_shape(shape), input.name);
    }
  }
  values.resize(count);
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
