// The autotuner's search for the fastest candidate of each key.
#pragma once

#include <weft/tune.h>

#include "tools/tune/bench.h"

namespace weft::tools::tuning {

struct SearchResult {
  TuneResult result;
  TunedChoices winners;
  /// The keys whose earlier winner turned out wrong, or no faster than the default.
  std::vector<std::string> losers;
};

/// Searches in three stages:
/// 1. Screening: all keys try their next candidate in the same run, which saves compilations.
/// 2. Retesting: each key's best few run alone, and so are charged for all the work they cause.
/// 3. Confirming: whole runs of the winners and of the defaults, timed in pairs on the host.
///
/// The `earlier` winners are tried first, so that a short search does not undo a long one.
SearchResult search(Bench& bench, const TunedChoices& earlier, const TuneOptions& options);

}  // namespace weft::tools::tuning
