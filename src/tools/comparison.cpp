#include "tools/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dims.h"
#include "base/scalar.h"
#include "base/text.h"

namespace weft::tools {
namespace {

/// Models mask with -10000, -1e9, or their type's lowest value.
constexpr double kSmallestMask = 9000;

/// The median magnitude, without the zeros of a sparse value or the large numbers of a mask.
double typical_size(std::vector<double> values) {
  std::erase_if(values, [](double x) { return x == 0 || x < -kSmallestMask || !std::isfinite(x); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, [](double x) { return std::abs(x); });
  return std::abs(*middle);
}

struct Norms {
  double squared_error = 0;
  double squared_norm = 0;
  double worst_error = 0;
  double largest = 0;
};

/// Skips elements that are not finite, and those that both sides mask: a mask's large negative
/// numbers would hide any error in a norm.
Norms norms_of(const std::vector<double>& actual, const std::vector<double>& expected) {
  constexpr double kMaskRatio = 100;
  const double typical = typical_size(expected);
  const double masked = typical == 0 ? -HUGE_VAL : -std::max(kSmallestMask, kMaskRatio * typical);
  Norms norms;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i]) || !std::isfinite(expected[i])) continue;
    if (std::max(actual[i], expected[i]) < masked) continue;
    const double error = std::abs(actual[i] - expected[i]);
    norms.squared_error += error * error;
    norms.squared_norm += expected[i] * expected[i];
    norms.worst_error = std::max(norms.worst_error, error);
    norms.largest = std::max(norms.largest, std::abs(expected[i]));
  }
  return norms;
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
  const Scalar value = Scalar::at(array, index);
  return is_float(array.dtype()) ? fmt::format("{:.7g}", value.as_double()) : value.to_string();
}

}  // namespace

Tolerance Tolerance::of(DType rounding, double scale) {
  constexpr double kSmallest = std::numeric_limits<float>::min();
  constexpr Tolerance kByCoarseness[] = {
      {.relative = 1e-4, .floor = kSmallest, .noise = 0x1p-18, .drift = 1e-3, .reordering = 1e-4},
      {.relative = 2e-3, .floor = 0x1p-14, .noise = 0x1p-10, .drift = 5e-2, .reordering = 1e-2},
      {.relative = 1.6e-2, .floor = kSmallest, .noise = 0x1p-7, .drift = 2e-1, .reordering = 4e-2},
  };
  const auto [relative, floor, noise, drift, reordering] = kByCoarseness[coarseness(rounding)];
  return {relative * scale, floor, noise * scale, drift * scale, reordering * scale};
}

DType coarser(DType a, DType b) { return coarseness(a) >= coarseness(b) ? a : b; }

std::optional<std::string> disagreement(const Array& actual, const Array& expected,
                                        double tolerance) {
  if (std::ranges::equal(actual.bytes(), expected.bytes())) return std::nullopt;
  if (!is_float(expected.dtype())) return "has other values";

  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) continue;
    if (distance_between(got[i], wanted[i], /*non_finite_alike=*/false) == 0) continue;
    return fmt::format("has {:.7g} in place of {:.7g}", got[i], wanted[i]);
  }
  const auto [squared_error, squared_norm, worst_error, largest] = norms_of(got, wanted);
  if (squared_error > tolerance * tolerance * squared_norm) {
    return fmt::format("has a relative error of {:.2g}", std::sqrt(squared_error / squared_norm));
  }
  if (worst_error > 10 * tolerance * largest) {
    return fmt::format("has an element that is off by {:.2g}", worst_error);
  }
  return std::nullopt;
}

NonFiniteCounts::NonFiniteCounts(const Array& array) {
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
    if (errors[i] > 0) mismatches_.push_back({i, errors[i]});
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
  if (!is_float(expected_.dtype()) || mismatches_.empty()) return;
  const std::vector<double> expected = expected_.to_vector<double>();
  const double typical = typical_size(expected);
  for (Mismatch& mismatch : mismatches_) {
    const double size = std::abs(expected[mismatch.index]);
    if (!std::isfinite(size)) continue;
    mismatch.allowed = tolerance.relative * (size + typical) + tolerance.floor;
  }
  std::erase_if(mismatches_,
                [](const Mismatch& mismatch) { return mismatch.error <= mismatch.allowed; });
}

void Comparison::allow_spread_of(const Array& disturbed) {
  constexpr double kMargin = 4;
  const std::vector<double> spread = distances_of(disturbed);
  std::erase_if(mismatches_, [&](const Mismatch& mismatch) {
    return mismatch.error <= mismatch.allowed + kMargin * spread[mismatch.index];
  });
}

double Comparison::max_error() const {
  return mismatches_.empty() ? 0 : std::ranges::max(mismatches_, {}, &Mismatch::error).error;
}

double Comparison::relative_error() const {
  const Norms norms = norms_of(actual_.to_vector<double>(), expected_.to_vector<double>());
  return norms.squared_error == 0 ? 0 : std::sqrt(norms.squared_error / norms.squared_norm);
}

std::string Comparison::describe_worst() const {
  const int64_t index = std::ranges::max(mismatches_, {}, &Mismatch::error).index;
  const Shape position = evaluate(unflatten(index, to_dims(expected_.shape())), {});
  return fmt::format("at {} it gives {} for {}", list_of(position), element_text(actual_, index),
                     element_text(expected_, index));
}

}  // namespace weft::tools
