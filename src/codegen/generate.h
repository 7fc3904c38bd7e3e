#pragma once

#include "codegen/tuning.h"
#include "schedule/schedule.h"

namespace weft::codegen {

struct Generated {
  std::string name;
  kernel::Kernel kernel;
  /// The value behind each storage buffer, in binding order. Null stands for the fault word.
  ir::Values bindings;
};

/// The number that a Gather leaves in the fault word if one of its indices is out of range.
using FaultNumbering = std::function<int(const ir::Value& gather)>;

/// The kernel for one item of `schedule`.
Generated generate(const schedule::Item& item, const schedule::Schedule& schedule,
                   const Target& target, const Tuning& tuning, const FaultNumbering& fault_number);

/// The item's arithmetic, counting each elementwise op as one.
Dim count_flops(const schedule::Item& item);

}  // namespace weft::codegen
