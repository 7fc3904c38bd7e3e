// Run: one run of a model, from host or device inputs to host or device outputs. It never blocks.
// A native front calls `wait`, and a browser calls `poll` from its event loop.
#pragma once

#include "model/runner.h"

namespace weft::model {

/// Where a run leaves the outputs that no stream carries.
enum class Placement : bool { Host, Device };

class Run {
 public:
  struct Hooks {
    /// Gets all the outputs of a run that has succeeded, and may remove some.
    std::function<void(std::vector<RunValue>& outputs)> on_success;
    /// Called under the runner's lock before each stage is launched.
    std::function<void(const CompiledStage&, const Arguments&, std::span<const RunValue> inputs)>
        on_stage;
  };

  /// Launches every stage that needs no readback. A host array of another type than its input is
  /// converted, with a warning. `runner` must outlive the run.
  static Run start(Runner& runner, const NamedValues& inputs, Placement placement,
                   Hooks hooks = {});
  /// Like `start`, for ordered inputs. `arguments` needs only `overridden` and `carried`.
  Run(Runner& runner, std::vector<RunValue> inputs, Arguments arguments, Placement placement,
      Hooks hooks);

  /// Continues with whatever the device has delivered. Returns whether the run has finished.
  bool poll();
  /// The outputs of a finished run, in the model's order. Throws if the run failed on the device.
  /// With Placement::Device, reading an output throws instead.
  std::vector<RunValue> take_outputs();
  /// Waits for the device until the run has finished, and takes the outputs.
  std::vector<RunValue> wait();

 private:
  void resume(const Array& read);
  /// Launches the next stage, or starts the readback that the stage needs first.
  void advance();
  void launch(const CompiledStage& compiled, const SymbolValues& sizes);
  std::vector<engine::DeviceArrayPtr> device_inputs(const Stage& stage, const SymbolValues& sizes);
  void hand_over(const Handover& handover, std::span<const engine::DeviceArrayPtr> inputs,
                 std::span<const engine::DeviceArrayPtr> outputs, const SymbolValues& sizes);
  void finish(const Stage& stage, std::span<const engine::DeviceArrayPtr> outputs,
              const SymbolValues& sizes);
  void read_argument(size_t position, const engine::DeviceArrayPtr& array);
  void count(const engine::Executable& executable);

  Runner* runner_;
  Placement placement_;
  Hooks hooks_;
  std::vector<ir::Donation> carried_;

  // The next stage and its arguments. Once the last stage is launched, `values_` are the outputs.
  std::shared_ptr<const Continuation> next_;
  Arguments arguments_;
  std::vector<RunValue> values_;
  bool is_launched_ = false;
  int64_t stages_ = 0;  // A batch of a loop's trips counts as that many.
  int64_t handovers_ = 0;

  std::optional<Readback> readback_;  // What the run is waiting for.
  std::optional<size_t> awaited_;     // The argument that `readback_` delivers, if any.

  engine::RunStatistics statistics_;
  std::vector<const engine::Executable*> counted_;  // Their weights are in `statistics_`.
};

}  // namespace weft::model
