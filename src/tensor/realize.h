#pragma once

#include "tensor/context.h"
#include "tensor/expression.h"

namespace weft::detail {

/// Realizes `roots` only if all their indices are in range, so that one cannot spoil the others.
/// Needs the context's lock.
void realize_checked(TensorContext& context, const Expressions& roots);

}  // namespace weft::detail
