#include "onnx/constant_tables.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx/weights.h"

namespace weft::onnx {
namespace {

/// The tolerance on a product of elements, relative to their scale. Tables are often float16.
constexpr double kTableTolerance = 0.02;

double value_at(const Array& array, int64_t position) {
  return element_of(array, position).as_double();
}

/// Stops at the first failure, so a test reads little of a tensor of weights.
template <typename Test>
bool holds_below(int64_t count, const Test& test) {
  return std::ranges::all_of(std::views::iota(int64_t{0}, count), test);
}

/// Whether all lines along an axis start from one value, and are sinusoids or straight. For both,
/// an element's two neighbours sum to a fixed multiple of it.
bool has_waves_along(const Array& array, int64_t length, int64_t stride) {
  const int64_t lines = array.size() / length;
  if (length < 4 || lines < 2) return false;
  const auto at = [&](int64_t line, int64_t position) {
    return value_at(array, (line / stride * length + position) * stride + line % stride);
  };
  // Lines that are all flat but for noise would pass, so one of them must move.
  const auto is_flat = [&](int64_t line) {
    return std::abs(at(line, 1) - at(line, 0)) <= std::abs(at(line, 0)) / 4;
  };
  return !holds_below(lines, is_flat) && holds_below(lines, [&](int64_t line) {
    double peak = 0;
    return at(line, 0) == at(0, 0) && holds_below(length - 3, [&](int64_t i) {
             const double a = at(line, i);
             const double b = at(line, i + 1);
             const double c = at(line, i + 2);
             const double d = at(line, i + 3);
             peak = std::max({peak, a * a, b * b, c * c, d * d});
             return std::abs(c * (a + c) - b * (b + d)) <= kTableTolerance * peak;
           });
  });
}

/// Whether each row pairs sines with cosines, side by side or a half or a quarter of a row apart.
/// A row of zeros stands for padding, or a class token.
bool has_unit_pairs(const Array& array) {
  const int64_t width = array.shape().back();
  if (width < 4 || width == array.size() || value_beside_zero(array) != 0) return false;
  const auto pairs_at = [&](int64_t gap) {
    return width % (2 * gap) == 0 && holds_below(array.size() / 2, [&](int64_t pair) {
             const int64_t i = pair / gap * 2 * gap + pair % gap;
             const double radius = std::hypot(value_at(array, i), value_at(array, i + gap));
             return radius == 0 || std::abs(radius - 1) < kTableTolerance / 2;
           });
  };
  return pairs_at(1) || pairs_at(width / 2) || pairs_at(width / 4);
}

}  // namespace

bool has_equal_elements(const Array& array) {
  return holds_below(array.size(),
                     [&](int64_t i) { return value_at(array, i) == value_at(array, 0); });
}

bool has_minus_infinity(const Array& array) {
  constexpr double kLowestHalf = -65504;
  constexpr double kLowestWeight = -1e8;
  constexpr int64_t kMaxRead = 1 << 20;  // A mask shows early, and an embedding table is long.
  return !holds_below(std::min(array.size(), kMaxRead), [&](int64_t i) {
    const double value = value_at(array, i);
    return !(value < kLowestWeight) && value != kLowestHalf;
  });
}

double value_beside_zero(const Array& array) {
  double other = 0;
  const bool has_one_other = holds_below(array.size(), [&](int64_t i) {
    const double value = value_at(array, i);
    if (other == 0) other = value;
    return value == 0 || value == other;
  });
  return has_one_other && !has_equal_elements(array) ? other : 0;
}

bool depends_on_distance(const Array& array) {
  if (array.shape().size() < 2) return false;
  const int64_t columns = array.shape().back();
  const int64_t rows = array.shape().end()[-2];
  const auto repeats = [&](int64_t i) {
    return i % columns == 0 || i / columns % rows == 0 ||
           value_at(array, i) == value_at(array, i - columns - 1);
  };
  return std::min(rows, columns) >= 3 && holds_below(array.size(), repeats) &&
         !has_equal_elements(array);
}

bool is_position_table(const Array& array) {
  bool is_table = has_unit_pairs(array);
  int64_t stride = array.size();
  for (const int64_t length : array.shape()) {
    stride /= length;
    is_table = is_table || has_waves_along(array, length, stride);
  }
  return is_table && !has_equal_elements(array);
}

bool is_falling(const Array& array) {
  return array.size() > 1 && value_at(array, array.size() - 1) > 0 &&
         holds_below(array.size() - 1,
                     [&](int64_t i) { return value_at(array, i) > value_at(array, i + 1); });
}

}  // namespace weft::onnx
