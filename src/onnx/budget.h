#pragma once

#include "base/limits.h"

namespace weft::onnx {

/// The limits on the work that a model may ask for. Tests and fuzzers lower them.
struct Limits {
  int64_t nodes = kMostNodes;
  int64_t host_elements = kMostHostElements;
  int64_t stages = kMostStages;
};

/// What the import of one stage has left. Whoever is about to do work of a size that the file
/// chose spends it first, and so is refused before the time or the memory is taken.
class Budget {
 public:
  explicit Budget(const Limits& limits) : limits_(limits), left_(limits) {}

  void spend_nodes(int64_t count);
  void spend_elements(int64_t count);
  bool has_elements(int64_t count) const { return count <= left_.host_elements; }

  /// How many times the node that is being imported is sure to run, for the loops around it.
  int64_t repetitions = 1;

 private:
  Limits limits_;
  Limits left_;
};

[[noreturn]] void refuse_more_nodes(int64_t most);
/// Throws if subgraphs and function calls lie `depth` deep within each other, and that is too deep.
void check_nesting(int depth);

}  // namespace weft::onnx
