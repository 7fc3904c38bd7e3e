#include "tensor/promotion.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/primitives.h"

namespace weft::detail {
namespace {

DType default_type(TypeKind kind) {
  if (kind == TypeKind::Float) return DType::F32;
  return kind == TypeKind::Integer ? DType::I64 : DType::Bool;
}

DType common_type(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_float(a) && size_of(a) == size_of(b)) return DType::F32;
  if (is_float(a) || is_unsigned(a) == is_unsigned(b)) return size_of(a) > size_of(b) ? a : b;
  if (a == DType::U64 || b == DType::U64) {
    fail(ErrorKind::InvalidArgument,
         "no integer type holds both {} and {}; convert one with astype", name_of(a), name_of(b));
  }
  const Interval both = range_of(a).hull(range_of(b));
  for (const DType wider : {DType::I16, DType::I32}) {
    if (range_of(wider).contains(both)) return wider;
  }
  return DType::I64;
}

}  // namespace

TypeKind kind_of(DType dtype) {
  if (is_float(dtype)) return TypeKind::Float;
  return dtype == DType::Bool ? TypeKind::Bool : TypeKind::Integer;
}

ir::Value convert(const ir::Value& x, DType dtype) {
  const std::optional<Scalar> number = x->constant();
  if (!number) return ir::cast(x, dtype);
  const Scalar converted = number->to(dtype);
  if (is_integer(x->dtype()) && is_integer(dtype) && converted.as_double() != number->as_double()) {
    fail(ErrorKind::InvalidArgument, "{} is out of range for {}", number->to_string(),
         name_of(dtype));
  }
  return ir::full(x->shape(), converted);
}

ir::Values promote(const ir::Values& values, TypeKind least) {
  for (const ir::Value& value : values) least = std::max(least, kind_of(value->dtype()));
  std::optional<DType> common;
  for (const ir::Value& value : values) {
    if (value->constant() || kind_of(value->dtype()) < least) continue;
    common = common_type(common.value_or(value->dtype()), value->dtype());
  }
  ir::Values promoted;
  for (const ir::Value& value : values) {
    promoted.push_back(convert(value, common.value_or(default_type(least))));
  }
  return promoted;
}

ir::Value to_float(const ir::Value& x) { return promote({x}, TypeKind::Float).front(); }

}  // namespace weft::detail
