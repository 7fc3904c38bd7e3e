// ProgramCache: a device's compiled shaders, keyed by their source.
#pragma once

#include <string>
#include <unordered_map>

#include "base/plan.h"
#include "runtime/device/device.h"

namespace weft::runtime {

class ProgramCache {
 public:
  /// The limit on cached programs that nothing else holds. Each may cost a driver 100 KB or more.
  static constexpr size_t kMaxIdle = 256;

  explicit ProgramCache(device::Device& device) : device_(device) {}

  /// Compiles, in parallel, the plans' programs that are not yet cached.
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
    uint64_t last_call;  // The last call of `compile` that asked for the program.

    bool is_idle() const { return program.use_count() == 1; }
  };

  void drop_oldest();

  device::Device& device_;
  std::unordered_map<std::string, Entry> programs_;
  uint64_t calls_ = 0;
};

}  // namespace weft::runtime
