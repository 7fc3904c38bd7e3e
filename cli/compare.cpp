#include "compare.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "describe.h"
#include "values.h"

namespace weft::cli {
namespace {

/// How far `actual` lies outside the tolerance; positive only if it does.
double excess_error(double actual, double expected, Tolerance tolerance) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) {
    return std::numeric_limits<double>::infinity();
  }
  return std::abs(actual - expected) -
         (tolerance.absolute + tolerance.relative * std::abs(expected));
}

}  // namespace

std::optional<std::string> find_difference(const Array& actual, const Array& expected,
                                           Tolerance tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return fmt::format("got {}, expected {}", describe_type(actual.dtype(), actual.shape()),
                       describe_type(expected.dtype(), expected.shape()));
  }
  if (!is_float(actual.dtype())) tolerance = {0, 0};

  const Values got(actual);
  const Values wanted(expected);
  int64_t wrong = 0;
  int64_t worst = 0;
  double worst_excess = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    double excess = excess_error(got[i], wanted[i], tolerance);
    // Large integers that differ may round to the same double.
    if (!is_float(actual.dtype()) && std::is_neq(got.compare(i, wanted, i))) excess += 1;
    if (excess > 0) ++wrong;
    if (excess > worst_excess) {
      worst = i;
      worst_excess = excess;
    }
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} of {} values differ; at {} got {}, expected {} (rtol {}, atol {})", wrong,
                     got.size(), got.position(worst), got.text(worst), wanted.text(worst),
                     tolerance.relative, tolerance.absolute);
}

}  // namespace weft::cli
