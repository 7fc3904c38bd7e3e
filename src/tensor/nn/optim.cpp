#include <weft/detail.h>
#include <weft/optim.h>

#include <cmath>
#include <unordered_set>

#include "tensor/capture.h"
#include "tensor/index_check.h"
#include "tensor/nn/support.h"

namespace weft::optim {
namespace {

using nn::check_not_negative;
using nn::describe;
using nn::widened;

constexpr const char* kVelocity = "momentum_buffer";
constexpr const char* kMean = "exp_avg";
constexpr const char* kMeanSquare = "exp_avg_sq";

Tensor with_decay(const Tensor& gradient, const Tensor& parameter, double decay) {
  return decay == 0 ? gradient : gradient + decay * parameter;
}

/// `1 - beta^steps`, by expm1, since the direct form suffers cancellation in float32.
Tensor bias_correction(double beta, const Tensor& steps) { return -expm1(steps * std::log(beta)); }

/// Validates `options`, and fills in the default weight decay.
AdamOptions completed(std::string_view who, AdamOptions options, double default_decay) {
  for (const double beta : {options.beta1, options.beta2}) {
    if (!(beta >= 0 && beta < 1)) {
      fail(ErrorKind::InvalidArgument, "{}: a beta must be from 0 to below 1, but is {}", who,
           beta);
    }
  }
  options.weight_decay = options.weight_decay.value_or(default_decay);
  check_not_negative(who, "epsilon", options.epsilon);
  check_not_negative(who, "weight_decay", *options.weight_decay);
  return options;
}

/// Updates the two moments, and returns the amount to subtract from the parameter.
Tensor adam_change(const Optimizer& optimizer, const AdamOptions& options, Tensor mean,
                   Tensor mean_square, const Tensor& slope) {
  mean += (1 - options.beta1) * (slope - mean);
  mean_square.assign(options.beta2 * mean_square + (1 - options.beta2) * square(slope));
  const Tensor steps = astype(optimizer.step_count(), mean.dtype());
  const Tensor rate =
      astype(optimizer.learning_rate(), mean.dtype()) / bias_correction(options.beta1, steps);
  const Tensor scale = rsqrt(bias_correction(options.beta2, steps));
  return rate * mean / (sqrt(mean_square) * scale + options.epsilon);
}

}  // namespace

Optimizer::Optimizer(NamedTensors parameters, double learning_rate)
    : parameters_(std::move(parameters)) {
  if (parameters_.empty()) fail(ErrorKind::InvalidArgument, "Optimizer: there are no parameters");
  check_not_negative("Optimizer", "learning_rate", learning_rate);
  const Device& device = parameters_.begin()->second.device();
  std::unordered_set<const detail::TensorState*> seen;
  DType rate_type = DType::F32;
  for (const auto& [name, parameter] : parameters_) {
    detail::check_same_device("Optimizer", device, parameter.device());
    if (!is_float(parameter.dtype())) {
      fail(ErrorKind::InvalidArgument, "Optimizer: '{}' must be of a float type, but is {}", name,
           describe(parameter));
    }
    if (!seen.insert(&detail::TensorState::of(parameter)).second) {
      fail(ErrorKind::InvalidArgument, "Optimizer: '{}' is given under another name too", name);
    }
    if (parameter.dtype() == DType::F64) rate_type = DType::F64;
  }
  const Array rate = Array({}, std::vector{learning_rate}).astype(rate_type);
  learning_rate_ = add_buffer(nn::kLearningRate, Tensor(rate, device));
  step_count_ = add_buffer("step", nn::stored_zeros({}, DType::I64, device));
}

Tensor Optimizer::learning_rate() const { return detail::view_of(learning_rate_); }
Tensor Optimizer::step_count() const { return detail::view_of(step_count_); }

void Optimizer::add_slots(const std::string& name) {
  for (const auto& [path, parameter] : parameters_) {
    const Tensor zeros =
        nn::stored_zeros(parameter.shape(), nn::wide_type(parameter.dtype()), parameter.device());
    slots_[{path, name}] = add_buffer(path + '.' + name, zeros);
  }
}

Tensor Optimizer::slot(const std::string& parameter, const std::string& name) const {
  const auto found = slots_.find({parameter, name});
  if (found == slots_.end()) {
    fail(ErrorKind::InvalidArgument, "slot: there is no '{}' for the parameter '{}'", name,
         parameter);
  }
  return found->second;
}

void Optimizer::step(const NamedTensors& gradients) {
  detail::Expressions given;
  for (const auto& [name, gradient] : gradients) {
    given.push_back(detail::TensorState::expression_of(gradient));
    const auto found = parameters_.find(name);
    if (found == parameters_.end())
      fail(ErrorKind::InvalidArgument, "step: there is no parameter '{}'", name);
    detail::check_same_device("step", found->second.device(), gradient.device());
    if (gradient.shape() != found->second.shape()) {
      fail(ErrorKind::InvalidArgument, "step: '{}' is {}, but its gradient is {}", name,
           describe(found->second), describe(gradient));
    }
  }
  if (detail::Capture::current() == nullptr) detail::check_indices(given);
  step_count_ += 1;
  // No parameter changes before all have been read: one may serve as another's gradient.
  NamedTensors next;
  for (const auto& [name, gradient] : gradients)
    next[name] = update(name, widened(parameters_.at(name)), widened(gradient));
  std::vector<Tensor> changed;
  for (const auto& [name, value] : std::exchange(next, {}))
    changed.push_back(parameters_.at(name).assign(value));
  for (const auto& [name, buffer] : state()) changed.push_back(buffer);
  realize(changed);
}

SGD::SGD(NamedTensors parameters, const SGDOptions& options)
    : Optimizer(std::move(parameters), options.learning_rate), options_(options) {
  check_not_negative("SGD", "momentum", options.momentum);
  check_not_negative("SGD", "weight_decay", options.weight_decay);
  if (options.momentum > 0) {
    add_slots(kVelocity);
  } else if (options.nesterov) {
    fail(ErrorKind::InvalidArgument, "SGD: nesterov needs a momentum");
  }
}

Tensor SGD::update(const std::string& name, const Tensor& parameter, const Tensor& gradient) {
  Tensor direction = with_decay(gradient, parameter, options_.weight_decay);
  if (options_.momentum > 0) {
    Tensor velocity = slot(name, kVelocity);
    velocity.assign(options_.momentum * velocity + direction);
    direction = options_.nesterov ? direction + options_.momentum * velocity : velocity;
  }
  return parameter - learning_rate() * direction;
}

Adam::Adam(NamedTensors parameters, const AdamOptions& options)
    : Optimizer(std::move(parameters), options.learning_rate),
      options_(completed("Adam", options, /*default_decay=*/0)) {
  for (const char* name : {kMean, kMeanSquare}) add_slots(name);
}

Tensor Adam::update(const std::string& name, const Tensor& parameter, const Tensor& gradient) {
  return parameter - adam_change(*this, options_, slot(name, kMean), slot(name, kMeanSquare),
                                 with_decay(gradient, parameter, *options_.weight_decay));
}

AdamW::AdamW(NamedTensors parameters, const AdamOptions& options)
    : Optimizer(std::move(parameters), options.learning_rate),
      options_(completed("AdamW", options, /*default_decay=*/0.01)) {
  for (const char* name : {kMean, kMeanSquare}) add_slots(name);
}

Tensor AdamW::update(const std::string& name, const Tensor& parameter, const Tensor& gradient) {
  return parameter * (1 - learning_rate() * *options_.weight_decay) -
         adam_change(*this, options_, slot(name, kMean), slot(name, kMeanSquare), gradient);
}

Tensor global_norm(const NamedTensors& tensors) {
  if (tensors.empty()) fail(ErrorKind::InvalidArgument, "global_norm: there are no tensors");
  std::optional<Tensor> total;
  for (const auto& [name, tensor] : tensors) {
    const Tensor part = sum(square(widened(tensor)));
    total = total ? *total + part : part;
  }
  return sqrt(*total);
}

NamedTensors clip_grad_norm(const NamedTensors& gradients, double max_norm) {
  check_not_negative("clip_grad_norm", "max_norm", max_norm);
  if (gradients.empty()) return {};
  const Tensor scale = minimum(max_norm / (global_norm(gradients) + 1e-6), 1);
  NamedTensors clipped;
  for (const auto& [name, gradient] : gradients)
    clipped[name] = astype(gradient * scale, gradient.dtype());
  return clipped;
}

}  // namespace weft::optim
