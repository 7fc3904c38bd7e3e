// How a graph with random ops gets new numbers on each run: it reads a key, as one more input
// after the model's own.
#pragma once

#include <weft/array.h>

#include <optional>

#include "graph/ir/node.h"

namespace weft::model {

/// The keys of a model's runs, in turn.
class RandomKeys {
 public:
  Array next();

 private:
  std::optional<uint32_t> entropy_;
  uint32_t runs_ = 0;
};

/// What to give the functions of graph/ops/random.h.
struct Draw {
  ir::Value key;
  uint32_t stream;
};

/// Gives each random op of one graph a stream of its own.
class Draws {
 public:
  explicit Draws(int64_t key_input) : key_input_(key_input) {}

  /// With a seed, the numbers depend only on it and on how many runs came before.
  Draw next(std::optional<uint32_t> seed);
  bool any() const { return streams_ > 0; }

 private:
  int64_t key_input_;
  uint32_t streams_ = 0;
};

}  // namespace weft::model
