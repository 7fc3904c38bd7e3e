// Kernel: the OrtNodeComputeInfo of a fused node, which runs its group of nodes as one model.
#pragma once

#include "model/runner.h"
#include "provider/device_memory.h"

namespace weft::provider {

class Kernel : public OrtNodeComputeInfo {
 public:
  /// `graph` holds the nodes that `fused` stands for.
  Kernel(const OrtGraph* graph, const OrtNode* fused, EnginePtr engine, Precision precision,
         DeviceMemory& memory, const OrtLogger* logger);

 private:
  /// Safe to call from several threads.
  void compute(OrtKernelContext* context);

  EnginePtr engine_;
  DeviceMemory& memory_;
  const OrtLogger* logger_;
  std::vector<size_t> positions_;    // Of the model's inputs among those of the fused node.
  std::vector<ir::Donation> state_;  // The outputs that a decoder feeds back to inputs.
  std::unique_ptr<model::Runner> runner_;
};

}  // namespace weft::provider
