#pragma once

#include <weft/verify.h>

#include <set>

namespace weft::tools::checking {

/// The numbers of the entries whose infinities or NaNs a value holds, or was derived from.
using Taint = std::set<size_t>;

/// All that a verification has seen, in the order of the run. An infinity or a NaN counts only once
/// it is known to matter, since models make some on purpose and replace them later.
class Ledger {
 public:
  /// Gives the entry's number. What a loop repeats keeps its first entry.
  size_t note(Finding finding, bool counts);
  void count(const Taint& taint);
  /// False if there is none.
  bool count_overflows();

  int64_t finding_count() const;
  bool has_finding(FindingKind kind) const;
  /// Whether a further finding would not be shown.
  bool is_full() const;
  VerifyResult result() const;

  int64_t kernels = 0;
  int64_t unchecked_kernels = 0;
  /// The coarsest type that any kernel has rounded to.
  DType rounding = DType::F32;

 private:
  struct Entry {
    Finding finding;
    bool counts;
  };

  std::vector<Entry> entries_;
};

}  // namespace weft::tools::checking
