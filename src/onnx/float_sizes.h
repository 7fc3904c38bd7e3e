// Float arithmetic on sizes, as in `floor(height * 0.75)`. Each op becomes a call in a Dim, which
// the host evaluates for each run with the op's own rounding. A float travels as the bits of a
// double.
#pragma once

#include "onnx/elements.h"

namespace weft::onnx {

/// The bits of `size` as a double.
Dim bits_of_whole(const Dim& size);

/// `op` on floats, of which a unary op takes `a` twice. Absent unless the op is monotonic, and its
/// operands and result are sure to be finite and not negative.
std::optional<Element> apply_to_float_sizes(Op op, DType result, const Element& a,
                                            const Element& b);

}  // namespace weft::onnx
