/// Function transforms: reverse-mode autodiff, and `compile`, which captures a step to replay it.
#pragma once

#include <weft/tensor.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

/// Groups of tensors, and functions of them.
using Tensors = std::vector<Tensor>;
using NamedTensors = std::map<std::string, Tensor>;
using TensorFunction = std::function<Tensors(const Tensors&)>;

/// What a gradient can be taken with respect to. The gradient has the same form.
template <typename T>
concept TensorGroup =
    std::same_as<T, Tensor> || std::same_as<T, Tensors> || std::same_as<T, NamedTensors>;

/// What `value_and_grad` gives.
template <TensorGroup T>
struct ValueAndGrad {
  Tensor value;
  T grad;
};

/// Helpers for the templates below. Not public API.
namespace detail {

/// Groups of tensors in one list.
struct Packed {
  Tensors tensors;
  std::vector<int64_t> counts;  // Of each group; -1 for a tensor on its own.
  std::vector<std::string> names;

  void add(const Tensor& tensor);
  void add(const Tensors& group);
  void add(const NamedTensors& group);
  template <typename T>
  void add(const ValueAndGrad<T>& both) {
    add(both.value);
    add(both.grad);
  }
};

/// Takes the groups out again, in the order in which they were added.
class Unpacker {
 public:
  explicit Unpacker(Packed packed) : packed_(std::move(packed)) {}

  template <typename T>
  T next() {
    T group;
    read(group);
    return group;
  }

 private:
  void read(Tensor& tensor);
  void read(Tensors& group);
  void read(NamedTensors& group);
  template <typename T>
  void read(ValueAndGrad<T>& both) {
    read(both.value);
    read(both.grad);
  }

  Packed packed_;
  size_t tensor_ = 0;
  size_t count_ = 0;
  size_t name_ = 0;
};

/// Returns the value of `fn`, and replaces each of `variables` with its gradient.
Tensor differentiate(const std::function<Tensor()>& fn, Tensors& variables);

/// Replaces each tensor with one of the same value that nothing else refers to.
void isolate(Tensors& tensors);

class Step;

/// The cache of one compiled function's captures, by the signature of its arguments. A front whose
/// functions depend on more than their tensors, as Python's do, tells those cases apart by `key`.
class Captures {
 public:
  using Body = std::function<Packed(Packed)>;

  Captures();
  Packed call(const Body& body, const Packed& arguments, int64_t key = 0) const;
  Explanation explain(const Body& body, const Packed& arguments, const ExplainOptions& options,
                      int64_t key = 0) const;

  /// The keys of the captures for such arguments, or of all of them. The last used comes first.
  std::vector<int64_t> keys(const std::optional<Packed>& arguments) const;
  void forget(int64_t key) const;

 private:
  class State;
  State& state() const;
  /// The step that a call would run.
  std::shared_ptr<const Step> step_for(const Body& body, const Packed& arguments,
                                       int64_t key) const;

  std::shared_ptr<State> state_;
};

}  // namespace detail

// ---- Gradients ----
//
// A gradient is lazy, like any tensor, and can itself be differentiated. It has the shape and type
// of its variable, which must be a float. The function must return a float with one element.
// It may realize, read and assign tensors; numbers that it reads to the host are constants from
// there on.

/// Calls `fn`, and gives its result with the gradient for `parameters`, which `fn` reads through
/// handles of its own, as a module does. It is an error if the result depends on a tensor
/// that was computed from them before the call, unless that is detached.
///
///     const auto [loss, grads] = value_and_grad([&] { return mse(net(x), y); }, net.parameters());
template <TensorGroup T = Tensors>
ValueAndGrad<T> value_and_grad(const std::function<Tensor()>& fn, const T& parameters) {
  detail::Packed packed;
  packed.add(parameters);
  Tensor value = detail::differentiate(fn, packed.tensors);
  return {std::move(value), detail::Unpacker(std::move(packed)).next<T>()};
}

/// As above, for the gradient alone.
template <TensorGroup T = Tensors>
T grad(const std::function<Tensor()>& fn, const T& parameters) {
  return value_and_grad(fn, parameters).grad;
}

