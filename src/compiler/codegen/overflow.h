// Detects float16 overflow. Precision::F16 rounds activations where a kernel stores them or stages
// them for tensor cores, and a finite value that would become infinite fails the run.
#pragma once

#include "compiler/codegen/common.h"
#include "compiler/schedule/schedule.h"

namespace weft::codegen {

/// Keeps a register for each value that a kernel rounds, so that no loop gains a branch or a store.
class OverflowCheck {
 public:
  /// Watches the item's outputs that are stored as float16. No block of `builder` may be open.
  OverflowCheck(Builder& builder, const schedule::Item& item, const schedule::Layouts& layouts);

  /// Watches an operand that the template rounds, unless the model has it in float16 or its
  /// elements are halves already. No block may be open.
  void watch_operand(const ir::Value& operand);
  /// Records elements of `value` if it is watched, and returns them.
  Expr note(const ir::Value& value, const Expr& elements) const;
  /// At the kernel's end: emits `on_overflow` for each value, in a branch taken if it overflowed.
  void report(const std::function<void(const ir::Value&)>& on_overflow) const;

 private:
  bool holds_halves(const ir::Value& value) const;
  bool moves_halves(const ir::Node& node) const;
  void watch(const ir::Value& value);

  Builder& builder_;
  const schedule::Layouts& layouts_;
  /// Each value, with the least `excess` of its elements so far.
  std::vector<std::pair<ir::Value, MemoryRef>> watched_;
};

}  // namespace weft::codegen
