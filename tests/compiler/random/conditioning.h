#pragma once

#include <array>

#include "support/arguments.h"

namespace weft::testing {

/// Finds out how closely any correct device must match the reference, and refuses the values of
/// which that cannot be said.
///
/// A value is exact if it is the same however its sums and products are grouped. Only exact values
/// may be compared, truncated or sorted. Any other is computed again with noise, several times the
/// size of a rounding error, in each op that led to it, and must stay well within its tolerance.
class Conditioning {
 public:
  /// `arguments` must outlive this, and may gain leaves.
  explicit Conditioning(const Arguments& arguments) : arguments_(arguments) {}

  /// Whether `value` and all that it depends on can be compared.
  bool admits(const ir::Value& value);
  /// For `arrays_close`. It is zero if the value is exact, and otherwise depends only on the
  /// narrowest float type that was rounded to on the way. The value must have been admitted.
  double tolerance(const ir::Value& value) const { return known_.at(value.get()).tolerance; }

 private:
  static constexpr size_t kTrials = 3;

  struct Known {
    ir::Value node;
    Array elements;
    std::array<Array, kTrials> shaken;
    double tolerance = 0;
  };

  std::optional<Known> analyse(const ir::Value& node) const;
  Array compute(const ir::Node& node, const std::vector<Array>& operands) const;

  const Arguments& arguments_;
  ir::NodeMap<Known> known_;
};

}  // namespace weft::testing
