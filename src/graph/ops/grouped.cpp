#include "graph/ops/grouped.h"

#include <fmt/format.h>

#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

constexpr int kCodesPerField = 4;

/// Where each code of a word begins, for a `shape` that ends in [fields, bytes].
Value field_shifts(const Dims& shape, int bits) {
  const int bytes_axis = static_cast<int>(shape.size()) - 1;
  return add(mul(ir::iota(shape, bytes_axis, DType::U32), 8),
             mul(ir::iota(shape, bytes_axis - 1, DType::U32), bits));
}

Value unpack_plane(const Value& words, int bits) {
  const int last = words->rank() - 1;
  const Value shifts = field_shifts(joined(words->shape(), {8 / bits, kCodesPerField}), bits);
  const Value moved =
      ops::apply(Op::ShiftRight, {ir::reshape(words, joined(words->shape(), {1, 1})), shifts});
  return merge_axes(ops::apply(Op::And, {moved, (1 << bits) - 1}), last, last + 3);
}

}  // namespace

std::string describe(const CodeFormat& format) {
  return fmt::format("{} bits in groups of {}", format.low_bits + format.high_bits, format.group);
}

GroupedMatrix GroupedMatrix::of(const CodeFormat& format, std::span<const Value> inputs) {
  GroupedMatrix matrix{format, inputs[0], inputs[1]};
  size_t next = 2;
  if (format.high_bits > 0) matrix.high = inputs[next++];
  if (format.has_offsets) matrix.offsets = inputs[next++];
  if (format.has_levels) matrix.levels = inputs[next];
  return matrix;
}

Values GroupedMatrix::inputs() const {
  Values all{low, steps, high, offsets};
  // A composite's inputs have one rank.
  if (levels) {
    all.push_back(ir::reshape(levels, joined(Dims(low->rank() - 1, 1), {levels->dim(-1)})));
  }
  std::erase(all, nullptr);
  return all;
}

Dims GroupedMatrix::shape() const {
  Dims extents = steps->shape();
  extents.back() = extents.back() * format.group;
  return extents;
}

GroupedMatrix GroupedMatrix::map(const std::function<Value(const Value&)>& change) const {
  GroupedMatrix changed = *this;
  for (Value* part : {&changed.low, &changed.steps, &changed.high, &changed.offsets}) {
    if (*part) *part = change(*part);
  }
  return changed;
}

Value pack_plane(const Value& codes, int bits) {
  const int last = codes->rank() - 1;
  const Value fields = split_axis(ir::cast(codes, DType::U32), last,
                                  {codes->dim(last) / (32 / bits), 8 / bits, kCodesPerField});
  return reduce(Op::Add, ops::apply(Op::ShiftLeft, {fields, field_shifts(fields->shape(), bits)}),
                {-2, -1}, false);
}

Value dequantise(const GroupedMatrix& matrix) {
  const CodeFormat& format = matrix.format;
  const Quantisation quantisation{.scheme = Quantisation::Scheme::Grouped,
                                  .bits = format.low_bits + format.high_bits,
                                  .block_size = format.group,
                                  .codes = format};
  return ir::Node::make(Op::Dequantise, DType::F32, matrix.shape(), matrix.inputs(),
                        {.property = ir::Property::of(quantisation)});
}

std::optional<GroupedMatrix> as_grouped(const ir::Node& x) {
  const CodeFormat& format = x.property<Quantisation>().codes;
  return format ? std::optional(GroupedMatrix::of(format, x.inputs())) : std::nullopt;
}

Value decompose_grouped(const GroupedMatrix& matrix) {
  const CodeFormat& format = matrix.format;
  Value codes = unpack_plane(matrix.low, format.low_bits);
  if (matrix.high) {
    codes = add(codes, mul(unpack_plane(matrix.high, format.high_bits), 1 << format.low_bits));
  }
  codes = ir::cast(codes, DType::I32);
  const Value levels =
      matrix.levels
          ? ir::gather_unchecked(merge_axes(matrix.levels, 0, matrix.levels->rank()), codes)
          : ir::cast(sub(codes, format.zero), DType::F32);
  const auto spread = [&](const Value& x) { return repeat_each(x, x->rank() - 1, format.group); };
  const Value scaled = mul(spread(matrix.steps), levels);
  return matrix.offsets ? sub(scaled, spread(matrix.offsets)) : scaled;
}

Value grouped_matmul(const Value& left, const GroupedMatrix& right) {
  Values inputs = right.inputs();
  inputs.insert(inputs.begin(), left);
  return ir::Node::make(Op::MatMul, left->dtype(),
                        joined(extents(left, 0, left->rank() - 1), {right.low->dim(-2)}),
                        std::move(inputs), {.property = ir::Property::of(right.format)});
}

GroupedMatrix grouped_operand(const ir::Node& product) {
  return GroupedMatrix::of(product.property<CodeFormat>(), std::span(product.inputs()).subspan(1));
}

}  // namespace weft::ops
