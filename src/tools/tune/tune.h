#pragma once

#include <weft/tune.h>

#include "model/runner.h"

namespace weft::api::tuner {

/// Searches on `device`, and gives the winners to its engine and to its store. The stages of a
/// model are tuned in turn, and share the budget by the size of their graphs.
TuneResult tune(const Device& device, std::span<const Workload> stages, const TuneOptions& options);

}  // namespace weft::api::tuner
