#include "compiler/codegen/matmul/grouped_weights.h"

namespace weft::codegen {
namespace {

/// Where a code lies in a plane's words.
struct Field {
  int word;
  int shift;  // Within each byte.
  int byte;
};

Field field_of(int position, int bits) {
  const int quad = position / kLanes;
  const int per_byte = 8 / bits;
  return {quad / per_byte, quad % per_byte * bits, position % kLanes};
}

constexpr uint32_t in_each_byte(int bits) { return ((1U << bits) - 1) * 0x01010101U; }

/// `code - zero` as a float, for the code of `bits` at `offset`. It becomes the mantissa of a power
/// of two in which its lowest bit counts one, since conversions are eight times slower than sums.
Expr centred_code(const Expr& word, int offset, int bits, int zero) {
  constexpr int kMantissaBits = 23;
  constexpr int kExponentBias = 127;
  const int place = offset % 16;
  // The power is opaque, or a driver might fold it into a later constant and lose bits.
  const Expr power =
      word.builder().unknown_zero() | ((kExponentBias + kMantissaBits - place) << kMantissaBits);
  const Expr field = (word >> (offset - place)) & (((1U << bits) - 1) << place);
  return bitcast(field | power, Base::F32) - bitcast(power | (zero << place), Base::F32);
}

}  // namespace

GroupedWeights::GroupedWeights(const Context& context, Dims batch, int run)
    : context_(context),
      matrix_(ops::grouped_operand(*context.anchor())),
      batch_(std::move(batch)),
      run_(run) {}

size_t GroupedWeights::fetched_size() const {
  const ops::CodeFormat& format = matrix_.format;
  return words(format.low_bits) + words(format.high_bits) + groups() * (format.has_offsets ? 2 : 1);
}

std::vector<Expr> GroupedWeights::fetch(const Dim& column, const Dim& index) const {
  Builder& builder = context_.builder;
  const ops::CodeFormat& format = matrix_.format;
  const Dim row = builder.clamp(column, matrix_.low->dim(-2));
  const Dim first = builder.clamp(index, matrix_.shape().back() / run_) * run_;
  const auto read = [&](const ir::Value& part, const Dim& place) {
    return context_.reader.read(part, with_matrix(batch_, row, place)).value;
  };
  std::vector<Expr> fetched;
  const auto add_plane = [&](const ir::Value& plane, int bits) {
    const int per_word = 32 / bits;
    // A run may begin in the middle of a word's fields.
    const Expr shift = builder.value_of(first % per_word / kLanes * bits);
    for (int i = 0; i < words(bits); ++i)
      fetched.push_back(read(plane, first / per_word + i) >> shift);
  };
  add_plane(matrix_.low, format.low_bits);
  if (matrix_.high) add_plane(matrix_.high, format.high_bits);
  for (const ir::Value& part : {matrix_.steps, matrix_.offsets}) {
    for (int i = 0; part && i < groups(); ++i)
      fetched.push_back(read(part, first / format.group + i));
  }
  return fetched;
}

Expr GroupedWeights::look_up(const Expr& codes) const {
  const ir::Value& levels = matrix_.levels;
  const auto level = [&](int lane) {
    Dims at(levels->rank());
    at.back() = context_.builder.bind(codes[lane], levels->dim(-1));
    return context_.reader.read(levels, at).value;
  };
  return codes.type().lanes == 1 ? level(0) : kernel::compose_lanes(level);
}

Expr GroupedWeights::level(Fetched fetched, int position) const {
  const ops::CodeFormat& format = matrix_.format;
  const Field low = field_of(position, format.low_bits);
  const Expr& word = fetched[low.word];
  const int offset = 8 * low.byte + low.shift;
  if (matrix_.levels) return look_up((word >> offset) & ((1 << format.low_bits) - 1));
  if (!matrix_.high) return centred_code(word, offset, format.low_bits, format.zero);
  // The planes are joined for four codes at a time.
  const Field high = field_of(position, format.high_bits);
  const Expr& tops = fetched[words(format.low_bits) + high.word];
  const int rise = format.low_bits - high.shift;
  const Expr bytes = ((word >> low.shift) & in_each_byte(format.low_bits)) |
                     ((rise > 0 ? tops << rise : tops >> -rise) &
                      (in_each_byte(format.high_bits) << format.low_bits));
  return centred_code(bytes, 8 * low.byte, 8, format.zero);
}

Expr GroupedWeights::step(Fetched fetched, int position) const {
  return fetched[words(matrix_.format.low_bits) + words(matrix_.format.high_bits) +
                 position / group()];
}

Expr GroupedWeights::offset(Fetched fetched, int position) const {
  return matrix_.offsets ? step(fetched, position + run_) : Expr();
}

}  // namespace weft::codegen
