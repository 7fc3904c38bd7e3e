// Checks one kernel against the reference on the same inputs, and traces infinities and NaNs.
#pragma once

#include "compiler/schedule/schedule.h"
#include "engine/gpu_engine.h"
#include "tools/verify/finding_log.h"

namespace weft::tools::checking {

/// A value as the device has it.
struct Observed {
  Array elements;
  Taint taint;
};

/// What all checks of one verification share.
struct CheckContext {
  engine::GpuEngine& engine;
  FindingLog& log;
  double tolerance_scale;
};

/// One dispatch that has run.
struct KernelRun {
  const std::string& name;
  const schedule::Item& item;
  const ir::Sources& sources;
  const SymbolValues& sizes;
  engine::Module& module;  // For running parts of the kernel again.
  const engine::PrepareOptions& options;
  std::vector<Observed> inputs;  // In their nodes' types.
  std::vector<Array> outputs;    // In their stored types.
};

/// Compares the run with the reference, logs any findings, and returns the taint of each output.
std::vector<Taint> check_kernel(const CheckContext& context, const KernelRun& run);

}  // namespace weft::tools::checking