/// A function that takes the arguments of `fn`, and gives its result with the gradient for the
/// first of them.
template <typename Function>
auto value_and_grad(Function fn) {
  return [fn = std::move(fn)]<TensorGroup T = Tensors>(const T& first, const auto&... rest) {
    detail::Packed packed;
    packed.add(first);
    detail::isolate(packed.tensors);
    const T variables = detail::Unpacker(std::move(packed)).next<T>();
    return value_and_grad([&]() -> Tensor { return fn(variables, rest...); }, variables);
  };
}

/// As above, for the gradient alone: `grad(grad(f))(x)` is a second derivative.
template <typename Function>
auto grad(Function fn) {
  return [both = value_and_grad(std::move(fn))]<TensorGroup T = Tensors>(
             const T& first, const auto&... rest) { return both(first, rest...).grad; };
}

/// What `vjp` gives.
struct Vjp {
  Tensors outputs;
  /// From a cotangent for each output, of its shape, to one for each input. It may be called any
  /// number of times. A default-constructed Tensor stands for zeros.
  TensorFunction pullback;
};

/// Calls `fn`, and gives its results with their vector-Jacobian product.
Vjp vjp(const TensorFunction& fn, const Tensors& inputs);

/// The value of `x`, through which no gradient flows.
Tensor detach(const Tensor& x);

/// Gives a cotangent for each input, of its shape. A default-constructed Tensor stands for zeros.
using BackwardRule = std::function<Tensors(const Tensors& inputs, const Tensors& outputs,
                                           const Tensors& cotangents)>;

/// `forward`, with `backward` as its gradient. Whatever is differentiated must reach `forward` as
/// an argument. Higher derivatives are those of `backward`.
TensorFunction custom_gradient(TensorFunction forward, BackwardRule backward);

// ---- Capturing a step ----

/// What `compile` returns. Copies share their captures.
template <typename Function>
class Compiled {
 public:
  explicit Compiled(Function fn) : fn_(std::make_shared<Function>(std::move(fn))) {}

  /// Starts the step, and returns what the function does: nothing, a Tensor, Tensors, NamedTensors
  /// or a ValueAndGrad. The results are realized.
  template <TensorGroup... Arguments>
  auto operator()(const Arguments&... arguments) const {
    detail::Unpacker results(captures_.call(body<Arguments...>(), pack(arguments...)));
    if constexpr (!std::is_void_v<Result<Arguments...>>) {
      return results.next<Result<Arguments...>>();
    }
  }

  /// The kernels that a call would run. Nothing is run or assigned.
  template <TensorGroup... Arguments>
  Explanation explain(const Arguments&... arguments) const {
    return explain(ExplainOptions{}, arguments...);
  }
  template <TensorGroup... Arguments>
  Explanation explain(const ExplainOptions& options, const Arguments&... arguments) const {
    return captures_.explain(body<Arguments...>(), pack(arguments...), options);
  }

 private:
  template <typename... Arguments>
  using Result = std::decay_t<std::invoke_result_t<Function&, Arguments&...>>;

  static detail::Packed pack(const auto&... groups) {
    detail::Packed packed;
    (packed.add(groups), ...);
    return packed;
  }

  template <typename... Arguments>
  detail::Captures::Body body() const {
    return [this](detail::Packed packed) {
      [[maybe_unused]] detail::Unpacker unpacker(std::move(packed));
      std::tuple<Arguments...> arguments{unpacker.next<Arguments>()...};
      if constexpr (std::is_void_v<Result<Arguments...>>) {
        std::apply(*fn_, arguments);
        return pack();
      } else {
        return pack(std::apply(*fn_, arguments));
      }
    };
  }

  std::shared_ptr<Function> fn_;
  detail::Captures captures_;
};

/// Runs `fn` once for each signature, and from then on replays what it did to tensors as one plan.
/// A signature is the arguments' shapes, types and names, and the modes of the modules that it
/// calls.
///
/// - Tensors that `fn` reaches through handles of its own are read anew by each call, and those
///   that it assigns are updated in place. All else, such as a C++ number, is fixed at capture.
/// - A call that assigns first checks its indices. If one is out of range, it throws and changes
///   nothing.
/// - Within `fn`, `realize` does nothing, and reading a value is an error.
/// - On its first run `fn` may make tensors that outlive it, such as an optimiser's state. It is
///   then captured once more, and must make none.
/// - Within `grad` or another compiled function, a call is simply a call of `fn`.
template <typename Function>
Compiled<Function> compile(Function fn) {
  return Compiled<Function>(std::move(fn));
}

}  // namespace weft
