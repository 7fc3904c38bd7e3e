#include "compiler/select/key_blocks.h"

#include "compiler/select/algorithm.h"
#include "compiler/select/splitting.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/search.h"

namespace weft::selection {

Value summarise_key_blocks(const ops::Attention& parts, int queries, int keys) {
  using namespace ops;  // NOLINT(google-build-using-namespace)
  const auto core = [](const Value& mask) { return widened(ir::unbroadcast(mask)); };
  const int rank = parts.bias->rank();
  const Dim& length = parts.bias->dim(-1);
  const Value keep = core(parts.keep);
  const Value bias = core(parts.bias);
  const bool keeps_all = keep == ir::full_like(keep, true);
  const Value mask = keeps_all ? bias : where(keep, bias, core(parts.fill));
  // In a row that is masked throughout by finite numbers, those keys do have weight.
  const Value row_max = parts.maxima ? core(parts.maxima) : reduce(Op::Max, mask, {-1}, true);
  const Value is_weightless = less_equal(
      mask, where(less(kOrdinaryScore, row_max), ir::full_like(row_max, kMaskedScore), -INFINITY));
  const Value is_plain = ops::apply(Op::And, {keep, equal(bias, 0)});

  // Each score proposes a number for each column, and nothing as large as the mask is stored.
  const Value number = ir::cast(div(ir::iota({length}, 0, DType::U32), keys), DType::I32);
  const Value column = ir::iota({int{KeyBlockColumns}, 1}, 0, DType::I32);
  const Value is_last_column = equal(column, int{FirstMasked});
  const Value abstains =
      where(is_last_column, unsqueeze(is_plain, -2), unsqueeze(is_weightless, -2));
  const Value numbers =
      where(abstains, where(equal(column, int{MinusEnd}), 0, position_value(length / keys)),
            where(equal(column, int{MinusEnd}), sub(-1, number), number));
  const Dim& rows = numbers->dim(rank - 2);
  const Value grouped = cut_axis(numbers, rank - 2, ceil_div(rows, queries),
                                 rows == 1 ? 1 : queries, Scalar::highest(DType::I32));
  return broadcast_to(ir::materialise(reduce(Op::Min, grouped, {rank - 1, rank + 1}, false)),
                      with_matrix(extents(parts.bias, 0, rank - 2),
                                  ceil_div(parts.bias->dim(-2), queries), int{KeyBlockColumns}));
}

}  // namespace weft::selection
