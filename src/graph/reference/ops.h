// The evaluator's ops, by family.
#pragma once

#include <string>

#include "graph/ir/node.h"
#include "graph/reference/layout.h"

namespace weft::reference {

/// One node with its operands computed and its sizes known.
struct Call {
  const ir::Node& node;
  std::vector<Array> operands;
  DType dtype;  // That holds the result, which is wider than the node's for 16-bit floats.
  Shape shape;
  Shape offsets;  // The node's attribute.

  ArrayBuilder new_result() const { return {dtype, shape}; }
};

Array evaluate_view(const Call& call);
/// `names` are those of the node's sources, for the error about an index out of range.
Array evaluate_gather(const Call& call, const std::vector<std::string>& names);
Array evaluate_composite(const Call& call);
Array evaluate_argsort(const Call& call);
Array evaluate_scatter(const Call& call);
Array evaluate_update(const Call& call);

}  // namespace weft::reference
