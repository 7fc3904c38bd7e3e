// Precision::F16 rounds float32 activations to float16, where a kernel stores them and where it
// stages them for the matrix units. A finite value that would become infinite fails the run.
#pragma once

#include "compiler/kernel/builder.h"
#include "compiler/schedule/schedule.h"

namespace weft::codegen {

/// Keeps a register for each value that a kernel rounds, so that no loop gains a branch or a store.
class OverflowCheck {
 public:
  /// Watches the item's outputs that are stored as float16. No block of `builder` may be open.
  OverflowCheck(kernel::Builder& builder, const schedule::Item& item,
                const schedule::Layouts& layouts);

  /// Watches an operand that the template rounds, unless the model has it in float16 or its
  /// elements are halves already. No block may be open.
  void watch_operand(const ir::Value& operand);
  /// Takes in elements of `value`, and returns them. It does nothing if `value` is not watched.
  kernel::Expr note(const ir::Value& value, const kernel::Expr& elements) const;
  /// At the kernel's end: calls `on_overflow` for each value, in a branch that is taken if it has.
  void report(const std::function<void(const ir::Value&)>& on_overflow) const;

 private:
  bool holds_halves(const ir::Value& value) const;
  bool moves_halves(const ir::Node& node) const;
  void watch(const ir::Value& value);

  kernel::Builder& builder_;
  const schedule::Layouts& layouts_;
  /// Each value, with the least `excess` of its elements so far.
  std::vector<std::pair<ir::Value, kernel::MemoryRef>> watched_;
};

}  // namespace weft::codegen
