// Evaluates a plan's symbolic sizes into buffer sizes, dispatch grids and uniforms.
#pragma once

#include <weft/measure.h>

#include "base/plan.h"
#include "base/target.h"

namespace weft::runtime {

/// A plan's sizes, for one set of values of its symbols.
struct Layout {
  struct Launch {
    size_t dispatch;
    std::array<uint32_t, 3> workgroups;
    /// The launch's range of the uniform buffer, in bytes.
    int64_t uniform_offset;
    int64_t uniform_size;
    bool is_repeat = false;  // Whether the launch before it is of the same dispatch.
    bool starts_submission = false;

    bool operator==(const Launch&) const = default;
  };

  std::vector<int64_t> slot_bytes;
  /// The dispatches that have something to do, with a launch for each slice of each repeat.
  std::vector<Launch> launches;
  std::vector<int32_t> uniforms;
  std::vector<Shape> output_shapes;
  int64_t live_bytes = 0;
};

/// Computes a plan's layouts. A decoder needs a layout for each token, and its layers repeat the
/// same few sizes, so each distinct expression is evaluated only once.
class LayoutFormula {
 public:
  /// `plan` must outlive this object.
  explicit LayoutFormula(const plan::Plan& plan);

  /// Throws if the sizes are too large for the target.
  Layout evaluate(const SymbolValues& sizes, const Target& target) const;

 private:
  using Indices = std::vector<size_t>;  // Into `expressions_`.

  struct Dispatch {
    Indices grid;
    Indices uniforms;
    Indices loop_steps;
    Indices repeats;
    Indices work;
  };

  const plan::Plan& plan_;
  Dims expressions_;
  std::vector<Dispatch> dispatches_;
  std::vector<Indices> slots_;
  std::vector<Indices> output_shapes_;
  Indices live_bytes_;
  Indices fixed_operand_bytes_;
  Indices symbolic_operand_bytes_;
};

/// What is known of each launch before it is timed.
std::vector<Measurement> describe_launches(const plan::Plan& plan, const SymbolValues& sizes,
                                           const Layout& layout);

}  // namespace weft::runtime
