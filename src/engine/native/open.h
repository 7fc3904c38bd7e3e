// Finds the machine's devices and opens an Engine on one. A browser opens its own devices.
#pragma once

#include "engine/engine.h"

namespace weft::engine {

enum class Listing : uint8_t {
  All,
  GlIfNeeded,  // Leaves out GL, unless it may have the only adapter or the only GPU.
};

/// These four implement the members of weft::Device with the same names.
std::shared_ptr<Engine> open(std::string_view backend, const DeviceOptions& options);
std::vector<DeviceInfo> list(Listing listing = Listing::All);
bool is_available(std::string_view backend);
std::vector<DeviceCheck> test(std::string_view backend, const DeviceOptions& options);

/// The `cpu` device, which runs graphs on the reference evaluator.
std::shared_ptr<Engine> make_cpu_engine(const DeviceOptions& options);

}  // namespace weft::engine
