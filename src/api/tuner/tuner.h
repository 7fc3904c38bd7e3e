#pragma once

#include <weft/tune.h>

#include "api/model_runner.h"

namespace weft::api::tuner {

/// Searches on `device`, and gives the winners to its engine and to its store.
TuneResult tune(const Device& device, const Workload& workload, std::span<const Array> inputs,
                const TuneOptions& options);

}  // namespace weft::api::tuner
