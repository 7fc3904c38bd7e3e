#include "graph/ops/search.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {

int64_t longest(const Dim& extent) { return std::min<int64_t>(extent.bounds().max, INT32_MAX); }

Value position_value(const Dim& size) { return ir::full({}, size, DType::I32); }

Value look_up(const Value& list, const Value& positions) {
  const Value last = ir::full({}, list->dim(0) - 1, DType::U32);
  return ir::gather_unchecked(list, minimum(ir::cast(positions, DType::U32), last));
}

Value look_up_in_rows(const Value& matrix, const Value& columns) {
  const Value row = ir::iota(columns->shape(), 0, DType::I32);
  return look_up(ir::reshape(matrix, {matrix->element_count()}),
                 add(mul(row, position_value(matrix->dim(1))), columns));
}

Value batch_starts(const Value& x) {
  return mul(ir::iota({x->dim(0), 1}, 0, DType::I32), position_value(x->dim(1)));
}

Value look_up_in_batches(const Value& x, const Value& rows) {
  return look_up(merge_axes(x, 0, 2), add(batch_starts(x), rows));
}

Value partition_point(const Value& begin, const Value& end, int64_t span,
                      const std::function<Value(const Value& position)>& holds) {
  // The steps are unrolled, so a long search is cut into kernels of equal and modest size.
  constexpr int kMaxStepsInKernel = 7;
  const auto steps = static_cast<int>(std::bit_width(static_cast<uint64_t>(span)));
  if (steps == 0) return begin;
  const int64_t steps_in_kernel = ceil_div(steps, ceil_div(steps, kMaxStepsInKernel));
  Value point = begin;
  for (int done = 0; done < steps; ++done) {
    if (done > 0 && done % steps_in_kernel == 0) point = ir::materialise(point);
    const Value further = minimum(add(point, 1 << (steps - 1 - done)), end);
    point = where(holds(sub(further, 1)), further, point);
  }
  return point;
}

}  // namespace weft::ops
