#pragma once

#include <gtest/gtest.h>

#include "compile/compile.h"

namespace weft::testing {

/// The leaves of a graph under test. Their elements are random unless given, and are made only when
/// the graph runs, so one that is only compiled may be of any size.
class Arguments {
 public:
  /// A size symbol, which is `value` in runs.
  Dim size(const std::string& name, Interval bounds, int64_t value);
  ir::Value input(const Dims& shape, DType dtype = DType::F32);
  ir::Value given(const Array& elements);
  ir::Value weight(const Dims& shape, DType dtype = DType::F32);

  /// What the reference evaluator gives.
  std::vector<Array> evaluate(const ir::Values& outputs) const;

  /// Compiles with every verifier on, runs on WebGPU and on Vulkan, and compares as `arrays_close`
  /// does.
  ::testing::AssertionResult device_agrees(const ir::Graph& graph, compile::Options options = {},
                                           double tolerance = 1e-5) const;

 private:
  struct Leaf {
    ir::Value node;
    std::optional<Array> elements;
  };

  std::vector<Array> arrays_of(const std::vector<Leaf>& leaves) const;

  std::vector<Leaf> inputs_;
  std::vector<Leaf> weights_;
  SymbolValues sizes_;
};

}  // namespace weft::testing
