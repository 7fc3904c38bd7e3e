// The Bench that times a stage of a model on a GPU.
#pragma once

#include "engine/gpu_engine.h"
#include "tools/tune/bench.h"

namespace weft::tools::tuning {

/// All that it takes to compile and run one stage of a model, for one set of inputs.
struct Workload {
  ir::Graph graph;
  std::vector<Array> inputs;
  std::vector<Array> weights;
  SymbolValues sizes;
  engine::PrepareOptions options;
};

/// Loads the workload into `module` with the default candidates, and runs it once. The arguments
/// must outlive the bench.
std::unique_ptr<Bench> make_device_bench(engine::GpuEngine& engine, engine::GpuModule& module,
                                         const Workload& workload);

}  // namespace weft::tools::tuning
