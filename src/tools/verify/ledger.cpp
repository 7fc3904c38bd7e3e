#include "tools/verify/ledger.h"

#include <algorithm>

namespace weft::tools::checking {
namespace {

constexpr int64_t kMostShown = 16;

}  // namespace

size_t Ledger::note(Finding finding, bool counts) {
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.finding.kind == finding.kind && !finding.nodes.empty() &&
           entry.finding.nodes == finding.nodes && entry.counts == counts;
  });
  const size_t number = known - entries_.begin();
  if (known == entries_.end()) entries_.push_back({std::move(finding), counts});
  return number;
}

void Ledger::count(const Taint& taint) {
  for (const size_t number : taint) entries_[number].counts = true;
}

bool Ledger::count_overflows() {
  for (Entry& entry : entries_) entry.counts |= entry.finding.kind == FindingKind::Overflow;
  return has_finding(FindingKind::Overflow);
}

int64_t Ledger::finding_count() const { return std::ranges::count_if(entries_, &Entry::counts); }

bool Ledger::has_finding(FindingKind kind) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.counts && entry.finding.kind == kind; });
}

bool Ledger::is_full() const { return finding_count() >= kMostShown; }

VerifyResult Ledger::result() const {
  VerifyResult result{.kernels = kernels, .unchecked_kernels = unchecked_kernels};
  for (const auto& [finding, counts] : entries_) {
    std::vector<Finding>& list = counts ? result.findings : result.absorbed;
    if (std::ssize(list) < kMostShown) list.push_back(finding);
  }
  return result;
}

}  // namespace weft::tools::checking
