#pragma once

#include "compiler/schedule/schedule.h"
#include "engine/engine.h"
#include "tools/verify/ledger.h"

namespace weft::tools::checking {

/// A value as the device has it.
struct Observed {
  Array elements;
  Taint taint;
};

/// What the checks of one graph's kernels share.
struct Examiner {
  Ledger& ledger;
  double tolerance_scale;
  engine::Engine& engine;
  /// For running parts of a kernel again.
  engine::Module& module;
  const engine::PrepareOptions& options;
};

/// One dispatch that has run.
struct KernelRun {
  const std::string& name;
  const schedule::Item& item;
  const ir::Sources& sources;
  const SymbolValues& sizes;
  std::vector<Observed> inputs;  // In their nodes' types.
  std::vector<Array> outputs;    // In their stored types.
};

/// Compares the run with the reference, and enters what it finds in the ledger. Gives the taint of
/// each output.
std::vector<Taint> check_kernel(const Examiner& examiner, const KernelRun& run);

}  // namespace weft::tools::checking
