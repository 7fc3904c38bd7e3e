// What the files that define Tensor ops share: common names, and checks of axes and indices.
#pragma once

#include <weft/ops.h>

#include "base/error.h"
#include "base/text.h"
#include "graph/ops/ops.h"
#include "tensor/expression.h"
#include "tensor/promotion.h"

namespace weft {

using detail::derive;
using ir::Op;
using ir::Value;
using ir::Values;

/// The distinct axes of `x` that `axes` names, as numbers from zero up.
inline std::vector<int> resolve(const Axes& axes, const Value& x) {
  return axes.list() ? ops::normalise_axes("axes", *axes.list(), x->rank())
                     : axis_range(0, x->rank());
}

inline int resolve(int axis, const Value& x) {
  return ops::normalise_axis("axis", axis, x->rank());
}

inline void check_indices_along_axis(const Value& data, const Value& indices) {
  if (!is_integer(indices->dtype()) || indices->rank() != data->rank()) {
    fail(ErrorKind::InvalidArgument,
         "indices into {} must be integers of the same rank, but are {}", ir::type_of(data),
         ir::type_of(indices));
  }
}

}  // namespace weft
