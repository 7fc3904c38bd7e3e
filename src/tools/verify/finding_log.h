// FindingLog lists all that a verification has seen, in run order. An infinity or a NaN is reported
// only once it is known to matter, since models make some on purpose and replace them.
#pragma once

#include <weft/verify.h>

#include <algorithm>
#include <set>

namespace weft::tools::checking {

/// The numbers of the entries whose infinities or NaNs a value holds, or was derived from.
using Taint = std::set<size_t>;

class FindingLog {
 public:
  /// Returns the entry's number. A finding that a loop repeats keeps its first entry.
  size_t note(Finding finding, bool matters) {
    const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.finding.kind == finding.kind && !finding.nodes.empty() &&
             entry.finding.nodes == finding.nodes && entry.matters == matters;
    });
    const size_t number = known - entries_.begin();
    if (known == entries_.end()) entries_.push_back({std::move(finding), matters});
    return number;
  }

  /// Marks the entries of `taint` as findings that matter.
  void confirm(const Taint& taint) {
    for (const size_t number : taint) entries_[number].matters = true;
  }

  /// Confirms every overflow, and returns whether there is one.
  bool confirm_overflows() {
    bool found = false;
    for (auto& [finding, matters] : entries_) {
      if (finding.kind == FindingKind::Overflow) found = matters = true;
    }
    return found;
  }

  int64_t finding_count() const { return std::ranges::count_if(entries_, &Entry::matters); }
  bool is_full() const { return finding_count() >= kMaxShown; }

  VerifyResult result() const {
    VerifyResult result{.kernels = kernels, .unchecked_kernels = unchecked_kernels};
    for (const auto& [finding, matters] : entries_) {
      std::vector<Finding>& list = matters ? result.findings : result.absorbed;
      if (std::ssize(list) < kMaxShown) list.push_back(finding);
    }
    return result;
  }

  int64_t kernels = 0;
  int64_t unchecked_kernels = 0;
  /// The coarsest type that any kernel has rounded to.
  DType rounding = DType::F32;

 private:
  static constexpr int64_t kMaxShown = 16;

  struct Entry {
    Finding finding;
    bool matters;
  };

  std::vector<Entry> entries_;
};

}  // namespace weft::tools::checking
