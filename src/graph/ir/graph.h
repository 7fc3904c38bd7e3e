// Graph: the outputs to compute, the source names of their nodes, and the donated input buffers.
#pragma once

#include <string>
#include <vector>

#include "graph/ir/node.h"

namespace weft::ir {

/// Where nodes came from: ONNX node names, or users' labels. Names do not affect a node's identity.
class Sources {
 public:
  using Names = std::vector<std::string>;

  /// Gives `names` to `value`, and to each non-leaf node beneath it that has no names yet.
  void attribute(const Value& value, const Names& names);
  /// Adds to the names of `value` alone.
  void add(const Value& value, const Names& names);
  const Names& of(const Node& node) const;

 private:
  struct Entry {
    Value node;  // Keeps the key's address from being reused.
    Names names;
  };

  NodeMap<Entry> entries_;
};

/// Lets an output overwrite the buffer of the Input with this index, whose old value is given up.
struct Donation {
  int64_t input;
  size_t output;

  bool operator==(const Donation&) const = default;
};

struct Graph {
  Values outputs;
  Sources sources;
  std::vector<Donation> donations;
};

}  // namespace weft::ir
