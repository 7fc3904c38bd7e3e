// Shape classes. One graph with symbolic sizes serves many input shapes; its class says which, and
// gives the symbols their values for each run. They are like the guards of torch.compile.
#pragma once

#include <weft/model_info.h>

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/dims.h"
#include "graph/ir/graph.h"

namespace weft::model {

/// The arguments of one run, as far as a graph's structure can depend on them.
struct Arguments {
  /// One for each of the model's inputs, in order, and then for each of `overridden`; or one for
  /// each parameter of a later stage.
  std::vector<Shape> shapes;
  /// The elements of those arguments that the host has. A graph depends on them only where a node
  /// reads an input as a parameter, such as Reshape's shape; most models have no such input.
  std::vector<std::optional<Array>> contents;
  /// For a stream: the outputs that will be the next run's inputs.
  std::vector<ir::Donation> carried;
  /// Initializers to treat as Inputs, numbered after the model's inputs and the random key.
  std::vector<std::string> variables;
  /// The overridable inputs that are given. The others are constants.
  std::vector<std::string> overridden;

  /// Null if the argument's elements are not on the host.
  const Array* contents_of(size_t position) const {
    return position < contents.size() && contents[position] ? &*contents[position] : nullptr;
  }
};

/// Each entry is an input and one of its axes.
using AxisSet = std::set<std::pair<size_t, size_t>>;
/// Each entry is an input and the position of one of its elements.
using ElementSet = std::set<std::pair<size_t, size_t>>;

/// A larger number is never a symbol, since kernels take sizes in 32 bits.
constexpr int64_t kLargestSymbol = 1 << 30;

/// One of the sizes or numbers that a later stage is given.
struct StageSize {
  enum class Role : uint8_t {
    Axis,
    Number,   // An element of a small tensor, such as a count.
    Counter,  // A number that changes with each trip of a loop.
  };

  std::optional<int64_t> fixed;
  int64_t id = 0;  // Sizes with the same id are equal.
  bool is_multiple_of_four = false;
  Role role = Role::Axis;

  bool operator==(const StageSize&) const = default;
};

/// The set of arguments for which one imported graph is right.
class ShapeClass {
 public:
  /// The widest class around `shapes`, which must fit `inputs`. A dynamic axis of size zero or one
  /// is a constant. Any other is a symbol that is bounded by its bucket, and that records whether
  /// four divides it. A `growing` axis has one bucket for all its lengths. The sides of an image
  /// share the bucket of the longest, and its axes do not record what divides them.
  static ShapeClass around(const std::vector<ValueInfo>& inputs, const std::vector<Shape>& shapes,
                           const AxisSet& growing = {});
  /// A class for a later stage, with a list of extents for each of `shapes`. With `wide_counters`,
  /// a counter has one symbol for all its values. With `exact`, nothing else is a symbol.
  static ShapeClass of_stage(const std::vector<std::vector<StageSize>>& extents,
                             const std::vector<Shape>& shapes, bool exact, bool wide_counters);
  /// The class of `shapes`, whose symbols have the values in `example` for the arguments at hand.
  static ShapeClass of(std::vector<Dims> shapes, SymbolValues example);
  /// The class of `shapes` alone.
  static ShapeClass exactly(const std::vector<Shape>& shapes);

  /// The symbols' values, if the arguments are in the class as far as their contents are known.
  std::optional<SymbolValues> match(const Arguments& arguments) const;
  /// An argument whose elements the class is specialised on, but that the host does not have.
  std::optional<size_t> unknown_contents(const Arguments& arguments) const;

  /// Each input's symbolic shape. One more row may follow, with the elements that are symbols.
  const std::vector<Dims>& shapes() const { return shapes_; }
  /// The inputs whose elements are part of the class.
  const std::map<size_t, Array>& specialised_contents() const { return contents_; }

  /// What stands for an element that `generalise` was given: its value, or a float's bits as a
  /// double.
  std::optional<Dim> element(size_t input, size_t position) const;
  /// Adds to `varying` the elements of `arguments` that differ from those specialised on.
  void find_varying(const Arguments& arguments, ElementSet& varying) const;
  /// Makes symbols of these elements of `arguments`, such as an offset that is fed as an input.
  void generalise(const Arguments& arguments, const ElementSet& varying);

  bool depends_on_counter(const Dim& dim) const;

  void set_overridden(const Arguments& arguments) { overridden_ = arguments.overridden; }
  void specialise_on(size_t input, const Array& contents);
  /// Shrinks the class around the example arguments, towards one that decides `undecided`. Each
  /// call costs another build, so after many calls the steps get larger, until no symbol is left.
  void refine(const UndecidedSize& undecided);

 private:
  /// A place in `shapes_` that was `symbol` before it was clamped.
  struct Clamped {
    size_t input;
    size_t axis;
    Dim symbol;
  };

  /// Axes of one input, of which the longest is at least `least`.
  struct Sides {
    size_t input;
    std::vector<int> axes;
    int64_t least;
  };

  std::optional<SymbolValues> match_sizes(const std::vector<Shape>& given) const;
  Dim add_symbol(std::string_view label, int64_t value, Interval bucket, bool by_four = false,
                 int64_t typical = 0);
  std::optional<std::vector<Dims>> solved_for(const Dim& symbol, const Dim& zero) const;
  bool solve(const Dim& zero);
  bool solve_in_part(const Dim& zero);
  bool fix_residues(const Dim& subject);
  bool clamp(const Dim& non_negative);
  bool narrow(const Dim& subject, bool (*is_proved)(const Dim&));
  void join_equal_sizes();
  void set_bounds(const std::map<std::string, Interval>& bounds);
  void rewrite(const std::function<Dim(const Dim&)>& rewritten);

  // Each symbol is the size of some axis, or a quarter of it for those in `quarter_symbols_`, until
  // `fix_residues` makes it a quotient of that.
  std::vector<Dims> shapes_;
  std::set<std::string> quarter_symbols_;
  std::set<std::string> never_multiples_of_four_;  // Multiples of four have their own class.
  // The symbols that stand for a Number or a Counter, and the subset that stand for a Counter.
  std::set<std::string> numbers_;
  std::set<std::string> counters_;
  std::vector<Clamped> clamped_;
  std::vector<Sides> sides_;
  SymbolValues example_;
  std::map<size_t, Array> contents_;
  ElementSet
      elements_;  // Those that are in the last row of `shapes_`, and so need not be as above.
  std::vector<std::string> overridden_;
  int refinements_ = 0;
};

}  // namespace weft::model
