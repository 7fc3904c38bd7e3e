#pragma once

#include <weft/array.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/dims.h"
#include "ir/graph.h"
#include "onnx/value_info.h"

namespace weft::onnx {

/// The arguments of one run, as far as a graph's structure can depend on them.
struct Arguments {
  /// One for each of the model's inputs, in order.
  std::vector<Shape> shapes;
  /// Fetches an input's elements. It is called only for an input that a node reads as a parameter,
  /// such as Reshape's shape; most models have none.
  std::function<Array(size_t input)> contents;
  /// For a stream: the outputs that will be the next run's inputs.
  std::vector<ir::Donation> carried;
};

/// The set of arguments for which one imported graph is right.
class ShapeClass {
 public:
  /// The widest class around `shapes`, which fit `inputs`. A dynamic axis of size zero or one is a
  /// constant; any other is a symbol that is bounded by its bucket, and knows if four divides it.
  /// An axis that grows from run to run, as a `carried` input's does, has one wide class.
  static ShapeClass around(const std::vector<ValueInfo>& inputs, const std::vector<Shape>& shapes,
                           std::span<const ir::Donation> carried = {});
  /// The class of `shapes` alone.
  static ShapeClass exactly(const std::vector<Shape>& shapes);

  /// The symbols' values, if the arguments are in the class.
  std::optional<SymbolValues> match(const Arguments& arguments) const;

  /// Each input's symbolic shape.
  const std::vector<Dims>& shapes() const { return shapes_; }
  /// The inputs whose elements are part of the class.
  const std::map<size_t, Array>& pinned_contents() const { return contents_; }

  void pin_contents(size_t input, const Array& contents);
  /// Shrinks the class around the arguments that it was made for, towards one that decides `doubt`.
  /// Each call removes a symbol or moves a bound, so repeating it ends.
  void refine(const UndecidedSize& doubt);

 private:
  std::optional<std::vector<Dims>> solved_for(const Dim& symbol, const Dim& zero) const;
  bool solve(const Dim& zero);
  bool narrow(const Dim& non_negative);
  void set_bounds(const std::map<std::string, Interval>& bounds);

  // Each symbol is the size of some axis, or a quarter of it.
  std::vector<Dims> shapes_;
  std::set<std::string> quarters_;
  std::set<std::string> growing_;
  SymbolValues example_;
  std::map<size_t, Array> contents_;
};

}  // namespace weft::onnx
