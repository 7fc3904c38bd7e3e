// Bounds checks of gather indices. A kernel cannot throw, so it reports an error by leaving the
// error's number in the fault word, which the host reads after the run.
#pragma once

#include <string>

#include "base/plan.h"
#include "graph/ir/graph.h"

namespace weft::compiler {

/// The error message for an out-of-range index of `gather`.
std::string fault_message(const ir::Value& gather, const ir::Sources& sources);

/// The gathers beneath `roots` whose indices may be out of range, each after those that it reads.
ir::Values fallible_gathers(const ir::Values& roots);

/// A uint32 scalar: the number, from one, of the last of `gathers` that has an index out of range,
/// or else zero.
ir::Value fault_word(const ir::Values& gathers);

/// Clamps every index that may be out of range, so that the plan needs no fault word. For graphs
/// whose indices were checked beforehand.
ir::Graph clamp_indices(const ir::Graph& graph);

/// For kernels that cannot write a fault word beside their result. If any index may be out of
/// range, adds a last output that computes the word, and the messages for its values to `faults`.
ir::Graph compute_fault_word(const ir::Graph& graph, std::vector<std::string>& faults);

/// Makes the output that `compute_fault_word` added the plan's fault word.
void report_through_last_output(plan::Plan& plan, std::vector<std::string> faults);

}  // namespace weft::compiler
