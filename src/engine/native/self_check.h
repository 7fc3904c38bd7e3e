// Checks a driver against the reference evaluator, and keeps a device off the optional fast paths
// that the driver gets wrong.
#pragma once

#include "engine/gpu_engine.h"

namespace weft::engine {

/// Checks run on devices of their own, because a faulty driver may lose one.
using DeviceOpener = std::function<std::unique_ptr<device::Device>()>;

/// Settles the target of an engine that has compiled nothing yet, and warns of each fast path that
/// it does without. Only a device and driver that are new to Weft and to this machine are checked.
/// Throws if the driver gets even the plain kernels wrong.
void keep_sound_fast_paths(GpuEngine& engine, const DeviceOpener& open);

/// Checks the fast paths anew, and then a kernel of each kind.
std::vector<DeviceCheck> test_device(const DeviceOpener& open);

}  // namespace weft::engine
