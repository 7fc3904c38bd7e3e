// Argument checks and small helpers for layers, losses and optimisers.
#pragma once

#include <weft/ops.h>

#include <string>

#include "base/error.h"
#include "base/text.h"

namespace weft::nn {

/// The name of the buffer that identifies an optimiser in a checkpoint.
constexpr const char* kLearningRate = "learning_rate";

/// As "float32[2, 3]".
template <typename TensorOrArray>
std::string describe(const TensorOrArray& x) {
  return std::string(name_of(x.dtype())) + list_of(x.shape());
}

/// The accumulator type for `dtype`.
inline DType wide_type(DType dtype) { return dtype == DType::F64 ? dtype : DType::F32; }

inline Tensor widened(const Tensor& x) { return astype(x, wide_type(x.dtype())); }

/// Zeros that are realized already. Unlike `zeros`, they need no kernel for each shape.
inline Tensor stored_zeros(const Shape& shape, DType dtype, const Device& device) {
  const size_t bytes = zeros(shape, dtype, device).size() * size_of(dtype);
  return Tensor(Array(dtype, shape, std::vector<std::byte>(bytes)), device);
}

inline void check_fraction(std::string_view op, std::string_view what, double value) {
  if (!(value >= 0 && value <= 1)) {
    fail(ErrorKind::InvalidArgument, "{}: {} must be from 0 to 1, but is {}", op, what, value);
  }
}

inline void check_not_negative(std::string_view op, std::string_view what, double value) {
  if (!(value >= 0)) {
    fail(ErrorKind::InvalidArgument, "{}: {} must be at least 0, but is {}", op, what, value);
  }
}

}  // namespace weft::nn
