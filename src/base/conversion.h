// Checked conversion of a user's array to the type that a model's input takes.
#pragma once

#include <weft/array.h>

#include <string>
#include <string_view>

namespace weft {

/// Floats may round to another float type, short of overflow. Any other change of value throws.
Array convert_input(const Array& array, DType dtype, std::string_view input);

/// The message that tells the user about a conversion.
std::string describe_conversion(DType from, DType to, std::string_view input);

}  // namespace weft
