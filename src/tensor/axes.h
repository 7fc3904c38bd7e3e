#pragma once

#include <weft/ops.h>

#include "graph/ops/ops.h"

namespace weft::detail {

/// The distinct axes of `x` that `axes` names, as numbers from zero up.
inline std::vector<int> resolve(const Axes& axes, const ir::Value& x) {
  return axes.list() ? ops::normalise_axes("axes", *axes.list(), x->rank())
                     : axis_range(0, x->rank());
}

inline int resolve(int axis, const ir::Value& x) {
  return ops::normalise_axis("axis", axis, x->rank());
}

}  // namespace weft::detail
