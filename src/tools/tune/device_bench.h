#pragma once

#include "model/runner.h"
#include "tools/tune/bench.h"

namespace weft::api::tuner {

/// Loads the workload, which must be a GPU engine's, with the defaults, and runs it once. The
/// arguments must outlive the bench.
std::unique_ptr<Bench> make_device_bench(const Workload& workload, std::span<const Array> inputs);

}  // namespace weft::api::tuner
