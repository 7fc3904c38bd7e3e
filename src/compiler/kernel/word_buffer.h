#pragma once

#include "compiler/kernel/words.h"

namespace weft::kernel {

/// Words in a storage buffer, which is bound as consecutive windows of the target's largest
/// binding.
class WordBuffer final : public Words {
 public:
  WordBuffer(Builder& builder, Base base, bool written, int windows);

  /// Indices count words from the start of the first window.
  Expr load(const Dim& index) const override;
  void store(const Dim& index, const Expr& value) const override;
  std::array<Expr, 2> load_pair(const Dim& index) const override;
  void store_pair(const Dim& index, const std::array<Expr, 2>& words) const override;
  void store_bits(const Dim& index, const Expr& mask, const Expr& bits) const override;

 private:
  using Access = std::function<void(MemoryRef window, const Dim& index)>;

  bool may_straddle(const Dim& index) const;
  /// Runs `access` in the one window that holds `index`.
  void in_window(const Dim& index, const Access& access) const;

  Builder* builder_;
  Base base_;
  std::vector<MemoryRef> windows_;
};

}  // namespace weft::kernel
