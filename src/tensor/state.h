// TensorState: what the copies of a public Tensor share.
#pragma once

#include <weft/detail.h>
#include <weft/tensor.h>

#include <atomic>
#include <memory>

#include "engine/engine.h"

namespace weft::detail {

using engine::DeviceArrayPtr;

struct Expression;
using ExpressionPtr = std::shared_ptr<Expression>;

class TensorState {
 public:
  /// A tensor that an assignment to a view also reaches.
  struct Base {
    std::weak_ptr<TensorState> tensor;
    std::shared_ptr<const Lens> lens;  // From it to the base before it, or to the view.
  };

  static Tensor make(ExpressionPtr expression);
  static Tensor handle(std::shared_ptr<TensorState> state);
  /// These throw if `tensor` refers to nothing.
  static TensorState& of(const Tensor& tensor) { return *shared(tensor); }
  static const std::shared_ptr<TensorState>& shared(const Tensor& tensor);
  /// Within a compiled function, that is the Capture's own view of the tensor.
  static ExpressionPtr& expression_of(const Tensor& tensor);

  explicit TensorState(ExpressionPtr expression);

  ExpressionPtr& expression() { return expression_; }
  const Device& device() const { return device_; }
  const Shape& shape() const { return shape_; }
  /// Empty unless this is a view. The nearest comes first.
  std::vector<Base>& bases() { return bases_; }
  /// How often `=` has turned a handle from this tensor to another, outside compiled functions.
  int64_t rebindings() const { return rebindings_; }
  void note_rebinding() { ++rebindings_; }

 private:
  ExpressionPtr expression_;  // The present value, which `assign` replaces.
  // Copies of the expression's, so that references to them outlive an assignment.
  Device device_;
  Shape shape_;
  std::vector<Base> bases_;
  std::atomic<int64_t> rebindings_ = 0;
};

/// Throws if `device` is moved from.
engine::Engine& engine_of(const Device& device);

/// A realized tensor of a value that `device` holds.
Tensor make_tensor(const Device& device, DeviceArrayPtr value);

/// Realizes `tensor`, for work that takes no part in expressions. The value is never overwritten
/// while the caller holds it. Throws where that would cut a gradient, or escape a capture.
DeviceArrayPtr device_array_of(const Tensor& tensor);

/// The graph that realizing `tensors` would run. There is at least one, and all are on one device.
ir::Graph pending_graph(const std::vector<Tensor>& tensors);

}  // namespace weft::detail
