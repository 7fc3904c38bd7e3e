// Sorts and scatters.
#include "api/tensor/axes.h"
#include "api/tensor/expression.h"
#include "api/tensor/promotion.h"
#include "base/error.h"
#include "ops/scatter.h"
#include "ops/sort.h"

namespace weft {
namespace {

/// One `part` of the first `count` elements in order, or of all.
Tensor sorted_part(std::string_view name, ir::Value ops::Sorted::* part, const Tensor& x, int axis,
                   bool descending, std::optional<int64_t> count = {}) {
  return api::derive(name, x, [&](const ir::Value& v) {
    const int along = api::resolve(axis, v);
    const auto order = descending ? ops::SortOrder::Descending : ops::SortOrder::Ascending;
    return ops::sort(v, along, order, count ? Dim(*count) : v->dim(along)).*part;
  });
}

ir::Op combiner_of(PutMode mode) {
  switch (mode) {
    case PutMode::Replace: return ops::kReplace;
    case PutMode::Add: return ir::Op::Add;
    case PutMode::Multiply: return ir::Op::Mul;
    case PutMode::Min: return ir::Op::Min;
    case PutMode::Max: return ir::Op::Max;
  }
  fail(ErrorKind::InvalidArgument, "{} is not a PutMode", static_cast<int>(mode));
}

}  // namespace

Tensor sort(const Tensor& x, int axis, bool descending) {
  return sorted_part("sort", &ops::Sorted::values, x, axis, descending);
}

Tensor argsort(const Tensor& x, int axis, bool descending) {
  return sorted_part("argsort", &ops::Sorted::positions, x, axis, descending);
}

TopK top_k(const Tensor& x, int64_t k, int axis, bool largest) {
  return {sorted_part("top_k", &ops::Sorted::values, x, axis, largest, k),
          sorted_part("top_k", &ops::Sorted::positions, x, axis, largest, k)};
}

Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values, int axis,
                      PutMode mode) {
  return api::derive("put_along_axis", {x, indices, values}, [&](const ir::Values& in) {
    const ir::Value& data = in[0];
    const int along = api::resolve(axis, data);
    if (!is_integer(in[1]->dtype()) || in[1]->rank() != data->rank()) {
      fail(ErrorKind::InvalidArgument,
           "indices into {} must be integers of the same rank, but are {}", ir::type_of(data),
           ir::type_of(in[1]));
    }
    Dims shape = data->shape();
    shape[along] = in[1]->dim(along);
    return ops::scatter_elements(data, ops::broadcast_to(in[1], shape),
                                 ops::broadcast_to(api::convert(in[2], data->dtype()), shape),
                                 along, combiner_of(mode));
  });
}

}  // namespace weft
