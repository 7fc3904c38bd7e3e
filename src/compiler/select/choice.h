// Choice: the result of algorithm selection, as an attribute of a node. Code generation reads the
// kernel from it, and chooses nothing again.
#pragma once

#include <optional>
#include <variant>

#include "base/decision.h"
#include "compiler/select/tilings.h"
#include "graph/ir/node.h"

namespace weft::selection {

/// What steers selection, besides the target.
struct Options {
  /// Whether matmuls and attention may round float32 operands to float16.
  bool half_operands = false;
  TunedChoices winners;
  /// For tests: these are taken for every matmul or attention in a graph, if they fit.
  std::optional<MatmulChoice> matmul;
  std::optional<AttentionChoice> attention;
};

struct MatmulKernel {
  /// Absent where threads share no memory, and each computes a block of the result alone.
  std::optional<GemmTiling> tiling;
  bool is_split_k = false;  // Whether the innermost batch axis is the parts of a longer matmul.

  bool operator==(const MatmulKernel&) const = default;
};

struct ReduceKernel {
  int threads_per_row = 0;  // Zero leaves it to the layout of the fused kernel.
  int packed_bits = 0;      // For a matrix-vector product on quantised weights, the bits of each.

  bool operator==(const ReduceKernel&) const = default;
};

struct RnnKernel {
  int threads_per_unit = 1;
  // What one workgroup takes.
  int units = 1;
  int sequences = 1;
  bool takes_all_steps = false;

  bool operator==(const RnnKernel&) const = default;
};

/// A workgroup holds so many rows of one batch in shared memory, and looks at all its updates.
struct ScatterKernel {
  int rows = 0;
  int threads = 0;

  bool operator==(const ScatterKernel&) const = default;
};

/// A thread of a sorting network holds two to this power of elements.
constexpr int kSortedBitsPerThread = 3;

struct Choice {
  /// Empty until the node itself has been selected. A scan has nothing to put in a ReduceKernel.
  std::variant<std::monostate, MatmulKernel, GemvTiling, AnyAttentionTiles, ReduceKernel, RnnKernel,
               ScatterKernel>
      kernel;
  /// The decisions that led to this node, the outermost first: a convolution's, say, and then its
  /// matmul's.
  std::vector<Decision> decisions;

  bool operator==(const Choice&) const = default;
};

std::string describe(const Choice& choice);

inline const Choice& choice_of(const ir::Node& node) {
  return node.attributes().algorithm.as<Choice>();
}

/// The node's kernel, or the default one if selection left the node as it was.
template <typename Kernel>
Kernel kernel_of(const ir::Node& node) {
  const Kernel* kernel = std::get_if<Kernel>(&choice_of(node).kernel);
  return kernel != nullptr ? *kernel : Kernel{};
}

ir::Value with_choice(const ir::Value& node, Choice choice);

/// Takes the winner of `key` if it is among the candidates, or else the first of them.
Decision decide(std::string key, std::vector<std::string> candidates, const TunedChoices& winners);

/// The node's type, or float16 if its first `operands` are only widened from that, as they are in a
/// float16 model with a float32 mask.
DType operand_type(const ir::Node& node, size_t operands);

/// Whether a sum of `depth` products may round its operands to float16. A shorter sum works on
/// coordinates, positions or angles, which need all their digits, and has little time to save.
inline bool is_deep_enough_to_round(const Dim& depth) {
  constexpr int64_t kMaxCoordinates = 8;
  return depth.typical() > kMaxCoordinates;
}

}  // namespace weft::selection
