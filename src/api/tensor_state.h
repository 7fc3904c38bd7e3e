// What lies behind a Tensor, for the rest of src/api.
#pragma once

#include <weft/tensor.h>

#include <memory>

#include "api/engine.h"

namespace weft::api {

struct Expression;
using ExpressionPtr = std::shared_ptr<Expression>;

/// What the copies of a Tensor share: its present value, which `assign` replaces.
class TensorState {
 public:
  static Tensor make(ExpressionPtr expression);
  /// Throws if `tensor` refers to nothing.
  static ExpressionPtr& expression_of(const Tensor& tensor);

 private:
  ExpressionPtr expression_;
};

/// A realized tensor of a value that `device` holds.
Tensor make_tensor(const Device& device, Stored value);

/// Realizes `tensor`. The value is never overwritten while the caller holds it.
Stored stored_value(const Tensor& tensor);

}  // namespace weft::api
