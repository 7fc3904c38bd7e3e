// Recurrences that loop on the device: recurrent layers, and the state of linear attention. Both
// are in float32, take at least one step, and need compute shaders.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The property of an Rnn node: what one unit does in one step.
struct RnnCell {
  static constexpr int kMaxGates = 4;

  /// The next states, as elementwise functions of scalar Inputs. Those are, in order: a product for
  /// each of kMaxGates gates, the last states, and the step's operands.
  Values next;

  bool operator==(const RnnCell&) const = default;
};
inline std::string describe(const RnnCell& cell) {
  return std::to_string(cell.next.size()) + " states";
}

/// The states after each step, as [steps, layers, batch, states, units]. The layers are
/// independent. A unit's product for a gate is that of its row of `weights` with the first state of
/// all units.
///
/// `operands` are [steps, layers, batch, operands, units], `weights` [layers, gates, units, units],
/// and `initial` [layers, batch, states, units]. The number of units is static.
Value rnn(const Value& operands, const Value& weights, const Value& initial, RnnCell cell);

/// Linear attention. Each step scales the rows of the state by `decays`, adds the outer product of
/// its key and its value, and multiplies its queries by the state. With `rates` this is the delta
/// rule: the value is first replaced by `rate * (value - key @ state)`.
struct DeltaRule {
  Value state;    // [heads, K, V], with a static K.
  Value queries;  // [heads, steps, queries of a head, K], with a static number of queries.
  Value keys;     // [heads, steps, K]
  Value decays;   // [heads, steps, K]
  Value values;   // [heads, steps, V]
  Value rates;    // [heads, steps, V], or null.

  static DeltaRule of(const ir::Node& node);
};

/// [heads, steps * queries of a head + K, V]: the outputs of each step, and then the last state.
Value delta_rule(const DeltaRule& parts);

}  // namespace weft::ops
