// How far a device's elements may be from the reference's.
#pragma once

#include <weft/array.h>

#include <string>
#include <vector>

namespace weft::tools::checking {

struct Tolerance {
  /// Of a kernel, as a share of an element's size plus that of a typical element.
  double relative;
  /// The smallest normal number. Devices may flush what is below it.
  double floor;
  /// The relative noise that stands for a device's rounding in each op.
  double noise;
  /// Of a whole model, in relative L2.
  double drift;

  /// For work that rounds to nothing coarser than `rounding`.
  static Tolerance of(DType rounding, double scale);
};

/// Whichever float type has fewer digits. Other types count as float32.
DType coarser(DType a, DType b);

/// The elements below this are those of a mask: they dwarf the others, and would hide any error in
/// a norm.
double mask_threshold(const std::vector<double>& values);

/// What is not finite among an array's elements.
struct Census {
  int64_t nans = 0;
  int64_t plus_infinities = 0;
  int64_t minus_infinities = 0;
  double lowest = 0;  // Of zero and the finite ones.

  explicit Census(const Array& array);

  int64_t infinities() const { return plus_infinities + minus_infinities; }
  bool is_finite() const { return nans + infinities() == 0; }
};

/// Two arrays of one type and shape, and the elements in which they still count as different.
class Comparison {
 public:
  /// With `non_finite_alike`, any infinity or NaN is as good as any other.
  Comparison(const Array& actual, const Array& expected, bool non_finite_alike = false);

  void allow(const Tolerance& tolerance);
  /// Allows as much, several times over, as noise has moved each element in `disturbed`.
  void allow_spread_of(const Array& disturbed);

  int64_t count() const { return std::ssize(suspects_); }
  int64_t elements() const { return expected_.size(); }
  double max_error() const;
  /// In the L2 norm, over the elements that are finite on both sides, and not masked on both.
  double relative_error() const;
  /// As "at [0, 3] it gives 1.5 for 2.5". There must be a difference.
  std::string describe_worst() const;

 private:
  struct Suspect {
    int64_t index;
    double error;
    double allowed = 0;
  };

  std::vector<double> distances_of(const Array& other) const;

  Array actual_;
  Array expected_;
  bool non_finite_alike_;
  std::vector<Suspect> suspects_;
};

}  // namespace weft::tools::checking
