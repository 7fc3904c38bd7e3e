#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// Transforms [batch..., samples, 1 or 2], cut or padded with zeros to `length`. A one-sided
/// transform takes real samples, and its inverse gives them.
Value fourier(Call& call, const Value& signal, int64_t length, bool inverse, bool onesided);

}  // namespace weft::onnx
