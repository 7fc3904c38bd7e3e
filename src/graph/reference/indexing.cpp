// ArgSort, Scatter and Update for the reference evaluator.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.h"
#include "graph/ir/evaluate.h"
#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "graph/ops/update.h"
#include "graph/reference/ops.h"

namespace weft::reference {
namespace {

bool is_below(const Scalar& a, const Scalar& b) {
  if (is_float(a.dtype())) {
    return !std::isnan(a.as_double()) &&
           (std::isnan(b.as_double()) || a.as_double() < b.as_double());
  }
  if (a.dtype() != DType::U64) return a.as_int() < b.as_int();
  return static_cast<uint64_t>(a.as_int()) < static_cast<uint64_t>(b.as_int());
}

}  // namespace

void evaluate_argsort(const Call& call, ArrayBuilder& result) {
  const Array& matrix = call.operands[0];
  const int64_t length = matrix.shape()[1];
  const int64_t count = call.shape[1];
  const bool descending = call.node.property<ops::SortOrder>() == ops::SortOrder::Descending;
  std::vector<Scalar> keys(length);
  Positions order(length);
  for (int64_t row = 0; row < call.shape[0]; ++row) {
    for (int64_t i = 0; i < length; ++i) keys[i] = element(matrix, row * length + i);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
      return descending ? is_below(keys[b], keys[a]) : is_below(keys[a], keys[b]);
    });
    for (int64_t i = 0; i < count; ++i) result.set(row * count + i, order[i]);
  }
}

void evaluate_scatter(const Call& call, ArrayBuilder& result) {
  const Array& data = call.operands[0];
  const Array& rows = call.operands[1];
  const Array& updates = call.operands[2];
  const int64_t extent = call.shape[1];
  const int64_t width = call.shape[2];
  const ir::Op combiner = call.node.attributes().combiner;
  const DType wide = is_float(call.dtype) ? DType::F64 : call.dtype;

  std::map<int64_t, Positions> updates_by_row;
  for (int64_t update = 0; update < rows.size(); ++update) {
    const int64_t row = element(rows, update).as_int();
    ensure(row >= 0 && row < extent, "a scatter's indices were not checked");
    updates_by_row[update / rows.shape()[1] * extent + row].push_back(update);
  }
  result.copy(0, data, 0, data.size());
  for (const auto& [row, own] : updates_by_row) {
    for (int64_t column = 0; column < width; ++column) {
      Scalar total = element(data, row * width + column).to(wide);
      for (const int64_t update : own) {
        const Scalar value = element(updates, update * width + column);
        total = combiner == ops::kReplace ? value
                                          : ir::evaluate(combiner, wide, std::array{total, value});
      }
      result.set(row * width + column, total);
    }
  }
}

void evaluate_update(const Call& call, ArrayBuilder& result) {
  const Array& base = call.operands[0];
  const Array& patch = call.operands[1];
  const Array& starts = call.operands[2];
  const int axis = call.node.axis();
  const bool clears = call.node.property<ops::UpdateMode>() == ops::UpdateMode::ClearRest;
  const Lanes targets(call.shape, {axis});
  const Lanes sources(patch.shape(), {axis});
  for (int64_t lane = 0, lanes = std::ssize(targets.starts); lane < lanes; ++lane) {
    const auto start_of = [&](int64_t i) {
      const int64_t first = axis == 0 ? i % starts.size() : lane * starts.size() / lanes;
      return element(starts, first).as_int();
    };
    const int64_t kept = clears ? std::min(start_of(0), call.shape[axis]) : call.shape[axis];
    for (int64_t i = 0; i < kept; ++i) {
      const int64_t position = targets.starts[lane] + targets.offsets[i];
      result.copy(position, base, position);
    }
    for (int64_t i = 0; i < patch.shape()[axis]; ++i) {
      const int64_t place = start_of(i) + i;
      if (place < 0 || place >= call.shape[axis]) continue;
      result.copy(targets.starts[lane] + targets.offsets[place], patch,
                  sources.starts[lane] + sources.offsets[i]);
    }
  }
}

}  // namespace weft::reference
