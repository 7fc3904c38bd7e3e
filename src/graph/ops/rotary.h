// Rotary position embedding (RoPE), as a composite.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// Which two features form a pair.
enum class RotaryLayout : uint8_t {
  Halves,       // Feature i and feature i + pairs, as in GPT-NeoX and Llama.
  Interleaved,  // Features 2i and 2i + 1, as in GPT-J.
};

inline std::string_view describe(RotaryLayout layout) {
  return layout == RotaryLayout::Halves ? "halves" : "interleaved";
}

/// Rotates `pairs` pairs of features at the start of the last axis of `x`, and leaves the rest.
/// `cosines` and `sines` broadcast to the shape of `x` with `pairs` as its last extent.
Value rotary(const Value& x, const Dim& pairs, const Value& cosines, const Value& sines,
             RotaryLayout layout);

Value decompose_rotary(const ir::Node& node);

}  // namespace weft::ops
