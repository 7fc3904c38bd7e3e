// Autotuning decisions: points at which the compiler can choose among equivalent kernels.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace weft {

struct Decision {
  /// The kind of work and its sizes, rounded to buckets. Equal keys get the same candidate.
  std::string key;
  /// The names of the candidates that fit the target, the heuristics' choice first.
  std::vector<std::string> candidates;
  size_t taken = 0;

  bool operator==(const Decision&) const = default;
};

/// Autotuning results: the candidate to take for each key. Unknown names are ignored.
using TunedChoices = std::map<std::string, std::string, std::less<>>;

}  // namespace weft
