// The implementations of Engine.
#pragma once

#include "engine/engine.h"
#include "compiler/compile.h"
#include "runtime/device/device.h"

namespace weft::api {

/// Compiles graphs, and runs them on `device`.
std::shared_ptr<Engine> make_gpu_engine(std::unique_ptr<device::Device> device,
                                        const DeviceOptions& options);

/// Runs graphs with the reference evaluator.
std::shared_ptr<Engine> make_cpu_engine(const DeviceOptions& options);
DeviceInfo cpu_device_info();

/// The compiler checks each of its stages if the environment has WEFT_VERIFY=1.
compiler::Options compile_options(const PrepareOptions& options);

}  // namespace weft::api
