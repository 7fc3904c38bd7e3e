// What the attention ops of all domains share. They work on [batch, heads, sequence, features].
#pragma once

#include "onnx/ops/common.h"
#include "ops/attention.h"

namespace weft::onnx {

constexpr int kHeads = 1;
constexpr int kSequence = 2;

int64_t head_count(Call& call, std::string_view attribute);
/// Takes the heads out of the last axis of [batch, sequence, heads * features].
Value split_heads(const Value& x, const Dim& heads);
/// Gives `y` the layout of the node's first input.
Value join_heads(Call& call, const Value& y);
/// `past`, which may be null, and then `x`.
Value with_past(const Value& past, const Value& x);
/// Repeats each head of keys or values for the group of query heads that shares it.
Value for_each_query_head(const Value& x, const Value& queries);

double usual_scale(const Value& queries);
/// The scores when scaled, then capped, then masked, and then as probabilities.
Values score_stages(const ops::Attention& parts, double cap);
/// Attention whose scores level off at `cap`, if that is positive.
Value attend(const ops::Attention& parts, double cap);

/// Turns the first `rotated` features in pairs, by angles given as [batch, sequence, pairs].
Value rotate(const Value& x, const Dim& rotated, const Value& cosines, const Value& sines,
             bool interleaved);

}  // namespace weft::onnx
