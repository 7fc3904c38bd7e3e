// Provider: the OrtEp of one session. It claims groups of nodes, and compiles each into a Kernel.
#pragma once

#include <set>

#include "provider/device_memory.h"

namespace weft::provider {

class Provider : public OrtEp {
 public:
  Provider(EnginePtr engine, Precision precision, DeviceMemory& memory, const OrtLogger* logger);

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  void compile(std::span<const OrtGraph*> graphs, std::span<const OrtNode*> fused,
               std::span<OrtNodeComputeInfo*> results);

  EnginePtr engine_;
  Precision precision_;
  DeviceMemory& memory_;
  const OrtLogger* logger_;
  std::set<std::string> logged_refusals_;  // ONNX Runtime may offer a graph several times.
};

}  // namespace weft::provider
