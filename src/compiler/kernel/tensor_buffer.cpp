#include "compiler/kernel/tensor_buffer.h"

#include "compiler/kernel/bit_fields.h"
#include "compiler/kernel/float_math.h"
#include "compiler/kernel/halves.h"

namespace weft::kernel {

constexpr int kWordBits = 32;

Base word_base_of(DType dtype) { return stored_size_of(dtype) == 4 ? base_of(dtype) : Base::U32; }

Element TensorBuffer::load(const Dim& position) const {
  if (dtype_ == DType::U32) return {dtype_, load_word(position)};
  if (bits() == kWordBits) return {dtype_, words_->load(position)};
  if (is_wide(dtype_) && !has_lanes(position)) {
    const auto [low, high] = words_->load_pair(position * 2);
    return {dtype_, low, high};
  }
  if (is_wide(dtype_)) {
    return {dtype_, words_->load(position * 2), words_->load(position * 2 + 1)};
  }
  if (const auto quad = dtype_ == DType::F16 ? aligned_quad(position) : std::nullopt) {
    const std::array<Expr, 2> pair = words_->load_pair(*quad * 2);
    return {dtype_, compose_lanes([&](int i) { return unpack_half(pair.at(i / 2), i % 2); })};
  }
  const int per_word = kWordBits / bits();
  const Expr words = load_word(position / per_word);
  const Expr offset = builder_->value_of(position % per_word * bits());
  if (dtype_ == DType::U8) return byte_of(words, offset);
  const Expr field = words >> offset;
  if (is_float(dtype_)) return {dtype_, decode_short_float(field, dtype_)};
  return convert({DType::U32, dtype_ == DType::Bool ? field & 0xff : field}, dtype_);
}

/// If a word's place in a vector or a pair is constant, its neighbours are likely to be read too,
/// so they share one load.
Expr TensorBuffer::load_word(const Dim& index) const {
  const Dim own = at_lane(index, 0);
  const std::optional<int64_t> place = (own % 2).constant();
  if (!place || at_lane(index, kLanes - 1) != own || own.constant()) return words_->load(index);
  return words_->load_pair(own - *place).at(*place);
}

void TensorBuffer::store(const Dim& position, const Element& element) const {
  if (bits() == kWordBits) {
    words_->store(position, element.value);
  } else if (is_wide(dtype_) && !has_lanes(position)) {
    words_->store_pair(position * 2, {element.value, element.high});
  } else if (is_wide(dtype_)) {
    words_->store(position * 2, element.value);
    words_->store(position * 2 + 1, element.high);
  } else if (const auto quad = dtype_ == DType::F16 ? aligned_quad(position) : std::nullopt) {
    const Expr& x = element.value;
    words_->store_pair(*quad * 2, {pack_halves(x[0], x[1]), pack_halves(x[2], x[3])});
  } else if (is_float(dtype_)) {
    store_packed(position, encode_short_float(element.value, dtype_));
  } else {
    store_packed(position, convert(element, DType::U32).value & ((1U << bits()) - 1));
  }
}

void TensorBuffer::store_packed(const Dim& position, const Expr& fields) const {
  const int per_word = kWordBits / bits();
  if (aligned_quad(position)) {
    for (int first = 0; first < kLanes; first += per_word) {
      Expr word = fields[first];
      for (int i = 1; i < per_word; ++i) word = word | (fields[first + i] << (i * bits()));
      words_->store(at_lane(position, first) / per_word, word);
    }
    return;
  }
  for (int i = 0; i < (has_lanes(position) ? kLanes : 1); ++i) {
    const Dim own = at_lane(position, i);
    const Expr shift = builder_->value_of(own % per_word * bits());
    const Expr mask = builder_->literal({Base::U32}, (1U << bits()) - 1) << shift;
    words_->store_bits(own / per_word, mask, fields[i] << shift);
  }
}

}  // namespace weft::kernel
