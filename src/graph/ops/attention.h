#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// `softmax(where(keep, scale * queries @ keys^T + bias, fill)) @ values`
struct Attention {
  Value queries;  // [batch..., Q, D]
  Value keys;     // [batch..., K, D]
  Value values;   // [batch..., K, V]
  // These broadcast to [batch..., Q, K]. Left out, they are zero, true and minus infinity.
  Value bias;
  Value keep;
  Value fill;
  double scale = 1;
  /// Gives zeros where softmax gives NaN, as it does for a row of minus infinities.
  bool zero_undefined_rows = false;

  /// The parts of an Attention node, in which all batch axes are broadcast already.
  static Attention of(const ir::Node& node);
};

Value attention(const Attention& parts);

/// A `keep` mask that lets query q see the keys up to `q + offset`.
Value causal_mask(const Dim& queries, const Dim& keys, const Dim& offset = 0);

}  // namespace weft::ops
