// ConstantFolder: evaluates the small tensors of a graph at import. It works on IR nodes, so shape
// arithmetic folds through every op without help from that op's importer.
#pragma once

#include <functional>

#include "onnx/budget.h"
#include "onnx/elements.h"
#include "onnx/weights.h"

namespace weft::onnx {

class ConstantFolder {
 public:
  /// `specialise` returns the elements of an input, and makes the graph valid only for those, as
  /// far as they are not symbols. It may be empty.
  ConstantFolder(Weights& weights, Budget& budget,
                 std::function<Elements(int64_t input)> specialise)
      : weights_(weights), budget_(budget), specialise_(std::move(specialise)) {}

  /// The elements of a small tensor, or null unless they follow from constants and sizes alone.
  const Elements* known(const Value& value, int depth = 0);

  /// The elements of a tensor that an op needs at import, or null if only the device can compute
  /// them. With `may_specialise`, the graph is specialised on small inputs and on sizes to avoid
  /// that.
  const Elements* require(const Value& value, bool may_specialise = true);

  /// `value`, as a constant or a Size if it is known to be one.
  Value fold(const Value& value);

  /// A constant with the type and shape of `like`. None of `elements` may be symbolic.
  Value constant(const Value& like, const Elements& elements);

 private:
  struct Entry {
    Value node;  // Keeps the key's address from being reused.
    std::optional<Elements> elements;
  };

  const Elements* find(const Value& value) const;
  const Elements* remember(const Value& value, std::optional<Elements> elements);
  Elements compute(const Value& value);

  Weights& weights_;
  Budget& budget_;
  std::function<Elements(int64_t input)> specialise_;
  ir::NodeMap<Entry> entries_;
};

}  // namespace weft::onnx
