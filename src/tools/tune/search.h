#pragma once

#include <weft/tune.h>

#include "tools/tune/bench.h"

namespace weft::tools::tuning {

struct Findings {
  TuneResult result;
  Winners winners;
  /// The keys whose earlier winner turned out wrong, or no faster than the default.
  std::vector<std::string> losers;
};

/// Searches in three stages:
/// 1. Heats, in which all keys take their next candidate at once, so that few compilations serve.
/// 2. Finals, in which each key's best few run alone, and so are charged for all that they cause.
/// 3. A duel of the winners with the defaults, by the host's clock.
///
/// The `earlier` winners are tried first, so that a short search does not undo a long one.
Findings search(Bench& bench, const Winners& earlier, const TuneOptions& options);

}  // namespace weft::tools::tuning
