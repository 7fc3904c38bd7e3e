#pragma once

#include "onnx/call.h"

namespace weft::onnx {

/// An op that the application defines.
class ExternalOp {
 public:
  virtual ~ExternalOp() = default;

  /// An input that is left out is null. Where a name is bound twice, the first counts.
  virtual ir::Values build(const ir::Values& inputs, const std::vector<Call::Binding>& attributes,
                           Weights& weights) const = 0;
};

}  // namespace weft::onnx
