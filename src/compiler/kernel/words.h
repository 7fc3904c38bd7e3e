// An array of 32-bit words that outlives a kernel: a storage buffer or a texture.
#pragma once

#include "compiler/kernel/builder.h"

namespace weft::kernel {

class Words {
 public:
  virtual ~Words() = default;

  /// Indices may have lanes. The value has the base type that the words were declared with.
  virtual Expr load(const Dim& index) const = 0;
  virtual void store(const Dim& index, const Expr& value) const = 0;
  /// The words at an even index and the next.
  virtual std::array<Expr, 2> load_pair(const Dim& index) const {
    return {load(index), load(index + 1)};
  }
  virtual void store_pair(const Dim& index, const std::array<Expr, 2>& words) const {
    store(index, words[0]);
    store(index + 1, words[1]);
  }
  /// Replaces the bits of `mask` in one word, whose other bits belong to other elements.
  virtual void store_bits(const Dim& index, const Expr& mask, const Expr& bits) const = 0;
};

}  // namespace weft::kernel
