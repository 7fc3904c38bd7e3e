// What one element, or a chunk of them, does to the running value of a Reduce, a Scan or a
// Recurrence that is the kernel's first anchor.
#pragma once

#include "compiler/codegen/templates.h"

namespace weft::codegen {

struct ReduceStep {
  ir::Op combiner;
  Element term;
  std::optional<Element> factor;  // A Recurrence first scales the running value by this.

  /// The running value before any step.
  static Element start(const Context& context);
  /// The step at `at`, which is within the anchor's input.
  static ReduceStep read(const Context& context, const Dims& at);

  /// A step that changes nothing unless `condition` holds.
  ReduceStep only_if(const Expr& condition) const;
  Element after(const Element& running) const;
};

}  // namespace weft::codegen
