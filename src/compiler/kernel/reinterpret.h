#pragma once

#include "compiler/kernel/element.h"

namespace weft::kernel {

/// The bits that the host would hold for `x`, as an element of another type of the same width.
Element reinterpret(const Element& x, DType dtype);

}  // namespace weft::kernel
