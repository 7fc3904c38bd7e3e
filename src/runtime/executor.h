#pragma once

#include "runtime/recorder.h"
#include "runtime/value.h"

namespace weft::runtime {

/// A weight or a folded constant on the device.
using Constant = std::shared_ptr<const Value>;

/// Runs a plan. A run with sizes and buffers that it has seen makes nothing on the device.
class Executor {
 public:
  struct Statistics {
    int64_t dispatches = 0;
    int64_t constant_bytes = 0;
    int64_t live_bytes = 0;
  };

  /// `constants` has an entry for each slot, which is null unless it is a Weight or Folded one. The
  /// plan's programs must be in the runtime's cache.
  Executor(RuntimePtr runtime, std::shared_ptr<Scratch> scratch, plan::Plan plan,
           std::vector<Constant> constants);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// Starts a run. An input that the plan overwrites is copied first, unless no other value shares
  /// its memory.
  std::vector<Value> run(std::span<const Value* const> inputs, const SymbolValues& sizes,
                         Purpose results = Purpose::Tensors);
  /// Starts a run whose inputs and results only pass through the device, in scratch buffers. If
  /// `on_times` is set, it gets the time of each launch, and the monitor does not.
  Readback run(std::span<const Array> inputs, const SymbolValues& sizes,
               const device::TimingCallback& on_times = {});

  const plan::Plan& plan() const { return *plan_; }
  /// Of the last run.
  Statistics statistics() const;

 private:
  /// Where a slot is, during one run.
  struct Place {
    AllocationPtr memory;
    int64_t offset = 0;
  };

  device::Range range_of(const Place& place) const;
  Place copy_of(const Value& value);
  void fill_remaining(std::vector<Place>& places, const Layout& layout);
  /// `overwrites` is whether the run writes to memory that the caller holds.
  std::vector<Value> launch(std::span<const Place> places, const Layout& layout,
                            const SymbolValues& sizes, Outcomes outcomes, bool overwrites,
                            const device::TimingCallback& on_times = {});
  std::shared_ptr<const Outcome> read_fault(const Place& place, bool overwrites);

  RuntimePtr runtime_;
  std::shared_ptr<Scratch> scratch_;
  std::shared_ptr<const plan::Plan> plan_;  // Reads that are under way share it.
  std::vector<Constant> constants_;
  Outcomes constant_outcomes_;    // Of folded constants that the loader could not wait for.
  std::vector<bool> is_written_;  // For each slot.
  std::unique_ptr<Recorder> recorder_;
  Statistics statistics_;
};

}  // namespace weft::runtime
