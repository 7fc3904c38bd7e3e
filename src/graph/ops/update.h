// Update: writes a slice at a run-time offset into a larger tensor, as a KV cache needs.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The property of an Update node.
enum class UpdateMode : uint8_t {
  Copy,
  ClearRest,  // What follows the patch becomes zero.
  /// Writes into the buffer of `base`, a donated Input, so the cost is that of the patch alone.
  /// Only stored values that the patch depends on may read `base`. It needs compute shaders.
  InPlace,
};

inline std::string_view describe(UpdateMode value) {
  return std::array{"copy", "clear rest", "in place"}.at(static_cast<size_t>(value));
}

/// `base`, overwritten by `patch` from `start` on along `axis`; their other extents agree. `start`
/// is int32: one number, or one for each element of the first axis. Writes out of range are
/// dropped.
Value update(const Value& base, const Value& patch, const Value& start, int axis, UpdateMode mode);

/// `base`, in which row `rows[i]` of the first axis is replaced by row i of `patch`. The rows are
/// int32, distinct and in range.
Value write_rows(const Value& base, const Value& rows, const Value& patch, UpdateMode mode);

Value decompose_update(const ir::Node& node);

}  // namespace weft::ops
