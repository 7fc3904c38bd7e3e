// Narrow unsigned integers that remember where in a word they lie. Quantised codes of up to four
// bits then become floats without being shifted down first.
#pragma once

#include "compiler/kernel/element.h"

namespace weft::kernel {

/// The uint8 `(words >> offset) & 255`.
Element byte_of(const Expr& words, const Expr& offset);
/// Op::ExtractBits.
Element extract_bits(const Element& x, const Element& offset, const Element& count);

/// The uint8 `x` as an F32. A field of up to four bits takes one integer instruction. Integer
/// instructions run at half rate, and so limit a matmul with 4-bit weights.
Expr byte_to_float(const Element& x);

}  // namespace weft::kernel
