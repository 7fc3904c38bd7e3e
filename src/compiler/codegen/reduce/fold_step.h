#pragma once

#include "compiler/codegen/templates.h"

namespace weft::codegen {

/// What an element, or a stretch of them, does to the running value of a kernel's first anchor: a
/// Reduce, a Scan or a Recurrence.
struct FoldStep {
  ir::Op combiner;
  kernel::Element term;
  std::optional<kernel::Element> factor;  // A Recurrence's, by which it scales the value first.

  /// The running value before any step.
  static kernel::Element start(const Context& context);
  /// The step at `at`, which is within the anchor's input.
  static FoldStep read(const Context& context, const Dims& at);

  /// A step that changes nothing unless `condition` holds.
  FoldStep only_if(const kernel::Expr& condition) const;
  kernel::Element after(const kernel::Element& running) const;
};

}  // namespace weft::codegen
