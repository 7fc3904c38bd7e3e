#pragma once

#include <string>
#include <unordered_map>

#include "base/plan.h"
#include "runtime/device/device.h"

namespace weft::runtime {

/// A device's compiled programs, by source.
class ProgramCache {
 public:
  /// How many it keeps that nothing else holds. A driver may spend 100 KB or more on each.
  static constexpr size_t kMostIdle = 256;

  explicit ProgramCache(device::Device& device) : device_(device) {}

  /// Compiles, side by side, those of the plans' programs that it lacks.
  void compile(std::span<const plan::Plan* const> plans, const ProgressCallback& on_progress = {});
  /// The program must have been in the last call of `compile`.
  device::ProgramPtr get(const plan::Program& program) const {
    return programs_.at(program.source).program;
  }
  /// Drops the programs that nothing else holds.
  void trim();

 private:
  struct Entry {
    device::ProgramPtr program;
    uint64_t last_call;  // Of `compile`.

    bool is_idle() const { return program.use_count() == 1; }
  };

  void drop_oldest();

  device::Device& device_;
  std::unordered_map<std::string, Entry> programs_;
  uint64_t calls_ = 0;
};

}  // namespace weft::runtime
