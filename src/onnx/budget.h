// Limits on the work that an ONNX file can demand, so that a hostile file is refused quickly.
#pragma once

#include "base/limits.h"

namespace weft::onnx {
namespace proto {
struct Model;
}

/// Tests and fuzzers lower these.
struct Limits {
  int64_t nodes = kMaxNodes;
  int64_t host_elements = kMaxHostElements;
  int64_t stages = kMaxStages;
};

/// What remains of the limits while one stage is imported. Code that is about to do work of a size
/// that the file chose spends from the budget first, and so fails before it takes time or memory.
class Budget {
 public:
  explicit Budget(const Limits& limits) : limits_(limits), left_(limits) {}

  void spend_nodes(int64_t count);
  void spend_elements(int64_t count);
  int64_t nodes_left() const { return left_.nodes; }
  bool has_elements(int64_t count) const { return count <= left_.host_elements; }

  /// The least number of times that the loops around the current node will run it.
  int64_t repetitions = 1;

 private:
  Limits limits_;
  Limits left_;
};

[[noreturn]] void refuse_more_nodes(int64_t most);
/// Throws if `depth` exceeds the limit on nested subgraphs and function calls.
void check_nesting(int depth);
/// Throws if the model's functions are recursive, nest too deeply or would inline to too many
/// nodes. The check inlines nothing, so it is linear in the size of the file.
void check_expansion(const proto::Model& model);

}  // namespace weft::onnx
