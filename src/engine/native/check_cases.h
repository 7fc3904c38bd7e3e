// The small graphs with which a driver is checked: one for each optional fast path, and one for
// each kind of kernel.
#pragma once

#include "engine/engine.h"

namespace weft::engine {

/// Makes a graph's inputs and weights, with their values. Floats are quarters from -2 to 2, so
/// their products and sums are exact in any order.
struct CheckArguments {
  ir::Value input(const Shape& shape, DType dtype = DType::F32);
  ir::Value weight(const Shape& shape, DType dtype = DType::F32);

  std::vector<Array> inputs;
  std::vector<Array> weights;
};

struct CheckCase {
  const char* name;
  ir::Values (*build)(CheckArguments& arguments);
  /// As a fraction of an output's largest finite element. With zero, every element must be equal.
  double tolerance = 0;
};

struct FastPath {
  CheckCase check;
  /// Takes the path out of a target, and with it the paths that build on it.
  void (*remove)(Target& target);
};

/// A path comes after those that it builds on.
std::span<const FastPath> fast_paths();
std::span<const CheckCase> kernel_checks();

/// Describes the first element in which the engine differs from the reference. Empty if none does.
std::string find_wrong_result(const CheckCase& check, Engine& engine);

}  // namespace weft::engine
