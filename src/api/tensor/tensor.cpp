#include <weft/ops.h>

#include <numeric>

#include "api/tensor/capture.h"
#include "api/tensor/context.h"
#include "api/tensor/expression.h"
#include "api/tensor/promotion.h"
#include "api/tensor/tape.h"
#include "base/error.h"
#include "base/text.h"
#include "ops/ops.h"

namespace weft {
namespace api {
namespace {

Stored read_value(const Tensor& tensor) {
  const ExpressionPtr& expression = TensorState::expression_of(tensor);
  if (Capture::current() != nullptr) refuse_placeholder();
  tensor.realize();
  return expression->stored;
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

Tensor make_tensor(const Device& device, Stored value) {
  auto expression = std::make_shared<Expression>(device, value->dtype(), value->shape());
  expression->stored = std::move(value);
  return TensorState::make(std::move(expression));
}

Stored stored_value(const Tensor& tensor) {
  if (Tape::is_tracked(TensorState::expression_of(tensor))) {
    fail(ErrorKind::InvalidArgument,
         "grad: no gradient flows through Model::run or a Buffer; "
         "call the model or the kernel as an op, or detach the tensor");
  }
  return read_value(tensor);
}

}  // namespace api

using api::TensorState;

Tensor::Tensor(const Array& array, const Device& device)
    : Tensor(api::make_tensor(device, api::Engine::of(device).upload(array))) {}

DType Tensor::dtype() const { return TensorState::of(*this).expression()->dtype; }
const Shape& Tensor::shape() const { return TensorState::of(*this).shape(); }
const Device& Tensor::device() const { return TensorState::of(*this).device(); }

int64_t Tensor::size() const {
  return std::accumulate(shape().begin(), shape().end(), int64_t{1}, std::multiplies());
}

void Tensor::realize() const { weft::realize({*this}); }

bool Tensor::is_realized() const {
  const auto lock = api::TensorContext::of(device()).lock();
  return TensorState::expression_of(*this)->stored != nullptr;
}

Array Tensor::to_array() const {
  return api::Engine::of(device()).download(api::read_value(*this));
}

Array Tensor::only_element() const {
  if (size() != 1) {
    fail(ErrorKind::InvalidArgument, "item: a tensor of shape {} has {} elements, not one",
         list_of(shape()), size());
  }
  return to_array();
}

Tensor& Tensor::assign(const Operand& value) {
  if (value.tensor() != nullptr)
    api::check_same_device("assign", device(), value.tensor()->device());
  const auto fit = [&](const ir::Value& x) {
    if (api::kind_of(x->dtype()) > api::kind_of(dtype())) {
      fail(ErrorKind::InvalidArgument, "{} cannot be stored in a tensor of {} without astype",
           ir::type_of(x), name_of(dtype()));
    }
    return ops::broadcast_to(api::convert(x, dtype()), to_dims(shape()));
  };
  const Tensor fitted = value.tensor() != nullptr
                            ? api::derive("assign", *value.tensor(), fit)
                            : api::generate("assign", device(), [&] {
                                return fit(ir::full({}, api::to_scalar(*value.number())));
                              });

  const api::ExpressionPtr& next = TensorState::expression_of(fitted);
  api::ExpressionPtr& present = TensorState::expression_of(*this);
  const auto lock = api::TensorContext::of(device()).lock();
  next->replaces = present->stored ? present : std::exchange(present->replaces, {});
  present = next;
  return *this;
}

Tensor& Tensor::operator+=(const Operand& other) { return assign(*this + other); }
Tensor& Tensor::operator-=(const Operand& other) { return assign(*this - other); }
Tensor& Tensor::operator*=(const Operand& other) { return assign(*this * other); }
Tensor& Tensor::operator/=(const Operand& other) { return assign(*this / other); }

Tensor contiguous(const Tensor& x) { return api::derive("contiguous", x, ir::materialise); }

Tensor label(const Tensor& x, const std::string& name) {
  Tensor labelled = api::derive("label", x, [](const ir::Value& v) { return v; });
  TensorState::expression_of(labelled)->label = name;
  return labelled;
}

}  // namespace weft
