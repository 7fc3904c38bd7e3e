// Small models, one for each way in which a model can run.
#pragma once

#include <weft/model.h>

#include "support/arrays.h"
#include "support/onnx_builder.h"

namespace weft::testing {

/// From `ids` [n] to `y` [n, width], through a table that checks its indices and a packed weight.
inline OnnxBuilder embedding_model(const OnnxBuilder::Axis& n, int width = 8, uint64_t seed = 0) {
  return OnnxBuilder()
      .input("ids", DType::I32, {n})
      .initializer("table", random_array(DType::F32, {5, width}, seed))
      .initializer("w", random_array(DType::F32, {width}, seed + 1))
      .node("Gather", {"table", "ids"}, {"rows"})
      .node("Exp", {"w"}, {"scale"})
      .node("Mul", {"rows", "scale"}, {"y"})
      .output("y");
}

inline NamedArrays embedding_inputs(int64_t n) {
  std::vector<int32_t> ids(n);
  for (int64_t i = 0; i < n; ++i) ids[i] = static_cast<int32_t>((n + 3 * i) % 5);
  return {{"ids", Array({n}, ids)}};
}

/// Doubles `x` [2] until an element has reached 100, reading a condition back after each trip. For
/// zeros it never ends.
inline OnnxBuilder doubling_model() {
  OnnxBuilder body;
  body.input("i", DType::I64, {}).input("go", DType::Bool, {}).input("s", DType::F32, {2});
  body.node("Add", {"s", "s"}, {"twice"}).node("ReduceMax", {"twice"}, {"peak"}, {{"keepdims", 0}});
  body.node("Less", {"peak", "bound"}, {"again"}).output("again").output("twice");
  return OnnxBuilder()
      .input("x", DType::F32, {2})
      .initializer("bound", Array({}, std::vector{100.F}))
      .node("Equal", {"bound", "bound"}, {"yes"})
      .node("Loop", {"", "yes", "x"}, {"y"}, {{"body", body.graph()}})
      .output("y");
}

inline NamedArrays doubling_inputs(float x) { return {{"x", Array({2}, std::vector{x, -x})}}; }

/// For a Stream: appends `x` [1, new, 4] to a cache, and gives the sum of each of its columns.
inline OnnxBuilder appending_model() {
  return OnnxBuilder()
      .input("x", DType::I32, {1, "new", 4})
      .input("past", DType::I32, {1, "old", 4})
      .integers("axes", {1})
      .node("Concat", {"past", "x"}, {"present"}, {{"axis", 1}})
      .node("ReduceSum", {"present", "axes"}, {"y"})
      .output("y")
      .output("present");
}

inline NamedArrays appending_inputs(int64_t count, uint64_t seed) {
  return {{"x", random_array(DType::I32, {1, count, 4}, seed)}};
}

}  // namespace weft::testing
