// Compares arrays within rounding tolerances, for verify and for the tuner.
#pragma once

#include <weft/array.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::tools {

struct Tolerance {
  /// A kernel's allowed error, as a share of an element's magnitude plus a typical magnitude.
  double relative;
  /// The smallest normal number. Devices may flush what is below it.
  double floor;
  /// The relative noise that stands for a device's rounding in each op.
  double noise;
  /// A whole model's allowed error, in relative L2.
  double drift;
  /// The relative L2 error that reordered sums can cause in a model's outputs.
  double reordering;

  /// For work that rounds to nothing coarser than `rounding`.
  static Tolerance of(DType rounding, double scale);
};

/// Whichever float type has fewer digits. Other types count as float32.
DType coarser(DType a, DType b);

/// The tuner's check of a candidate: says how `actual` differs from `expected`, which has the same
/// type and shape. Integers, infinities and NaNs must match. Other floats may be off by `tolerance`
/// in relative L2, and each by ten times that share of the largest. Masked elements are ignored.
std::optional<std::string> disagreement(const Array& actual, const Array& expected,
                                        double tolerance);

/// Counts the NaNs and infinities in an array.
struct NonFiniteCounts {
  int64_t nans = 0;
  int64_t plus_infinities = 0;
  int64_t minus_infinities = 0;
  double lowest = 0;  // The minimum of zero and the finite elements.

  explicit NonFiniteCounts(const Array& array);

  int64_t infinities() const { return plus_infinities + minus_infinities; }
  bool is_finite() const { return nans + infinities() == 0; }
};

/// Two arrays of one type and shape, and the elements in which they still count as different.
class Comparison {
 public:
  /// With `non_finite_alike`, any infinity or NaN is as good as any other.
  Comparison(const Array& actual, const Array& expected, bool non_finite_alike = false);

  void allow(const Tolerance& tolerance);
  /// Also allows each element several times the distance that noise moved it in `disturbed`.
  void allow_spread_of(const Array& disturbed);

  int64_t count() const { return std::ssize(mismatches_); }
  int64_t elements() const { return expected_.size(); }
  double max_error() const;
  /// In the L2 norm, over the elements that are finite on both sides, and not masked on both.
  double relative_error() const;
  /// As "at [0, 3] it gives 1.5 for 2.5". There must be a difference.
  std::string describe_worst() const;

 private:
  struct Mismatch {
    int64_t index;
    double error;
    double allowed = 0;
  };

  std::vector<double> distances_of(const Array& other) const;

  Array actual_;
  Array expected_;
  bool non_finite_alike_;
  std::vector<Mismatch> mismatches_;
};

}  // namespace weft::tools
