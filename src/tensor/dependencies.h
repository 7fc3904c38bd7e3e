// Records what each stored value was computed from. A tape sees only its own function's ops, so
// without this a forward pass made before `grad` would give a zero gradient instead of an error.
#pragma once

#include "tensor/lowering.h"

namespace weft::detail {

/// `x`, and all that a gradient would reach from `x`. The walk stops at `ends` and at state. Needs
/// the device's lock.
ExpressionSet gradient_reach(const Expression& x, const ExpressionSet& ends);

void deduplicate(std::vector<Dependency>& dependencies);

/// Makes `x` depend on `source` and on its dependencies. Needs the lock of `source`'s device.
void depend_on(Expression& x, const ExpressionPtr& source);

/// Records the dependencies of `target`, which `graph` is about to store. The `targets` beneath
/// `target` must be recorded first.
void record_dependencies(Expression& target, const Lowering& graph, const ExpressionSet& targets);

/// Whether one of `values` was computed from one of `variables`. With `through_state`, the path may
/// cross state that is still pending. Takes the locks itself.
bool is_computed_from(Expressions values, const ExpressionSet& variables, bool through_state);

}  // namespace weft::detail
