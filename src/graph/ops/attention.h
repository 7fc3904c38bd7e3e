// Scaled dot-product attention, as a composite.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// What an Attention node computes from its scores. The last three are the steps of a backward pass
/// that stores no scores.
enum class AttentionResult : uint8_t {
  Average,      // `softmax(scores) @ values`
  Parts,        // For split-K; see `attention_in_parts`.
  Statistics,   // Four columns: each row's maximum, its sum of `exp(scores - maximum)`, and zeros.
  WeightedSum,  // `exp(scores - maxima) @ values`
  SlopeSum,     // The same, with each weight times its slope; see Attention::Slopes.
};

/// The property of an Attention node.
struct AttentionParameters {
  double scale = 1;
  /// If positive, a scaled score `s` becomes `softcap * tanh(s / softcap)`.
  double softcap = 0;
  /// Gives zeros where softmax gives NaN, as it does for a row of minus infinities.
  bool zero_undefined_rows = false;
  AttentionResult result = AttentionResult::Average;
  bool has_key_blocks = false;
  int dealt_keys = 0;  // For Parts.

  bool operator==(const AttentionParameters&) const = default;
};

std::string describe(const AttentionParameters& parameters);

/// `softmax(where(keep, softcap(scale * queries @ keys^T) + bias, fill)) @ values`
struct Attention {
  Value queries;  // [batch..., Q, D]
  Value keys;     // [batch..., K, D]
  Value values;   // [batch..., K, V]
  // The masks broadcast to [batch..., Q, K]. They default to zero, true and minus infinity.
  Value bias;
  Value keep;
  Value fill;
  // As in AttentionParameters.
  double scale = 1;
  double softcap = 0;
  bool zero_undefined_rows = false;
  /// Grouped-query attention: the last batch axis is the heads, and each head of the keys and
  /// values serves several consecutive query heads.
  bool has_grouped_heads = false;

  AttentionResult result = AttentionResult::Average;
  Value maxima;  // For a WeightedSum or a SlopeSum. It broadcasts as a mask does.
  /// A slope is `left @ right^T - offsets`, times the derivative of the mask and the softcap.
  struct Slopes {
    Value left;     // [batch..., Q, E]
    Value right;    // [batch..., K, E]
    Value offsets;  // Broadcasts as a mask does.
  } slopes;

  /// A hint that cannot change the result; see compiler/select/key_blocks.h.
  Value key_blocks;

  /// Whether the masks can change a score.
  bool has_mask() const;

  /// The parts of an Attention node, in which all batch axes are broadcast already.
  static Attention of(const ir::Node& node);
};

Value attention(const Attention& parts);

/// Split-K, as in flash decoding. The keys are dealt to `count` parts in turn, `dealt_keys` at a
/// time. For each part, a row of the float32 result has its weighted sums of the values, and then
/// its Statistics.
Value attention_in_parts(Attention parts, const Dim& count, int dealt_keys);
/// The attention whose parts `split` holds, in float32.
Value merge_attention_parts(const Value& split);
Value decompose_attention_parts(const ir::Node& split);

/// The same attention, in which the query heads that share a head of keys are its rows of queries.
Value attention_with_packed_heads(Attention parts);

/// Repeats each head of `x` for the query heads that share it. Heads are the third axis from last.
Value repeat_heads(const Value& x, const Value& queries);
/// The same attention, with a head of keys and values for each query head.
Attention with_repeated_heads(Attention parts);

/// The intermediates from `queries @ keys^T` to the softmax weights, in at least float32.
struct AttentionScores {
  Value scaled;
  Value capped;
  Value masked;
  Value weights;
  Value cap_slopes;  // The derivative of `capped` by `scaled`. Null if there is no softcap.

  Value through_cap(const Value& cotangent) const {
    return cap_slopes ? mul(cotangent, cap_slopes) : cotangent;
  }
};
AttentionScores attention_scores(const Attention& parts);

/// Attention in terms of matmuls, with every score stored. The softmax weights may be rounded to a
/// narrower type, as tensor cores need them.
Value decompose_attention(const Attention& parts, std::optional<DType> weight_type = std::nullopt);

/// A `keep` mask that lets query q see the keys up to `q + offset`.
Value causal_mask(const Dim& queries, const Dim& keys, const Dim& offset = 0);

}  // namespace weft::ops
