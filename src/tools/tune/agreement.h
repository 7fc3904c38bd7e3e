#pragma once

#include <weft/array.h>

#include <optional>
#include <string>

namespace weft::tools::tuning {

/// The relative L2 error that reordered sums can cause in a model that rounds to this type.
double tolerance_for(DType narrowest);

/// Says how `actual` differs from `expected`, which has its type and shape, if it does. Integers,
/// infinities and NaNs must be the same. Other floats may be off by `tolerance` in relative L2, and
/// no one of them by more than ten times that share of the largest. Masked elements do not count.
std::optional<std::string> disagreement(const Array& actual, const Array& expected,
                                        double tolerance);

}  // namespace weft::tools::tuning
