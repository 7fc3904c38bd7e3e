// The reference evaluator's ops, by family. Each writes into a `result` that starts as zeros.
#pragma once

#include <string>

#include "graph/ir/node.h"
#include "graph/reference/layout.h"

namespace weft::reference {

/// One node with its operands computed and its sizes known.
struct Call {
  const ir::Node& node;
  std::vector<Array> operands;
  DType dtype;  // The result's storage type: float32 for 16-bit floats.
  Shape shape;
  Shape offsets;  // The node's attribute.
};

void evaluate_view(const Call& call, ArrayBuilder& result);
/// `names` are those of the node's sources, for the error about an index out of range.
void evaluate_gather(const Call& call, ArrayBuilder& result, const std::vector<std::string>& names);
void evaluate_composite(const Call& call, ArrayBuilder& result);
void evaluate_argsort(const Call& call, ArrayBuilder& result);
void evaluate_scatter(const Call& call, ArrayBuilder& result);
void evaluate_update(const Call& call, ArrayBuilder& result);

void evaluate_rnn(const Call& call, ArrayBuilder& result);
void evaluate_delta_rule(const Call& call, ArrayBuilder& result);

// Only the compiler makes these ops. `weft verify` checks their kernels.
void evaluate_sort_stages(const Call& call, ArrayBuilder& result);
void evaluate_reduce_segments(const Call& call, ArrayBuilder& result);
void evaluate_transform(const Call& call, ArrayBuilder& result);
void evaluate_winograd_output(const Call& call, ArrayBuilder& result);

}  // namespace weft::reference
