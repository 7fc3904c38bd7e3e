/// The result of `explain`: the fused kernels of a plan, with their operands and shaders.
#pragma once

#include <weft/array.h>

#include <array>
#include <string>
#include <vector>

namespace weft {

/// A tensor that a kernel reads or writes.
struct OperandInfo {
  /// Where it lives: "input0", "weight7", "folded2", "scratch1" or "result0".
  std::string buffer;
  DType dtype = DType::F32;
  Shape shape;
};

/// One dispatch of a fused kernel.
struct KernelInfo {
  std::string name;
  std::string kind;  ///< Such as "map", "reduce", "scan", "matmul" or "attention".
  std::vector<OperandInfo> reads;
  std::vector<OperandInfo> writes;
  std::vector<std::string> sources;  ///< The ONNX nodes or labels that were fused into it.
  std::array<int64_t, 3> workgroups = {};
  int64_t flops = 0;
  std::string shader;
  std::string tuned;  ///< The candidate that tuning chose over the default, if any.
};

/// The program as it stands after one of the compiler's passes.
struct PassListing {
  std::string pass;
  std::string listing;
};

struct ExplainOptions {
  bool passes = false;  ///< Whether to fill `Explanation::passes`.
};

struct Explanation {
  std::vector<KernelInfo> kernels;       ///< Those of each run, in order.
  std::vector<KernelInfo> load_kernels;  ///< Those that prepare weights, once.
  std::vector<PassListing> passes;
  /// If the model runs in stages, the node at which the first one ends. Only that stage is
  /// explained, since the later ones depend on what it computes.
  std::string ends_at;
};

}  // namespace weft
