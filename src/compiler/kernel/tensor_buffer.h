// Loads and stores tensor elements of any type. Narrow types are packed into 32-bit words.
#pragma once

#include <memory>

#include "compiler/kernel/element.h"
#include "compiler/kernel/words.h"

namespace weft::kernel {

/// The type of the words that hold elements of `dtype`.
Base word_base_of(DType dtype);

class TensorBuffer {
 public:
  TensorBuffer(Builder& builder, DType dtype, std::shared_ptr<const Words> words)
      : builder_(&builder), dtype_(dtype), words_(std::move(words)) {}

  /// Positions count elements, and may have lanes.
  Element load(const Dim& position) const;
  void store(const Dim& position, const Element& element) const;

 private:
  int bits() const { return 8 * static_cast<int>(stored_size_of(dtype_)); }
  Expr load_word(const Dim& index) const;
  void store_packed(const Dim& position, const Expr& fields) const;

  Builder* builder_;
  DType dtype_;
  std::shared_ptr<const Words> words_;
};

}  // namespace weft::kernel
