#include <weft/ops.h>

#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "graph/ir/primitives.h"
#include "tensor/capture.h"
#include "tensor/context.h"
#include "tensor/dependencies.h"
#include "tensor/expression.h"
#include "tensor/index_check.h"
#include "tensor/tape.h"

namespace weft {
namespace detail {
namespace {

DeviceArrayPtr read_value(const Tensor& tensor) {
  const ExpressionPtr& expression = TensorState::expression_of(tensor);
  if (Capture::current() != nullptr) refuse_placeholder();
  tensor.realize();
  return expression->stored;
}

Tensor upload(const Array& array, const Device& device) {
  if (Tape::is_tracked_host_copy(array)) {
    fail(ErrorKind::InvalidArgument,
         "grad: no gradient flows through an array on the host; copy the tensor with "
         "x.to(device), or read detach(x) for a constant");
  }
  AutoRealizer::realize_if_due(device);
  Tensor tensor = make_tensor(device, detail::engine_of(device).upload(array));
  TensorState::expression_of(tensor)->bounds = index_bounds(array);
  return tensor;
}

}  // namespace

TensorState::TensorState(ExpressionPtr expression)
    : expression_(std::move(expression)),
      device_(expression_->device),
      shape_(expression_->shape) {}

Tensor TensorState::make(ExpressionPtr expression) {
  auto state = std::make_shared<TensorState>(std::move(expression));
  if (Capture* capture = Capture::current()) capture->note_made(state);
  return handle(std::move(state));
}

Tensor TensorState::handle(std::shared_ptr<TensorState> state) {
  Tensor tensor;
  tensor.state_ = std::move(state);
  return tensor;
}

const std::shared_ptr<TensorState>& TensorState::shared(const Tensor& tensor) {
  if (!tensor.state_) {
    fail(ErrorKind::InvalidArgument, "this Tensor is default-constructed or moved from");
  }
  return tensor.state_;
}

ExpressionPtr& TensorState::expression_of(const Tensor& tensor) {
  Capture* capture = Capture::current();
  return capture != nullptr ? capture->expression_of(shared(tensor)) : of(tensor).expression_;
}

Tensor make_tensor(const Device& device, DeviceArrayPtr value) {
  return TensorState::make(stored_expressions(device, {&value, 1}).front());
}

DeviceArrayPtr device_array_of(const Tensor& tensor) {
  if (Tape::is_tracked(TensorState::expression_of(tensor))) {
    fail(ErrorKind::InvalidArgument,
         "grad: no gradient flows through Model::run or a Buffer; "
         "call the model or the kernel as an op, or detach the tensor");
  }
  return read_value(tensor);
}

}  // namespace detail

using detail::TensorState;

Tensor::Tensor(const Array& array, const Device& device) : Tensor(detail::upload(array, device)) {}

Tensor& Tensor::operator=(Tensor other) noexcept {
  if (state_ && state_ != other.state_ && detail::Capture::current() == nullptr)
    state_->note_rebinding();
  state_.swap(other.state_);
  return *this;
}

DType Tensor::dtype() const { return TensorState::of(*this).expression()->dtype; }
const Shape& Tensor::shape() const { return TensorState::of(*this).shape(); }
const Device& Tensor::device() const { return TensorState::of(*this).device(); }

int64_t Tensor::size() const {
  return std::accumulate(shape().begin(), shape().end(), int64_t{1}, std::multiplies());
}

void Tensor::realize() const { weft::realize({*this}); }

bool Tensor::is_realized() const {
  const auto lock = detail::TensorContext::of(device()).lock();
  return TensorState::expression_of(*this)->stored != nullptr;
}

Array Tensor::to_array() const {
  Array elements = detail::engine_of(device()).download(detail::read_value(*this));
  if (!detail::is_differentiated(*this)) return elements;
  return detail::Tape::track_host_copy(TensorState::expression_of(*this), elements);
}

Array Tensor::only_element() const {
  if (size() != 1) {
    fail(ErrorKind::InvalidArgument, "item: a tensor of shape {} has {} elements, not one",
         list_of(shape()), size());
  }
  return to_array();
}

Tensor Tensor::to(const Device& device) const {
  if (device == this->device()) return detail::derive("to", *this, std::identity());
  const detail::ExpressionPtr source = TensorState::expression_of(*this);
  Tensor copy =
      detail::upload(detail::engine_of(source->device).download(detail::read_value(*this)), device);
  const detail::ExpressionPtr& result = TensorState::expression_of(copy);
  const auto backward = [](const Tensors& inputs, const Tensors&, const Tensors& cotangents) {
    return Tensors{cotangents[0].to(inputs[0].device())};
  };
  detail::Tape::record({{result}, {source}, {}, backward});
  const auto lock = detail::TensorContext::of(source->device).lock();
  detail::depend_on(*result, source);
  return copy;
}

void detail::start_afresh(const Tensor& x) {
  const auto lock = detail::TensorContext::of(x.device()).lock();
  detail::Expression& expression = *TensorState::expression_of(x);
  expression.is_state = true;
  expression.dependencies.clear();
}

bool detail::is_differentiated(const Tensor& x) {
  return detail::Tape::is_open() && detail::Tape::is_tracked(TensorState::expression_of(x));
}

Tensor contiguous(const Tensor& x) { return detail::derive("contiguous", x, ir::materialise); }

Tensor label(const Tensor& x, const std::string& name) {
  Tensor labelled = detail::derive("label", x, [](const ir::Value& v) { return v; });
  const auto lock = detail::TensorContext::of(x.device()).lock();
  TensorState::expression_of(labelled)->label = name;
  return labelled;
}

}  // namespace weft
