#pragma once

#include <functional>

#include "onnx/budget.h"
#include "onnx/elements.h"
#include "onnx/weights.h"

namespace weft::onnx {

/// Evaluates the small tensors of a graph at import. It works on IR nodes, so shape arithmetic
/// folds through every op without that op's importer knowing.
class Folder {
 public:
  /// `pin` gives the elements of an input, and binds the graph to them. It may be empty.
  Folder(Weights& weights, Budget& budget, std::function<Array(int64_t input)> pin)
      : weights_(weights), budget_(budget), pin_(std::move(pin)) {}

  /// The elements of a small tensor, or null unless they follow from constants and sizes alone.
  const Elements* known(const ir::Value& value, int depth = 0);

  /// The elements of a tensor that an op cannot do without. Null if they take the device to
  /// compute. If it `may_pin`, small inputs are pinned and sizes are decided rather than that.
  const Elements* require(const ir::Value& value, bool may_pin = true);

  /// `value`, as a constant or a Size if it is known to be one.
  ir::Value fold(const ir::Value& value);

  /// A value with these elements, none of which is symbolic, that is known at load.
  ir::Value constant(const ir::Value& like, const Elements& elements);

 private:
  struct Entry {
    ir::Value node;  // Keeps the key's address from being reused.
    std::optional<Elements> elements;
  };

  const Elements* find(const ir::Value& value) const;
  const Elements* remember(const ir::Value& value, std::optional<Elements> elements);
  Elements compute(const ir::Value& value);

  Weights& weights_;
  Budget& budget_;
  std::function<Array(int64_t input)> pin_;
  ir::NodeMap<Entry> entries_;
};

}  // namespace weft::onnx
