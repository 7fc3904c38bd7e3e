#pragma once

#include "kernel/element.h"
#include "kernel/word_buffer.h"

namespace weft::kernel {

/// A Storage buffer of elements of any type. Narrow ones are packed into words.
class TensorBuffer {
 public:
  TensorBuffer(Builder& builder, DType dtype, bool written, int windows = 1);

  /// Positions count elements, and may have lanes.
  Element load(const Dim& position) const;
  void store(const Dim& position, const Element& element) const;

 private:
  int bits() const { return 8 * static_cast<int>(stored_size_of(dtype_)); }
  void store_packed(const Dim& position, const Expr& fields) const;

  Builder* builder_;
  DType dtype_;
  WordBuffer words_;
};

}  // namespace weft::kernel
