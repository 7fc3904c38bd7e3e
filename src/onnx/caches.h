// Finds the KV caches of an ONNX model. The format cannot declare state, so this follows exporters'
// conventions, and declares what it finds as any other graph source would.
#pragma once

#include "model/source.h"

namespace weft::onnx {

/// Pairs each output with "present" in its name with the input that has "past_key_values" or
/// "past" in its place.
std::vector<model::State> find_state(const ModelInfo& info);

/// The axes that grow from run to run: dynamic axes that only carried inputs have, and axes whose
/// size is one of those plus another dynamic axis, as in a mask over past and new tokens.
model::AxisSet find_growing_axes(const ModelInfo& info, const model::Arguments& arguments);

/// Rewrites each output among `carried` that only extends or patches its input into a cache that is
/// updated in place.
void update_in_place(model::Stage& stage, std::span<const ir::Donation> carried);

}  // namespace weft::onnx
