/// Optimisers, with PyTorch's formulas and defaults.
#pragma once

#include <weft/nn.h>

#include <map>
#include <optional>
#include <string>
#include <utility>

namespace weft::optim {

/// Updates parameters from their gradients. As a Module, it has its own state as float32 buffers,
/// such as "learning_rate" and "<parameter>.exp_avg", and the int64 "step".
///
/// For an optimiser of your own, derive from it, add its slots in the constructor, and define
/// `update`.
class Optimizer : public nn::Module {
 public:
  virtual ~Optimizer() = default;

  /// Assigns and realizes the parameters and the state. One without a gradient stays as it is.
  /// If a gradient depends on an index that is out of range, this throws and changes nothing.
  void step(const NamedTensors& gradients);

  /// A snapshot of the rate, as a scalar. Assigning to it also sets the optimiser's rate. The rate
  /// is data, not a constant in a plan, so changing it recompiles nothing.
  Tensor learning_rate() const;
  /// How many steps have been taken, with the same snapshot semantics.
  Tensor step_count() const;

 protected:
  /// The parameters are distinct floats of one device, and there is at least one.
  Optimizer(NamedTensors parameters, double learning_rate);
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;

  /// Adds the buffer "<parameter>.<name>" of zeros for each parameter.
  void add_slots(const std::string& name);
  /// One of those buffers, to be read and assigned.
  Tensor slot(const std::string& parameter, const std::string& name) const;

 private:
  /// The parameter's next value. Both tensors are in at least float32, and the step is counted.
  virtual Tensor update(const std::string& name, const Tensor& parameter,
                        const Tensor& gradient) = 0;

  NamedTensors parameters_;
  std::map<std::pair<std::string, std::string>, Tensor> slots_;
  Tensor learning_rate_;
  Tensor step_count_;
};

/// As the arguments of PyTorch's `SGD`.
struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// Gradient descent. With a momentum, it has the slot "momentum_buffer".
class SGD : public Optimizer {
 public:
  explicit SGD(NamedTensors parameters, const SGDOptions& options = {});

 private:
  Tensor update(const std::string& name, const Tensor& parameter, const Tensor& gradient) override;

  SGDOptions options_;
};

/// As the arguments of PyTorch's `Adam` and `AdamW`.
struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::optional<double> weight_decay = {};  ///< By default none for Adam, and 0.01 for AdamW.
};

/// It has the slots "exp_avg" and "exp_avg_sq". Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(NamedTensors parameters, const AdamOptions& options = {});

 private:
  Tensor update(const std::string& name, const Tensor& parameter, const Tensor& gradient) override;

  AdamOptions options_;
};

/// As Adam, but weight decay shrinks the parameter directly.
class AdamW : public Optimizer {
 public:
  explicit AdamW(NamedTensors parameters, const AdamOptions& options = {});

 private:
  Tensor update(const std::string& name, const Tensor& parameter, const Tensor& gradient) override;

  AdamOptions options_;
};

/// The L2 norm of all the tensors' elements together.
Tensor global_norm(const NamedTensors& tensors);

/// The gradients, scaled down alike if their `global_norm` exceeds `max_norm`.
NamedTensors clip_grad_norm(const NamedTensors& gradients, double max_norm);

}  // namespace weft::optim
