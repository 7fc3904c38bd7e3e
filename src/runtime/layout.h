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
    /// Its part of the uniforms, in bytes. That does not depend on the symbols.
    int64_t uniform_offset;
    int64_t uniform_size;

    bool operator==(const Launch&) const = default;
  };

  std::vector<int64_t> slot_bytes;
  std::vector<Launch> launches;  // The dispatches that have something to do.
  std::vector<int32_t> uniforms;
  std::vector<Shape> output_shapes;
  int64_t live_bytes = 0;
};

/// Works out a plan's layouts. A decoder needs one for each token, and its layers have the same few
/// sizes, so each distinct expression is evaluated once.
class LayoutFormula {
 public:
  /// `plan` must outlive it.
  explicit LayoutFormula(const plan::Plan& plan);

  /// Throws if the sizes are too large for the target.
  Layout evaluate(const SymbolValues& sizes, const Target& target) const;

 private:
  using Places = std::vector<size_t>;  // In `expressions_`.

  struct Dispatch {
    Places grid;
    Places uniforms;
    Places loop_steps;
  };

  const plan::Plan& plan_;
  Dims expressions_;
  std::vector<Dispatch> dispatches_;
  std::vector<Places> slots_;
  std::vector<Places> output_shapes_;
  Places live_bytes_;
  Places fixed_operand_bytes_;
  Places symbolic_operand_bytes_;
};

/// What is known of each launch before it is timed.
std::vector<Measurement> describe_launches(const plan::Plan& plan, const SymbolValues& sizes,
                                           const Layout& layout);

}  // namespace weft::runtime
