// The compiler's entry point: (graph, Target, options) -> Plan.
#pragma once

#include <weft/precision.h>

#include <functional>
#include <vector>

#include "base/plan.h"
#include "base/target.h"
#include "compiler/select/choice.h"
#include "graph/ir/graph.h"

namespace weft::schedule {
struct Schedule;
}

namespace weft::compiler {

struct Options {
  /// If false, every op but a view is a kernel of its own. For debugging.
  bool fuse = true;
  /// Checks each stage's invariants after it runs.
  bool verify = false;
  /// F16 also sets `tuning.half_operands`.
  Precision precision = Precision::F32;
  /// If false, the kernels are the same, but an overflow of float16 leaves the fault word at zero.
  bool fails_on_overflow = true;
  selection::Options tuning;
  /// If set, gets the name of each graph pass and the graph after it.
  std::function<void(std::string_view pass, const ir::Graph&)> on_pass;
  /// If set, gets the graph and schedule of the plan, and then those of each folded constant.
  std::function<void(const ir::Graph&, const schedule::Schedule&)> on_schedule;
};

struct Compilation {
  plan::Plan plan;
  /// One for each Folded slot. Each one's identity is the ir::Node that the constant stands for.
  std::vector<plan::Constant> constants;
};

/// A pure function: it touches no device and no tensor data.
Compilation compile(const ir::Graph& graph, const Target& target, Options options = {});

}  // namespace weft::compiler
