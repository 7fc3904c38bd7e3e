// Runs a plan one dispatch at a time, so that `verify` can read what each kernel wrote.
#pragma once

#include "compiler/schedule/layout.h"
#include "engine/gpu_engine.h"

namespace weft::engine {

class Stepper {
 public:
  /// `arguments` gives the value of an Input, Weight or Folded slot. `plan` and `sizes` must
  /// outlive the stepper.
  Stepper(const GpuEngine& engine, const plan::Plan& plan, const SymbolValues& sizes,
          const std::function<DeviceArrayPtr(const plan::Slot&)>& arguments);

  /// False if the dispatch has nothing to do at these sizes.
  bool run(size_t dispatch);
  /// The elements of `node`, which lies in `slot` as `layouts` says: row-major, in their stored
  /// type.
  Array read(int slot, const ir::Node& node, const schedule::Layouts& layouts);
  DeviceArrayPtr output(size_t index) const;

 private:
  runtime::Value in_default_format(int slot, int64_t bytes);

  runtime::RuntimePtr runtime_;
  const plan::Plan& plan_;
  const SymbolValues& sizes_;
  runtime::Layout layout_;
  std::vector<runtime::Value> places_;  // For each slot.
  plan::Plan step_;                     // The plan's slots, and one of its dispatches.
};

}  // namespace weft::engine
