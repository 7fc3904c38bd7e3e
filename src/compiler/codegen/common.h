// The kernel IR's names that all of code generation uses, and helpers that its templates share.
#pragma once

#include <algorithm>
#include <bit>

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

/// The largest power of two that is at most `value` and `most`, but at least one.
inline int power_of_two_within(int64_t value, int64_t most) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(value, 1, most)));
}

}  // namespace weft::codegen
