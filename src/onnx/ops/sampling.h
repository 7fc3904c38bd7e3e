// Reads images at coordinates that are computed at run time.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// What lies beyond the image. A reflection is about the outer pixels' centres, or their edges.
enum class Outside : uint8_t { Zeros, Border, ReflectAtCentre, ReflectAtEdge };

struct Sampler {
  int taps = 2;  // Along each axis: 1 for nearest, 2 for linear, 4 for cubic.
  Outside outside = Outside::Zeros;

  /// Interpolates each of the float `images` [N, C, size...] at its own points, giving
  /// [N, points, C]. `coordinates` has a matrix [N, points] for each axis, in pixels.
  Value sample(const Value& images, const Values& coordinates) const;

  /// The terms [R, points, taps, C] that sum to the samples. Row r of the coordinates reads image
  /// `chosen[r]`.
  Value terms(const Value& images, const Value& chosen, const Values& coordinates) const;
};

/// `x` in a float type of at least 32 bits that has room for its integers.
Value interpolable(const Value& x);

}  // namespace weft::onnx
