#include "compiler/kernel/word_buffer.h"

namespace weft::kernel {

WordBuffer::WordBuffer(Builder& builder, Base base, bool written, int segments)
    : builder_(&builder), base_(base) {
  for (int i = 0; i < segments; ++i) segments_.push_back(builder.storage(base, written));
}

/// Whether the lanes may lie in different segments.
bool WordBuffer::may_straddle(const Dim& index) const {
  return segments_.size() > 1 && has_lanes(index) && !aligned_quad(index);
}

void WordBuffer::in_segment(const Dim& index, const Access& access) const {
  if (segments_.size() == 1) return access(segments_.front(), index);
  constexpr int64_t kWordBytes = 4;
  const int64_t words = builder_->target().max_binding_bytes / kWordBytes;
  for (int64_t i = 0; i < std::ssize(segments_); ++i) {
    const Dim local = index - i * words;
    builder_->if_then(builder_->within(at_lane(local, 0), words),
                      [&] { access(segments_[i], local); });
  }
}

Expr WordBuffer::load(const Dim& index) const {
  if (segments_.size() == 1) return builder_->load(segments_.front(), index);
  if (may_straddle(index)) return compose_lanes([&](int i) { return load(at_lane(index, i)); });
  const MemoryRef word =
      builder_->variable(builder_->literal({base_, has_lanes(index) ? kLanes : 1}, 0));
  in_segment(index, [&](MemoryRef segment, const Dim& local) {
    builder_->assign(word, builder_->load(segment, local));
  });
  return builder_->load(word);
}

void WordBuffer::store(const Dim& index, const Expr& value) const {
  if (may_straddle(index)) {
    for (int i = 0; i < kLanes; ++i) store(at_lane(index, i), value[i]);
    return;
  }
  in_segment(index,
             [&](MemoryRef segment, const Dim& local) { builder_->store(segment, local, value); });
}

std::array<Expr, 2> WordBuffer::load_pair(const Dim& index) const {
  // If the half of the vector is constant, the other half is likely to be read too: load both.
  if (const auto first = (index % kLanes).constant()) {
    const Expr vector = load(quad_lanes(index / kLanes));
    return {vector[static_cast<int>(*first)], vector[static_cast<int>(*first) + 1]};
  }
  if (segments_.size() > 1) return Words::load_pair(index);
  return builder_->load_pair(segments_.front(), index / 2);
}

void WordBuffer::store_pair(const Dim& index, const std::array<Expr, 2>& words) const {
  if (segments_.size() > 1) return Words::store_pair(index, words);
  builder_->store_pair(segments_.front(), index / 2, words);
}

void WordBuffer::store_bits(const Dim& index, const Expr& mask, const Expr& bits) const {
  // Other threads write the rest of the word.
  in_segment(index, [&](MemoryRef segment, const Dim& local) {
    builder_->atomic(Statement::Kind::AtomicAnd, segment, local, ~mask);
    builder_->atomic(Statement::Kind::AtomicOr, segment, local, bits);
  });
}

}  // namespace weft::kernel
