#pragma once

#include <string>
#include <unordered_map>

#include "device/device.h"
#include "plan/plan.h"

namespace weft::runtime {

/// A device's compiled programs, by source.
class ProgramCache {
 public:
  explicit ProgramCache(device::Device& device) : device_(device) {}

  /// Compiles, side by side, those of the plans' programs that it lacks.
  void compile(std::span<const plan::Plan* const> plans, const ProgressCallback& on_progress = {});
  /// The program must have been in the last call of `compile`.
  device::ProgramPtr get(const plan::Program& program) const {
    return programs_.at(program.source);
  }
  /// Drops the programs that nothing else holds.
  void trim();

 private:
  device::Device& device_;
  std::unordered_map<std::string, device::ProgramPtr> programs_;
};

}  // namespace weft::runtime
