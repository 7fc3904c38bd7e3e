#pragma once

#include <weft/tensor.h>

namespace weft::detail {

/// Carries the value of `view` over to the tensors that it is a view of, if there are any.
void write_to_bases(const Tensor& view);

}  // namespace weft::detail
