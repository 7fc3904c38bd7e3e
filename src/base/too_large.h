// The error for a tensor beyond a device's limits. A model adds the file's and the tensor's names.
#pragma once

#include <weft/array.h>
#include <weft/error.h>

#include <string>
#include <utility>

namespace weft {

struct TooLarge : Error {
  TooLarge(const std::string& message, Shape shape, std::string node = {})
      : Error(ErrorKind::Unsupported, message), shape(std::move(shape)), node(std::move(node)) {}

  Shape shape;       // Empty if the limit is on a whole kernel.
  std::string node;  // The node that computes the tensor. Empty for an input or a weight.
};

}  // namespace weft
