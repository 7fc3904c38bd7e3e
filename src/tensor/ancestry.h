// A tape sees only the ops of its function. So that a forward pass that was made before `grad` is
// an error rather than a zero gradient, a value remembers what it was computed from, even once it
// is stored.
#pragma once

#include <unordered_set>

#include "tensor/lowering.h"

namespace weft::detail {

using ExpressionSet = std::unordered_set<const Expression*>;

/// `x`, and all that a gradient would reach from it, going no further than `ends`. It stops at
/// state. Needs the device's lock.
ExpressionSet gradient_reach(const Expression& x, const ExpressionSet& ends);

void drop_repeats(std::vector<Ancestor>& ancestors);

/// Lists `source` and its own ancestors as ancestors of `x`. Needs the lock of `source`'s device.
void descend_from(Expression& x, const ExpressionPtr& source);

/// Lists the ancestors of `target`, which `graph` is about to store. The `targets` beneath it have
/// theirs already.
void note_ancestors(Expression& target, const Lowering& graph, const ExpressionSet& targets);

/// Whether one of `values` was computed from one of `variables`. With `through_state`, that may
/// also be by way of state that is still pending. It takes the locks itself.
bool descends_from(Expressions values, const ExpressionSet& variables, bool through_state);

}  // namespace weft::detail
