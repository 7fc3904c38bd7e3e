#pragma once

#include <weft/precision.h>

#include <functional>
#include <string>
#include <vector>

#include "base/target.h"
#include "compiler/select/tuning.h"
#include "graph/ir/graph.h"
#include "base/plan.h"

namespace weft::schedule {
struct Schedule;
}

namespace weft::compiler {

struct Options {
  /// If false, every op but a view is a kernel of its own. For finding faults.
  bool fuse = true;
  /// Checks each stage's invariants after it runs.
  bool verify = false;
  /// F16 also sets `tuning.half_operands`.
  Precision precision = Precision::F32;
  /// If false, the kernels are the same, but an overflow of float16 leaves the fault word at zero.
  bool fails_on_overflow = true;
  codegen::Tuning tuning;
  /// If set, gets the name of each stage and a listing of its result.
  std::function<void(std::string_view stage, const std::string& listing)> trace;
  /// If set, gets the graph before its constants are folded. Recipes are parts of that one.
  std::function<void(const ir::Graph&)> on_folding;
  /// If set, gets what the plan was assembled from, and then the same for each recipe.
  std::function<void(const ir::Graph&, const schedule::Schedule&)> on_schedule;
};

/// A value that depends on weights alone, such as a convolution's packed and scaled filters.
struct FoldedConstant {
  /// Nodes are hash-consed, so this identifies the value across compilations of one model.
  ir::Value value;
  /// Computes it, as its only output, from Weight slots. It has no size symbols.
  plan::Plan recipe;
};

struct Compilation {
  plan::Plan plan;
  std::vector<FoldedConstant> constants;
};

/// A pure function: it touches no device and no tensor data.
Compilation compile(const ir::Graph& graph, const Target& target, Options options = {});

}  // namespace weft::compiler
