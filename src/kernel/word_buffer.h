#pragma once

#include "kernel/builder.h"

namespace weft::kernel {

/// One array of 32-bit words, bound as consecutive windows of the target's largest binding.
class WordBuffer {
 public:
  WordBuffer(Builder& builder, Base base, bool written, int windows);

  /// Indices count words from the start of the first window. Those of `atomic` have no lanes.
  Expr load(const Dim& index) const;
  void store(const Dim& index, const Expr& value) const;
  void atomic(Statement::Kind kind, const Dim& index, const Expr& value) const;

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
