/// Precision: whether a model's weights and activations are stored as float32 or float16.
#pragma once

#include <cstdint>

namespace weft {

/// How exactly a model's float32 values are kept. Inputs and outputs have their declared types
/// either way, and sums accumulate in float32.
enum class Precision : uint8_t {
  F32,
  /// The weights and activations that matmuls, convolutions and attention read are float16, as are
  /// embedding tables. That halves their memory, and lets a GPU use its tensor cores. An activation
  /// beyond float16's range fails its run. On `gl`, activations stay float32.
  F16,
};

}  // namespace weft
