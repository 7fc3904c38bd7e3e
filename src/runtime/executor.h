// Executor: runs a plan on a device. A run whose sizes and buffers the executor has seen before
// creates no device objects.
#pragma once

#include "runtime/recorder.h"
#include "runtime/value.h"

namespace weft::runtime {

/// A weight or a folded constant on the device.
using Constant = std::shared_ptr<const Value>;

class Executor {
 public:
  struct Statistics {
    int64_t dispatches = 0;
    int64_t constant_bytes = 0;
    int64_t live_bytes = 0;
  };

  /// `constants` has an entry for each slot, null except for Weight and Folded slots. The plan's
  /// programs must be in the runtime's cache.
  Executor(RuntimePtr runtime, std::shared_ptr<Scratch> scratch, plan::Plan plan,
           std::vector<Constant> constants);
  ~Executor();

  /// Starts a run. An input that the plan overwrites is copied first, unless no other value shares
  /// its memory.
  std::vector<Value> run(std::span<const Value* const> inputs, const SymbolValues& sizes,
                         Purpose results = Purpose::Tensors);
  /// Starts a run from host to host, with inputs and results in scratch buffers. If `on_times` is
  /// set, the time of each launch goes there instead of to the monitor.
  Readback run(std::span<const Array> inputs, const SymbolValues& sizes,
               const device::TimingCallback& on_times = {});

  const plan::Plan& plan() const { return *plan_; }
  /// Describes the last run.
  Statistics statistics() const;

 private:
  Place copy_of(const Value& value);
  void fill_remaining(std::vector<Place>& places, const Layout& layout);
  /// `overwrites` is whether the run writes to memory that the caller holds.
  std::vector<Value> launch(std::span<const Place> places, const Layout& layout,
                            const SymbolValues& sizes, Outcomes outcomes, bool overwrites,
                            const device::TimingCallback& on_times = {});
  std::shared_ptr<const Outcome> read_fault(const Place& place, bool overwrites);

  RuntimePtr runtime_;
  std::shared_ptr<Scratch> scratch_;
  std::shared_ptr<const plan::Plan> plan_;  // Shared with reads in flight.
  std::vector<Constant> constants_;
  Outcomes constant_outcomes_;    // Of folded constants that the loader could not wait for.
  std::vector<bool> is_written_;  // For each slot.
  std::unique_ptr<Recorder> recorder_;
  Statistics statistics_;
};

}  // namespace weft::runtime
