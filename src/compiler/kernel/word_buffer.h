// Words in a storage buffer, which is bound as consecutive segments of the largest binding size.
#pragma once

#include "compiler/kernel/words.h"

namespace weft::kernel {

class WordBuffer final : public Words {
 public:
  WordBuffer(Builder& builder, Base base, bool written, int segments);

  /// Indices count words from the start of the first segment.
  Expr load(const Dim& index) const override;
  void store(const Dim& index, const Expr& value) const override;
  std::array<Expr, 2> load_pair(const Dim& index) const override;
  void store_pair(const Dim& index, const std::array<Expr, 2>& words) const override;
  void store_bits(const Dim& index, const Expr& mask, const Expr& bits) const override;

 private:
  using Access = std::function<void(MemoryRef segment, const Dim& index)>;

  bool may_straddle(const Dim& index) const;
  /// Runs `access` in the one segment that holds `index`.
  void in_segment(const Dim& index, const Access& access) const;

  Builder* builder_;
  Base base_;
  std::vector<MemoryRef> segments_;
};

}  // namespace weft::kernel
