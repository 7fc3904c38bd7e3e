// Parses `--shape` flags, and resolves the dynamic axes of a model's inputs.
#pragma once

#include <weft/model.h>

#include <string>
#include <string_view>
#include <vector>

namespace weft::cli {

/// Whether the input's declaration allows `shape`.
bool has_shape(const ValueInfo& input, const Shape& shape);

/// Parses "1x3x224x224". Errors name `flag`.
Shape parse_shape(std::string_view text, std::string_view flag);

/// A shape for every input: that of its array in `given`, or of its `--shape` argument, or the
/// declared one. A dynamic axis follows the others of its name, or else is 1, with a note.
NamedShapes resolve_shapes(const ModelInfo& model, const std::vector<std::string>& arguments,
                           const NamedArrays& given = {});

}  // namespace weft::cli
