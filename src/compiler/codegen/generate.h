// Code generation: turns one item of a schedule into kernel IR.
#pragma once

#include <functional>
#include "compiler/schedule/schedule.h"

#include "compiler/kernel/kernel.h"

namespace weft::codegen {

/// A segment of a stored value: a buffer larger than the largest binding is bound in several. A
/// null value stands for the fault word, or for step counters.
struct Binding {
  ir::Value value;
  int64_t byte_offset = 0;
  std::optional<Dim> counters;  // How many words, which are zero before the first repeat.
};

struct Generated {
  std::string name;
  kernel::Kernel kernel;
  std::vector<Binding> bindings;  // One for each storage buffer.
  Dim repeats = 1;
  Dim work;  // See plan::Dispatch::work.
};

enum class Fault : bool {
  Index,     // One of a Gather's indices is out of range.
  Overflow,  // A finite value is rounded to a float16 infinity.
};

/// The number that a kernel leaves in the fault word if `fault` happens at `node`.
using FaultNumbering = std::function<int(Fault fault, const ir::Value& node)>;

/// The kernel for one item of `schedule`.
Generated generate(const schedule::Item& item, const schedule::Schedule& schedule,
                   const Target& target, const FaultNumbering& fault_number);

}  // namespace weft::codegen
