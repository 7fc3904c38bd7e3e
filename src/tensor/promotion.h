// Type promotion for the operands of an OpBuilder. A Const is weakly typed, like a Python scalar.
#pragma once

#include "graph/ir/node.h"

namespace weft::detail {

/// Each kind of type can stand for the values of those before it.
enum class TypeKind { Bool, Integer, Float };

TypeKind kind_of(DType dtype);

/// Throws if `x` is a whole number that the integer type `dtype` cannot hold.
ir::Value convert(const ir::Value& x, DType dtype);

/// `values` in their common type, which is of kind `least` or a later one.
ir::Values promote(const ir::Values& values, TypeKind least = TypeKind::Bool);
ir::Value to_float(const ir::Value& x);

}  // namespace weft::detail
