/// Generator: seeded random tensors.
#pragma once

#include <weft/tensor.h>

namespace weft {

/// Seeded random numbers, made on a device by the kernels that use them. Draws are lazy, and give
/// the same numbers whenever and however often they are computed. The same seed and sequence of
/// calls give the same numbers on every device, for floats up to rounding. Not for cryptography.
///
/// A Generator is a handle, as a Tensor is: copies share one state, which each draw assigns.
class Generator {
 public:
  /// Its draws are tensors of `device`.
  explicit Generator(uint64_t seed, const Device& device = Device::default_device());

  const Device& device() const { return state_.device(); }
  /// A uint64 scalar. Assigning a value that it had, or a seed, repeats the draws after that.
  Tensor state() const { return state_; }

  /// From `low` up to `high`, which only rounding can reach.
  Tensor uniform(const Shape& shape, double low = 0, double high = 1, DType dtype = DType::F32);
  /// Gaussian, and at most 6.7 deviations from the mean.
  Tensor normal(const Shape& shape, double mean = 0, double stddev = 1, DType dtype = DType::F32);
  /// From `low` up to but excluding `high`.
  Tensor integers(const Shape& shape, int64_t low, int64_t high, DType dtype = DType::I64);
  /// Bools that are true with `probability`, which broadcasts to `shape`.
  Tensor bernoulli(const Shape& shape, const Operand& probability = 0.5);
  /// An int64 position along `axis`, drawn from `softmax(logits, axis)`. The result lacks `axis`.
  Tensor categorical(const Tensor& logits, int axis = -1);
  /// The int64 numbers below `count`, in random order.
  Tensor permutation(int64_t count);

 private:
  Tensor state_;
};

}  // namespace weft
