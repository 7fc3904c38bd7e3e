#include "graph/ops/update.h"

#include "graph/reference/ops.h"

namespace weft::reference {

Array evaluate_update(const Call& call) {
  const Array& base = call.operands[0];
  const Array& patch = call.operands[1];
  const Array& starts = call.operands[2];
  const int axis = call.node.axis();
  const bool clears = call.node.property<ops::UpdateMode>() == ops::UpdateMode::ClearRest;
  const Lanes targets(call.shape, {axis});
  const Lanes sources(patch.shape(), {axis});
  ArrayBuilder result = call.new_result();
  for (int64_t lane = 0, lanes = std::ssize(targets.starts); lane < lanes; ++lane) {
    const int64_t start = element(starts, lane * starts.size() / lanes).as_int();
    for (int64_t i = 0; i < call.shape[axis]; ++i) {
      const int64_t position = targets.starts[lane] + targets.offsets[i];
      if (i >= start && i - start < patch.shape()[axis]) {
        result.copy(position, patch, sources.starts[lane] + sources.offsets[i - start]);
      } else if (i < start || !clears) {
        result.copy(position, base, position);
      }
    }
  }
  return std::move(result).finish();
}

}  // namespace weft::reference
