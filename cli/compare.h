// Compares an output with its expected value, for `weft check`.
#pragma once

#include <weft/array.h>

#include <optional>
#include <string>

namespace weft::cli {

/// A float is right if `|actual - expected| <= absolute + relative * |expected|`. The defaults are
/// those of the ONNX backend tests.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

/// How the arrays differ, if they do. Types, shapes, integers and infinities must be equal, and
/// NaN equals NaN.
std::optional<std::string> find_difference(const Array& actual, const Array& expected,
                                           Tolerance tolerance);

}  // namespace weft::cli
