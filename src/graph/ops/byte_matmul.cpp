#include "graph/ops/byte_matmul.h"

#include "graph/ir/view_index.h"
#include "graph/ops/composites.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

constexpr int kBytesPerWord = 4;
constexpr int kBytesPerVector = 16;

/// The constant that moves all of `range` into int8, if one does.
std::optional<int64_t> offset_from_bytes(const Interval& range) {
  if (range_of(DType::I8).contains(range)) return 0;
  if (!range_of(DType::I32).contains(range) || range.max - range.min > UINT8_MAX) return {};
  return range.min - INT8_MIN;
}

/// Offsets such that `x - offsets` fits in int8, and which do not vary with `depth` when `x` is
/// read at `at`. They are a scalar or have the shape of `x`. Null if none are known.
Value byte_offsets(const Value& x, const Dims& at, const Dim& depth) {
  if (const auto offset = offset_from_bytes(x->range())) return ir::full({}, *offset, DType::I32);
  if (ir::is_view(x->op()) && x->op() != Op::Concat) {
    const Value inner = byte_offsets(x->input(), ir::input_coordinates(*x, at), depth);
    // Zero padding is the zero point less itself, so it fits as the other elements do.
    const bool is_pad = x->op() == Op::Pad;
    if (!inner || (is_pad && (inner->rank() > 0 || x->attributes().scalar.as_int() != 0)))
      return {};
    return inner->rank() == 0 ? inner : ir::with_inputs(x, {inner});
  }
  if (x->op() != Op::Sub || x->dtype() != DType::I32) return nullptr;
  const Value zeros = ir::unbroadcast(x->input(1));
  const Interval& codes = x->input(0)->range();
  const auto offset = offset_from_bytes(
      {std::min(codes.min, zeros->range().min), std::max(codes.max, zeros->range().max)});
  if (!offset) return nullptr;
  if (zeros->element_count() == 1) return sub(*offset, ir::reshape(zeros, {}));
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (zeros->dim(axis) != 1 && at[axis].depends_on(depth)) return nullptr;
  }
  return broadcast_to(sub(*offset, zeros), x->shape());
}

/// The int32 bytes of `words`, in a new last axis.
Value unpack_bytes(const Value& words) {
  const Value shifts = sub(24, mul(ir::iota({kBytesPerWord}, 0, DType::I32), 8));
  return ops::apply(Op::ShiftRight,
                    {ops::apply(Op::ShiftLeft, {unsqueeze(words, -1), shifts}), 24});
}

/// An operand whose inner axis is last, as `bytes + offsets`.
struct ByteRows {
  Value words;    // [batch..., rows, K / 4], padded with zeros to whole vectors.
  Value offsets;  // These broadcast to [batch..., rows, 1].

  Value sums() const {
    const int last = words->rank() - 1;
    Value total;
    for (int i = 0; i < kBytesPerWord; ++i) {
      const Value byte = entry(unpack_bytes(words), last + 1, i);
      total = total ? add(total, byte) : byte;
    }
    // Stored, or this small kernel could take over the matmul's epilogue.
    return ir::materialise(ir::reduce(Op::Add, total, {last}));
  }
  bool has_offsets() const { return offsets->range() != Interval{0, 0}; }
};

std::optional<ByteRows> as_byte_rows(const Value& rows) {
  const int last = rows->rank() - 1;
  Dims at;
  for (const Dim& extent : rows->shape()) {
    at.push_back(Dim::index(static_cast<int>(at.size()) + 1, extent));
  }
  Value offsets = byte_offsets(rows, at, at.back());
  if (!offsets) return std::nullopt;
  if (offsets->rank() > 0) offsets = narrow(offsets, last, 0, 1);

  const Dim vectors = ceil_div(rows->dim(last), kBytesPerVector);
  // Stored as bytes first, so that a prologue runs on whole vectors and only once.
  const Value bytes = pad_to(ir::cast(sub(rows, offsets), DType::U8), last,
                             vectors * kBytesPerVector, Scalar(0).to(DType::U8));
  const Value quads = split_axis(ir::cast(ir::materialise(bytes), DType::I32), last,
                                 {vectors * kBytesPerVector / kBytesPerWord, kBytesPerWord});
  Value words = entry(quads, last + 1, 0);
  for (int i = 1; i < kBytesPerWord; ++i) {
    words =
        ops::apply(Op::Or, {words, ops::apply(Op::ShiftLeft, {entry(quads, last + 1, i), 8 * i})});
  }
  return ByteRows{ir::materialise(words), offsets};
}

}  // namespace

Value as_byte_matmul(const ir::Node& matmul) {
  const auto left = as_byte_rows(matmul.input(0));
  const auto right = left ? as_byte_rows(swap_axes(matmul.input(1), -1, -2)) : std::nullopt;
  if (!left || !right) return nullptr;
  const auto as_row = [](const Value& x) { return x->rank() == 0 ? x : swap_axes(x, -1, -2); };
  Value total =
      ir::Node::make(Op::MatMul, DType::I32, matmul.shape(), {left->words, as_row(right->words)},
                     {.property = ir::Property::of(MatMulOperands::Bytes)});
  // The sum of (a + p)(b + q) is that of ab, with q times that of a, and p times that of b + q.
  if (right->has_offsets()) total = add(total, mul(left->sums(), as_row(right->offsets)));
  if (left->has_offsets()) {
    const Value depth = ir::full({}, matmul.input()->dim(-1), DType::I32);
    total = add(total, mul(left->offsets, as_row(add(right->sums(), mul(right->offsets, depth)))));
  }
  return total;
}

Value decompose_byte_matmul(const ir::Node& matmul) {
  const int last = matmul.rank() - 1;
  const auto elements = [&](const Value& words) {
    return merge_axes(unpack_bytes(words), last, last + 2);
  };
  return ops::matmul(elements(matmul.input(0)),
                     swap_axes(elements(swap_axes(matmul.input(1), -1, -2)), -1, -2));
}

}  // namespace weft::ops
