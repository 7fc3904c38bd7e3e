// ExternalOp: a custom op that the application defines, and that an ONNX file can call.
#pragma once

#include "onnx/call.h"

namespace weft::onnx {

class ExternalOp {
 public:
  virtual ~ExternalOp() = default;

  /// An input that is left out is null. If an attribute is bound twice, the first binding counts.
  virtual Values build(const Values& inputs, const std::vector<Call::Binding>& attributes,
                       Weights& weights) const = 0;
};

}  // namespace weft::onnx
