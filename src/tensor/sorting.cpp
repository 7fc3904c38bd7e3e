#include "graph/ops/sort.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

/// One `part` of the first `count` elements in order, or of all.
Tensor sorted_part(std::string_view name, Value ops::Sorted::* part, const Tensor& x, int axis,
                   bool descending, std::optional<int64_t> count = {}) {
  return derive(name, x, [&](const Value& v) {
    const int along = resolve(axis, v);
    const auto order = descending ? ops::SortOrder::Descending : ops::SortOrder::Ascending;
    return ops::sort(v, along, order, count ? Dim(*count) : v->dim(along)).*part;
  });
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

}  // namespace weft
