#include "tools/tune/agreement.h"

#include <fmt/core.h>

#include <cmath>

#include "tools/verify/comparison.h"

namespace weft::tools::tuning {

double tolerance_for(DType narrowest) {
  switch (narrowest) {
    case DType::BF16: return 4e-2;
    case DType::F16: return 1e-2;
    default: return 1e-4;
  }
}

std::optional<std::string> disagreement(const Array& actual, const Array& expected,
                                        double tolerance) {
  if (std::ranges::equal(actual.bytes(), expected.bytes())) return std::nullopt;
  if (!is_float(expected.dtype())) return "has other values";

  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  const double masked = checking::mask_threshold(wanted);
  double squared_error = 0;
  double squared_norm = 0;
  double worst_error = 0;
  double largest = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double value = wanted[i];
    if (!std::isfinite(got[i]) || !std::isfinite(value)) {
      if (got[i] == value || (std::isnan(got[i]) && std::isnan(value))) continue;
      return fmt::format("has {:.7g} in place of {:.7g}", got[i], wanted[i]);
    }
    if (std::max(got[i], value) < masked) continue;
    const double error = std::abs(got[i] - value);
    squared_error += error * error;
    squared_norm += value * value;
    worst_error = std::max(worst_error, error);
    largest = std::max(largest, std::abs(value));
  }
  if (squared_error > tolerance * tolerance * squared_norm) {
    return fmt::format("has a relative error of {:.2g}", std::sqrt(squared_error / squared_norm));
  }
  if (worst_error > 10 * tolerance * largest) {
    return fmt::format("has an element that is off by {:.2g}", worst_error);
  }
  return std::nullopt;
}

}  // namespace weft::tools::tuning
