// The kernel IR's names that all of code generation uses, and helpers that its templates share.
#pragma once

#include <algorithm>

#include "base/math.h"
#include "compiler/kernel/element.h"

namespace weft::codegen {

using kernel::Base;
using kernel::Builder;
using kernel::Element;
using kernel::ElementMemory;
using kernel::Expr;
using kernel::Form;
using kernel::MemoryRef;
using kernel::quad_lanes;

/// `at`, with `values` as its coordinates along `axes`.
inline Dims with_axes(Dims at, const std::vector<int>& axes, const Dims& values) {
  for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = values[i];
  return at;
}

}  // namespace weft::codegen
