#include "model/random_keys.h"

#include <random>

#include "graph/ops/ops.h"

namespace weft::model {

// A key is [[entropy, run]]. It has two axes so that the importer never mistakes it for a list of
// sizes and specialises the graph on it.

Array RandomKeys::next() {
  if (!entropy_) entropy_ = std::random_device()();
  return {{1, 2}, std::vector<uint32_t>{*entropy_, runs_++}};
}

Draw RandomStreams::next(std::optional<uint32_t> seed) {
  ir::Value key = ir::reshape(ir::input(key_input_, DType::U32, {1, 2}), {2});
  if (seed) key = ir::concat({ir::full({1}, Scalar(*seed)), ops::narrow(key, 0, 1, 1)}, 0);
  return {key, streams_++};
}

}  // namespace weft::model
