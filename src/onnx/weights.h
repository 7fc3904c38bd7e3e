// Weights: a model's constant tensors, deduplicated by contents and numbered in order of first use.
#pragma once

#include <weft/array.h>

#include <map>
#include <span>
#include <vector>

#include "graph/ir/node.h"

namespace weft::onnx {

class Weights {
 public:
  /// `array` as a Const if its elements are all equal, as an expression in Iota if they are
  /// integers in arithmetic progression, and else as a Weight.
  ir::Value constant(const Array& array);

  std::span<const Array> arrays() const { return arrays_; }

 private:
  struct ByContents {
    bool operator()(const Array& a, const Array& b) const;
  };

  std::vector<Array> arrays_;
  std::map<Array, int64_t, ByContents> indices_;
};

/// Element number `position`, in row-major order.
Scalar element_of(const Array& array, int64_t position);

/// `start`, `start + step` and so on, `count` of them.
ir::Value progression(const ir::Value& start, const ir::Value& step, const Dim& count);

}  // namespace weft::onnx
