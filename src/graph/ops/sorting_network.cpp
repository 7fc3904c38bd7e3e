#include "graph/ops/sorting_network.h"

#include <bit>

#include "graph/ops/search.h"

namespace weft::ops {
namespace {

/// Uint32 that rise as the keys do.
Value ordered_bits(const Value& keys) {
  constexpr int64_t kSign = int64_t{1} << 31;
  constexpr int64_t kInfinity = 0x7f800000;
  if (keys->dtype() == DType::U32) return keys;
  const DType wide = is_float(keys->dtype()) ? DType::F32 : DType::I32;
  const Value bits = ir::bitcast(ir::cast(keys, wide), DType::U32);
  if (wide == DType::I32) return ops::apply(Op::Xor, {bits, kSign});
  const Value size = ops::apply(Op::And, {bits, kSign - 1});
  return where(less(kInfinity, size), 2 * kSign - 1,
               where(less(bits, kSign), add(size, kSign), sub(kSign, size)));
}

/// Sorts each run of `2^row_bits` words.
Value sort_rows(Value words, int row_bits, int block_bits) {
  constexpr int kCacheLineBits = 2;  // A block keeps at least so many low bits.
  SortStages pending{block_bits};
  const auto flush = [&] {
    words = ir::Node::make(Op::SortStages, DType::U64, words->shape(), {words},
                           {.property = ir::Property::of(pending)});
    pending.stages.clear();
  };
  for (int level = 1; level <= row_bits; ++level) {
    for (int bit = level - 1; bit >= 0; --bit) {
      // Stages within a block of neighbours go together, and so do a few beyond one.
      if (!pending.stages.empty()) {
        const int first = pending.stages.front().bit;
        const bool joins = first < block_bits
                               ? bit < block_bits
                               : bit >= block_bits && first - bit < block_bits - kCacheLineBits;
        if (!joins) flush();
      }
      pending.stages.push_back({bit, level < row_bits ? level : -1});
    }
  }
  flush();
  return words;
}

}  // namespace

bool has_narrow_keys(const ir::Node& argsort) {
  const ir::Node& keys = *argsort.input();
  return size_of(keys.dtype()) <= 4 ||
         (keys.dtype() == DType::I64 && range_of(DType::I32).contains(keys.range()));
}

Value argsort_by_network(const ir::Node& argsort, int block_bits) {
  const Value& keys = argsort.input();
  Value bits = ordered_bits(keys);
  if (argsort.property<SortOrder>() == SortOrder::Descending) bits = unary(Op::Not, bits);
  const Value words =
      ops::apply(Op::Or, {ops::apply(Op::ShiftLeft, {ir::cast(bits, DType::U64), 32}),
                          ir::cast(ir::iota(keys->shape(), 1, DType::I32), DType::U64)});

  const int row_bits = std::bit_width(static_cast<uint64_t>(longest(keys->dim(1)) - 1));
  const Dims rows{keys->dim(0), int64_t{1} << row_bits};
  const Dim count = product(rows);
  const int block = 1 << block_bits;
  const Scalar last = Scalar::highest(DType::U64);
  const Value list = pad_to(ir::reshape(pad_to(words, 1, rows[1], last), {count}), 0,
                            ceil_div(count, block) * block, last);
  const Value positions = ir::cast(sort_rows(list, row_bits, block_bits), DType::I32);
  return narrow(ir::reshape(narrow(positions, 0, 0, count), rows), 1, 0, argsort.dim(1));
}

}  // namespace weft::ops
