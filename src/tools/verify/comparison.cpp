#include "tools/verify/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/scalar.h"
#include "base/text.h"

namespace weft::tools::checking {
namespace {

/// Models mask with -10000, -1e9, or their type's lowest value.
constexpr double kSmallestMask = 9000;

/// The median, without the zeros of a sparse value or the large numbers of a mask.
double typical_size(std::vector<double> values) {
  std::erase_if(values, [](double x) { return x == 0 || x < -kSmallestMask || !std::isfinite(x); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, [](double x) { return std::abs(x); });
  return std::abs(*middle);
}

int coarseness(DType dtype) {
  if (dtype == DType::BF16) return 2;
  return dtype == DType::F16 ? 1 : 0;
}

double distance_between(double a, double b, bool non_finite_alike) {
  if (std::isfinite(a) && std::isfinite(b)) return std::abs(a - b);
  const bool alike = non_finite_alike ? !std::isfinite(a) && !std::isfinite(b)
                                      : a == b || (std::isnan(a) && std::isnan(b));
  return alike ? 0 : HUGE_VAL;
}

std::string element_text(const Array& array, int64_t index) {
  const Scalar value = Scalar::load(array.dtype(), &array.bytes()[index * size_of(array.dtype())]);
  return is_float(array.dtype()) ? fmt::format("{:.7g}", value.as_double()) : value.to_string();
}

}  // namespace

Tolerance Tolerance::of(DType rounding, double scale) {
  constexpr double kSmallest = std::numeric_limits<float>::min();
  constexpr Tolerance kByCoarseness[] = {
      {.relative = 1e-4, .floor = kSmallest, .noise = 0x1p-18, .drift = 1e-3},
      {.relative = 2e-3, .floor = 0x1p-14, .noise = 0x1p-10, .drift = 5e-2},
      {.relative = 1.6e-2, .floor = kSmallest, .noise = 0x1p-7, .drift = 2e-1},
  };
  const auto [relative, floor, noise, drift] = kByCoarseness[coarseness(rounding)];
  return {relative * scale, floor, noise * scale, drift * scale};
}

DType coarser(DType a, DType b) { return coarseness(a) >= coarseness(b) ? a : b; }

double mask_threshold(const std::vector<double>& values) {
  constexpr double kDwarfing = 100;
  const double typical = typical_size(values);
  return typical == 0 ? -HUGE_VAL : -std::max(kSmallestMask, kDwarfing * typical);
}

Census::Census(const Array& array) {
  if (!is_float(array.dtype())) return;
  // A device has no wider floats, so what overflows float32 counts as infinite.
  for (const float x : array.to_vector<float>()) {
    if (std::isfinite(x)) {
      lowest = std::min<double>(lowest, x);
    } else {
      ++(std::isnan(x) ? nans : x > 0 ? plus_infinities : minus_infinities);
    }
  }
}

Comparison::Comparison(const Array& actual, const Array& expected, bool non_finite_alike)
    : actual_(actual), expected_(expected), non_finite_alike_(non_finite_alike) {
  if (std::ranges::equal(actual.bytes(), expected.bytes())) return;
  const std::vector<double> errors = distances_of(actual);
  for (int64_t i = 0; i < std::ssize(errors); ++i) {
    if (errors[i] > 0) suspects_.push_back({i, errors[i]});
  }
}

std::vector<double> Comparison::distances_of(const Array& other) const {
  std::vector<double> distances = other.to_vector<double>();
  const std::vector<double> expected = expected_.to_vector<double>();
  for (size_t i = 0; i < distances.size(); ++i) {
    distances[i] = distance_between(distances[i], expected[i], non_finite_alike_);
  }
  if (is_integer(expected_.dtype())) {
    // Integers of 64 bits can differ and still be the same double.
    const auto ours = expected_.to_vector<int64_t>();
    const auto theirs = other.to_vector<int64_t>();
    for (size_t i = 0; i < distances.size(); ++i) {
      if (ours[i] != theirs[i]) distances[i] = std::max(distances[i], 1.0);
    }
  }
  return distances;
}

void Comparison::allow(const Tolerance& tolerance) {
  if (!is_float(expected_.dtype()) || suspects_.empty()) return;
  const std::vector<double> expected = expected_.to_vector<double>();
  const double typical = typical_size(expected);
  for (Suspect& suspect : suspects_) {
    const double size = std::abs(expected[suspect.index]);
    if (!std::isfinite(size)) continue;
    suspect.allowed = tolerance.relative * (size + typical) + tolerance.floor;
  }
  std::erase_if(suspects_, [](const Suspect& suspect) { return suspect.error <= suspect.allowed; });
}

void Comparison::allow_spread_of(const Array& disturbed) {
  constexpr double kMargin = 4;
  const std::vector<double> spread = distances_of(disturbed);
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    return suspect.error <= suspect.allowed + kMargin * spread[suspect.index];
  });
}

double Comparison::max_error() const {
  return suspects_.empty() ? 0 : std::ranges::max(suspects_, {}, &Suspect::error).error;
}

double Comparison::relative_error() const {
  const std::vector<double> actual = actual_.to_vector<double>();
  const std::vector<double> expected = expected_.to_vector<double>();
  const double masked = mask_threshold(expected);
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i]) || !std::isfinite(expected[i])) continue;
    if (std::max(actual[i], expected[i]) < masked) continue;
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  return error == 0 ? 0 : std::sqrt(error / size);
}

std::string Comparison::describe_worst() const {
  const int64_t index = std::ranges::max(suspects_, {}, &Suspect::error).index;
  Shape position = expected_.shape();
  int64_t rest = index;
  for (auto axis = position.rbegin(); axis != position.rend(); ++axis) {
    const int64_t extent = *axis;
    *axis = rest % extent;
    rest /= extent;
  }
  return fmt::format("at {} it gives {} for {}", list_of(position), element_text(actual_, index),
                     element_text(expected_, index));
}

}  // namespace weft::tools::checking
