#pragma once

#include "codegen/tuning.h"
#include "schedule/schedule.h"

namespace weft::codegen {

/// A window of a stored value. A null value stands for the fault word.
struct Binding {
  ir::Value value;
  int64_t byte_offset = 0;
};

struct Generated {
  std::string name;
  kernel::Kernel kernel;
  std::vector<Binding> bindings;  // One for each storage buffer.
  Decision decision;
};

/// The number that a Gather leaves in the fault word if one of its indices is out of range.
using FaultNumbering = std::function<int(const ir::Value& gather)>;

/// The kernel for one item of `schedule`.
Generated generate(const schedule::Item& item, const schedule::Schedule& schedule,
                   const Target& target, const Tuning& tuning, const FaultNumbering& fault_number);

}  // namespace weft::codegen
