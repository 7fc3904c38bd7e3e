// Matmul, convolution, pooling, softmax and normalisation. Composite ops stay whole until an
// algorithm is selected for them, and each has a decomposition.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// NumPy's matmul: batch axes broadcast, and a vector on either side counts as a matrix.
Value matmul(const Value& a, const Value& b);

constexpr int kFirstSpatial = 2;  // The axis after batch and channel.

/// How a window moves over the axes after batch and channel. Empty lists mean ones, or no padding.
struct Sliding {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  Dims pad_before;
  Dims pad_after;
};

/// `sliding` with its empty lists filled in. `op` is for the error message.
Sliding complete(std::string_view op, const Value& x, Sliding sliding);

/// The property of a Conv node.
struct ConvGroups {
  int64_t count = 1;

  bool operator==(const ConvGroups&) const = default;
};

inline std::string describe(ConvGroups groups) { return std::to_string(groups.count) + " groups"; }

/// Cross-correlates [N, C, size...] with [O, C / groups, taps...].
Value conv(const Value& x, const Value& weights, const Sliding& sliding, int64_t groups = 1);

/// Reduces each window of [N, C, size...] with `combiner`. Padding does not count.
Value pool(Op combiner, const Value& x, const Dims& taps, const Sliding& sliding);

Value softmax(const Value& x, const std::vector<int>& axes);
Value log_softmax(const Value& x, const std::vector<int>& axes);

/// `(x - mean) / sqrt(variance + epsilon)` over `axes`: the core of layer, group and instance norm.
Value normalise(const Value& x, const std::vector<int>& axes, double epsilon);

}  // namespace weft::ops
