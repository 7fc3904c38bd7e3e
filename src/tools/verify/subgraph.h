// Subgraph is what one kernel computes, cut out of its graph, with the kernel's actual inputs. Its
// methods take the nodes of the whole graph.
#pragma once

#include "compiler/schedule/schedule.h"
#include "graph/reference/evaluate.h"
#include "tools/comparison.h"

namespace weft::tools::checking {

class Subgraph {
 public:
  /// `inputs` are in the order of `item.inputs`.
  Subgraph(const schedule::Item& item, std::vector<Array> inputs, const SymbolValues& sizes);

  std::span<const Array> inputs() const { return inputs_; }
  /// A graph of `node` alone, whose Inputs are `inputs()`.
  ir::Graph prefix(const ir::Value& node) const { return {{copies_.at(node.get())}}; }

  /// The reference's elements of `nodes`, with 16-bit floats not yet rounded. `observe` sees every
  /// node on the way.
  std::vector<Array> evaluate(const ir::Values& nodes,
                              const reference::Observer& observe = {}) const;

  /// Clears the differences in `node`, stored as `stored_type`, that rounding in the kernel
  /// explains: cancellation, or a value at the edge of a comparison. Finds them by evaluating again
  /// with noise in every op.
  void allow_for_rounding(Comparison& comparison, const ir::Value& node, DType stored_type,
                          const Tolerance& tolerance) const;

 private:
  std::vector<Array> inputs_;
  const SymbolValues& sizes_;
  ir::NodeMap<ir::Value> copies_;
  ir::NodeMap<ir::Value> originals_;
};

}  // namespace weft::tools::checking
