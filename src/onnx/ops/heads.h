// What the attention ops of all domains share. They work on [batch, heads, sequence, features].
#pragma once

#include "graph/ops/attention.h"
#include "onnx/ops/common.h"

namespace weft::onnx {

constexpr int kHeads = 1;
constexpr int kSequence = 2;

struct Projections {
  Value queries;
  Value keys;
  Value values;
};

/// Int32 0, 1, 2... along one axis of `rank`.
Value iota_along(const Dim& count, int axis, int rank);

/// Takes the heads out of the last axis of [batch, sequence, heads * features].
Value split_heads(const Value& x, const Dim& heads);
/// Gives `y` the layout of the node's first input.
Value join_heads(Call& call, const Value& y);
/// Concatenates `past`, which may be null, and `x` along the sequence.
Value with_past(const Value& past, const Value& x);

double default_scale(const Value& queries);
/// The attribute "scale", where zero stands for `default_scale`.
double scale_attribute(Call& call, const Value& queries);

/// RoPE: rotates the first `rotated` features in pairs. The angles are [batch, sequence, pairs].
Value rotate(const Value& x, const Dim& rotated, const Value& cosines, const Value& sines,
             bool interleaved);
/// RoPE, with the angles in the rows of two tables at `positions`.
Value rotate_at(const Value& x, const Value& positions, const Value& cosines, const Value& sines,
                bool interleaved);
/// The positions of `count` tokens in a row, as [1, count].
Value positions_from(const Value& first, const Dim& count);

}  // namespace weft::onnx
