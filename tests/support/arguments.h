#pragma once

#include <gtest/gtest.h>

#include "compiler/compile.h"
#include "support/arrays.h"
#include "support/test_device.h"

namespace weft::testing {

/// How a leaf's elements are drawn. Without a seed, its number, type and shape give one.
struct Draw {
  Spread spread = Spread::Fine;
  std::optional<uint64_t> seed;
};

/// The leaves of a graph under test. Their elements are random unless given, and are made only when
/// the graph runs, so one that is only compiled may be of any size.
class Arguments {
 public:
  /// A size symbol, which is `value` in runs.
  Dim size(const std::string& name, Interval bounds, int64_t value);
  ir::Value input(const Dims& shape, DType dtype = DType::F32, const Draw& draw = {});
  ir::Value given(const Array& elements);
  ir::Value weight(const Dims& shape, DType dtype = DType::F32, const Draw& draw = {});

  const SymbolValues& sizes() const { return sizes_; }
  /// With its seed filled in.
  Draw draw_of(const ir::Node& leaf) const;
  Array elements_of(const ir::Node& leaf) const;

  /// What the reference evaluator gives.
  std::vector<Array> evaluate(const ir::Values& outputs) const;
  std::vector<Array> run(const TestDevice& device, compiler::Compilation compilation) const;

  /// Compiles with every verifier on, runs on each device, and compares as `arrays_close` does.
  ::testing::AssertionResult device_agrees(const ir::Graph& graph, compiler::Options options = {},
                                           double tolerance = 1e-5) const;

 private:
  struct Leaf {
    ir::Value node;
    Draw draw;
    std::optional<Array> elements;
  };

  const Leaf& find(const ir::Node& leaf) const;
  std::vector<Array> arrays_of(const std::vector<Leaf>& leaves) const;

  std::vector<Leaf> inputs_;
  std::vector<Leaf> weights_;
  SymbolValues sizes_;
};

}  // namespace weft::testing
