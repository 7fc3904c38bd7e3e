// Interval arithmetic on int64. An operation that overflows gives the whole range.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/os/platform.h"

namespace weft {

/// The integers from `min` to `max`, both included.
struct Interval {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();

  static Interval point(int64_t value) { return {value, value}; }

  bool operator==(const Interval&) const = default;
  bool contains(const Interval& other) const { return min <= other.min && other.max <= max; }
  Interval hull(const Interval& other) const {
    return {std::min(min, other.min), std::max(max, other.max)};
  }

  friend Interval operator+(const Interval& a, const Interval& b) {
    Interval sum;
    const bool overflows =
        add_overflows(a.min, b.min, sum.min) || add_overflows(a.max, b.max, sum.max);
    return overflows ? Interval{} : sum;
  }

  friend Interval operator*(const Interval& a, const Interval& b) {
    Interval product{std::numeric_limits<int64_t>::max(), std::numeric_limits<int64_t>::min()};
    for (const int64_t x : {a.min, a.max}) {
      for (const int64_t y : {b.min, b.max}) {
        int64_t corner = 0;
        if (multiply_overflows(x, y, corner)) return {};
        product = product.hull(point(corner));
      }
    }
    return product;
  }

  friend Interval operator-(const Interval& a, const Interval& b) { return a + b * point(-1); }
};

}  // namespace weft
