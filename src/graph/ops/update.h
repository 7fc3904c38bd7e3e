// Writing a run of elements into a larger tensor, as a key-value cache needs.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The property of an Update node.
enum class UpdateMode : uint8_t {
  Copy,
  ClearRest,  // What follows the patch becomes zero.
  /// In the buffer of `base`, which is an Input that the caller gives up and nothing else reads.
  /// The work is that of the patch alone. It needs compute shaders.
  InPlace,
};

inline std::string_view describe(UpdateMode value) {
  return std::array{"copy", "clear rest", "in place"}.at(static_cast<size_t>(value));
}

/// `base`, with `patch` over it from `start` on along `axis`; their other extents agree. `start` is
/// int32, and is one number, or one for each element of the first axis. What falls outside is
/// dropped.
Value update(const Value& base, const Value& patch, const Value& start, int axis, UpdateMode mode);

Value decompose_update(const ir::Node& node);

}  // namespace weft::ops
