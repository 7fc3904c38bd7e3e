// Tensor elements inside a kernel. Shaders have only 32-bit types; Element legalises the others.
#pragma once

#include <functional>
#include <span>

#include "base/scalar.h"
#include "compiler/kernel/builder.h"
#include "compiler/kernel/subnormals.h"
#include "graph/ir/op.h"

namespace weft::kernel {

/// Where a uint8 came from: `bits` bits of `words`, from an offset that is constant in each lane.
struct BitField {
  Expr words;  // Null if that is unknown.
  std::array<uint32_t, kLanes> offsets{};
  uint32_t bits = 8;
};

/// One element, or a vector of them. A 16-bit float is held as F32, and a narrow integer as its
/// value in 32 bits. A 64-bit type is two U32 words.
struct Element {
  DType dtype = DType::F32;
  Expr value;  // The low word, if there is a high one.
  Expr high;
  BitField field;  // See compiler/kernel/bit_fields.h.

  int lanes() const { return std::max(value.type().lanes, high ? high.type().lanes : 1); }
  /// Applies `function` to each word.
  Element map(const std::function<Expr(const Expr&)>& function) const {
    return {dtype, function(value), high ? function(high) : Expr()};
  }
  Element operator[](int lane) const {
    return map([lane](const Expr& word) { return word[lane]; });
  }
};

inline bool is_wide(DType dtype) { return size_of(dtype) == 8; }
Base base_of(DType dtype);

Element constant(Builder& builder, const Scalar& value);
Element convert(const Element& x, DType dtype);
/// Op::Bitcast: the bits that the host would hold for `x`, as another type of the same width.
Element reinterpret(const Element& x, DType dtype);
Element select(const Expr& condition, const Element& if_true, const Element& if_false);
Element compose(const std::array<Element, kLanes>& lanes);

Element shuffle_xor(const Element& x, int bits);

/// Any elementwise op but Cast, with the meaning that ir::evaluate gives it.
Element compute(ir::Op op, std::span<const Element> operands,
                Underflow underflow = Underflow::Flush);
inline Element compute(ir::Op op, const Element& a, const Element& b) {
  return compute(op, std::array{a, b});
}

/// A variable or a Shared array of elements.
class ElementMemory {
 public:
  static ElementMemory variable(const Element& initial, int lanes);
  static ElementMemory shared(Builder& builder, DType dtype, int lanes, int count);

  Element load(const Dim& index = 0) const;
  void store(const Dim& index, const Element& element) const;
  void assign(const Element& element) const { store(0, element); }

 private:
  ElementMemory(Builder& builder, DType dtype, const std::function<MemoryRef()>& declare);

  Builder* builder_;
  DType dtype_;
  MemoryRef low_;
  MemoryRef high_;
};

}  // namespace weft::kernel
