#pragma once

#include <weft/array.h>

#include <string>
#include <string_view>

namespace weft {

/// `array` in the type that the model's `input` takes. Floats may round to another float type,
/// short of overflow. Any other change of a value is an error.
Array convert_input(const Array& array, DType dtype, std::string_view input);

/// What the user is told about it.
std::string describe_conversion(DType from, DType to, std::string_view input);

}  // namespace weft
