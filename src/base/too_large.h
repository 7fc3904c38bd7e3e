#pragma once

#include <weft/array.h>
#include <weft/error.h>

#include <string>
#include <utility>

namespace weft {

/// A tensor is beyond a limit of its device. A model adds the names of its file and of the tensor.
struct TooLarge : Error {
  TooLarge(const std::string& message, Shape shape, std::string node = {})
      : Error(ErrorKind::Unsupported, message), shape(std::move(shape)), node(std::move(node)) {}

  Shape shape;       // Empty if the limit is on a whole kernel.
  std::string node;  // The one that computes the tensor. Empty for an input or a weight.
};

}  // namespace weft
