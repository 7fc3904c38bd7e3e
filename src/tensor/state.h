// TensorState is the state that copies of a public Tensor share: its expression and view bases.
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
using Expressions = std::vector<ExpressionPtr>;

class TensorState {
 public:
  /// A tensor that an assignment to a view also reaches.
  struct Base {
    std::weak_ptr<TensorState> tensor;
    std::shared_ptr<const Lens> lens;  // Maps this base to the previous base, or to the view.
  };

  static Tensor make(ExpressionPtr expression);
  static Tensor handle(std::shared_ptr<TensorState> state);
  /// `of` and `shared` throw if `tensor` is null.
  static TensorState& of(const Tensor& tensor) { return *shared(tensor); }
  static const std::shared_ptr<TensorState>& shared(const Tensor& tensor);
  /// The tensor's expression. Inside a compiled function, the Capture's version of it.
  static ExpressionPtr& expression_of(const Tensor& tensor);

  explicit TensorState(ExpressionPtr expression);

  ExpressionPtr& expression() { return expression_; }
  const Device& device() const { return device_; }
  const Shape& shape() const { return shape_; }
  /// Empty unless this is a view. The nearest comes first.
  std::vector<Base>& bases() { return bases_; }
  /// How often `=` has rebound a handle of this tensor to another, outside compiled functions.
  int64_t rebindings() const { return rebindings_; }
  void note_rebinding() { ++rebindings_; }

 private:
  ExpressionPtr expression_;  // The current value, which `assign` replaces.
  // Copied from the expression, so that references to the device and shape outlive an assignment.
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

/// Writes the value of `view` back to the tensors that it is a view of, if there are any.
void write_to_bases(const Tensor& view);

/// Realizes `roots` only if all their indices are in range, so that a bad index in one root cannot
/// spoil the others. Needs the context's lock.
void realize_checked(TensorContext& context, const Expressions& roots);

/// The graph that realizing `tensors` would run. `tensors` is not empty, and is on one device.
ir::Graph pending_graph(const std::vector<Tensor>& tensors);

}  // namespace weft::detail
