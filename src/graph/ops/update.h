// Writing a run of elements into a larger tensor, as a key-value cache needs.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// An Update's `index`.
enum class UpdateMode : uint8_t {
  Copy,
  ClearRest,  // What follows the patch becomes zero.
  /// In the buffer of `base`, which is an Input that the caller gives up and nothing else reads.
  /// The work is that of the patch alone. It needs compute shaders.
  InPlace,
};

/// `base`, with `patch` over it from `start` on along `axis`; their other extents agree. `start` is
/// int32, and is one number, or one for each element of the first axis. What falls outside is
/// dropped.
Value update(const Value& base, const Value& patch, const Value& start, int axis, UpdateMode mode);

UpdateMode update_mode(const ir::Node& node);
Value decompose_update(const ir::Node& node);

}  // namespace weft::ops
