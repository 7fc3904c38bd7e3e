/// Optimisers, with PyTorch's formulas and defaults.
#pragma once

#include <weft/nn.h>

#include <string>

namespace weft::optim {

/// Updates parameters from their gradients. As a Module, it has its own state as float32 buffers,
/// such as "learning_rate" and "<parameter>.exp_avg", and the int64 "step".
class Optimizer : public nn::Module {
 public:
  virtual ~Optimizer() = default;

  /// Assigns and realizes the parameters and the state. One without a gradient stays as it is.
  void step(const NamedTensors& gradients);

  /// A scalar. Assign to it to follow a schedule: unlike a C++ number, it is no part of a plan.
  Tensor learning_rate() const { return learning_rate_; }
  /// A scalar: how many steps have been taken.
  Tensor step_count() const { return step_count_; }

 protected:
  Optimizer(NamedTensors parameters, double learning_rate);
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;

  /// Adds the buffer "<parameter>.<name>" of zeros for each parameter. Returns them by parameter.
  NamedTensors add_slots(const std::string& name);

 private:
  /// The parameter's next value. Both tensors are in at least float32, and the step is counted.
  virtual Tensor update(const std::string& name, const Tensor& parameter,
                        const Tensor& gradient) = 0;

  NamedTensors parameters_;
  Tensor learning_rate_;
  Tensor step_count_;
};

struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  explicit SGD(NamedTensors parameters, const SGDOptions& options = {});

 private:
  Tensor update(const std::string& name, const Tensor& parameter, const Tensor& gradient) override;

  SGDOptions options_;
  NamedTensors velocities_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::optional<double> weight_decay = {};  ///< By default none for Adam, and 0.01 for AdamW.
};

/// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(NamedTensors parameters, const AdamOptions& options = {});

 protected:
  Tensor update(const std::string& name, const Tensor& parameter, const Tensor& gradient) override;

 private:
  AdamOptions options_;
  NamedTensors means_;
  NamedTensors squares_;
};

/// Weight decay shrinks the parameter directly.
class AdamW : public Adam {
 public:
  explicit AdamW(NamedTensors parameters, const AdamOptions& options = {});

 private:
  Tensor update(const std::string& name, const Tensor& parameter, const Tensor& gradient) override;

  double weight_decay_;
};

/// The L2 norm of all the tensors' elements together.
Tensor global_norm(const NamedTensors& tensors);

/// The gradients, scaled down alike if their `global_norm` exceeds `max_norm`.
NamedTensors clip_grad_norm(const NamedTensors& gradients, double max_norm);

}  // namespace weft::optim
