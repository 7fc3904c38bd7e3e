#pragma once

#include <map>
#include <string>
#include <vector>

namespace weft {

/// A point at which the compiler could have generated one of several kernels with the same result.
struct Decision {
  /// The kind of work and its sizes, rounded to buckets. Equal keys get the same candidate.
  std::string key;
  /// Those that fit the target, by name, the heuristics' favourite first.
  std::vector<std::string> candidates;
  size_t taken = 0;

  bool operator==(const Decision&) const = default;
};

/// The name of the candidate to take, by key. A name that is no candidate is passed over.
using Winners = std::map<std::string, std::string, std::less<>>;

}  // namespace weft
