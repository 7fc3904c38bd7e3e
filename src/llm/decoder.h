// The architectures. All are an embedding, residual layers and a head; they differ in how a layer
// mixes its tokens, and in the norms, biases and experts that their tensors show.
#pragma once

#include "llm/layers.h"

namespace weft::llm {

/// The logits of a step, as [sequences * scored positions, vocabulary].
Value decoder_logits(const Config& config, Weights& weights, Step& step);

// The mixers that recur.
Value gated_delta_rule(const Layer& layer, const Value& x);
Value selective_scan(const Layer& layer, const Value& x);

}  // namespace weft::llm
