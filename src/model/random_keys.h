// How a graph with random ops gets new numbers on each run: it reads a key, as one more input
// after the model's own.
#pragma once

#include <weft/array.h>

#include <optional>

#include "graph/ir/node.h"

namespace weft::model {

/// Generates the key for each run of a model.
class RandomKeys {
 public:
  Array next();

 private:
  std::optional<uint32_t> entropy_;
  uint32_t runs_ = 0;
};

/// The key and stream that the functions of graph/ops/random.h take.
struct Draw {
  ir::Value key;
  uint32_t stream;
};

/// Gives each random op of one graph a stream of its own.
class RandomStreams {
 public:
  explicit RandomStreams(int64_t key_input) : key_input_(key_input) {}

  /// With a seed, the numbers depend only on the seed and on how many runs came before.
  Draw next(std::optional<uint32_t> seed);
  bool any() const { return streams_ > 0; }

 private:
  int64_t key_input_;
  uint32_t streams_ = 0;
};

}  // namespace weft::model
