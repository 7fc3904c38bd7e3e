// Transforms of functions of flat lists. weft/_transforms.py extends them to nested arguments.
#include "bindings.h"

namespace weft::python {
namespace {

/// `function` may be called, copied and dropped with or without the GIL.
template <typename... Lists>
std::function<Tensors(const Lists&...)> to_function(nb::handle function) {
  return [shared = share(function)](const Lists&... lists) {
    const nb::gil_scoped_acquire gil;
    if (!gil) throw Error(ErrorKind::Internal, "the interpreter is exiting");
    return from_optional_tensors(nb::handle(shared.get())(to_optional_tensors(lists)...));
  };
}

/// A compiled function that is lent its body for each call. Were it to keep the body, it would hide
/// that reference from the garbage collector, and a cycle through it would never be freed.
class Step {
 public:
  Tensors call(nb::handle body, const Tensors& arguments) const {
    return lending(body, [&] { return compiled_(arguments); });
  }

  Explanation explain(nb::handle body, const Tensors& arguments) const {
    return lending(body, [&] { return compiled_.explain(arguments); });
  }

 private:
  template <typename Work>
  static auto lending(nb::handle body, const Work& work) -> decltype(work()) {
    const TensorFunction function = to_function<Tensors>(body);
    // The body may call other steps, and then be captured a second time.
    const auto restore = [](const TensorFunction* const* outer) { lent = *outer; };
    const TensorFunction* const outer = std::exchange(lent, &function);
    const std::unique_ptr<const TensorFunction* const, decltype(restore)> guard(&outer, restore);
    return without_gil(work);
  }

  static Tensors call_lent(const Tensors& arguments) { return (*lent)(arguments); }

  static inline thread_local const TensorFunction* lent = nullptr;
  Compiled<TensorFunction> compiled_{call_lent};
};

struct Pullback {
  TensorFunction function;
};

}  // namespace

nb::list to_optional_tensors(const Tensors& tensors) {
  nb::list list;
  for (const Tensor& tensor : tensors) {
    list.append(tensor.is_null() ? nb::none() : nb::cast(tensor));
  }
  return list;
}

Tensors from_optional_tensors(nb::handle tensors) {
  Tensors list;
  for (const nb::handle tensor : tensors) {
    list.push_back(tensor.is_none() ? Tensor() : nb::cast<Tensor>(tensor));
  }
  return list;
}

void bind_transforms(nb::module_& module) {
  module.def(
      "value_and_grad_of_arguments",
      [](const Callable& function, const Tensors& arguments) {
        const auto call = [&](const Tensors& variables) {
          return nb::cast<Tensor>(function(variables));
        };
        const auto [value, gradients] = value_and_grad(call)(arguments);
        return std::pair(value, gradients);
      },
      "function"_a, "arguments"_a);
  module.def(
      "value_and_grad_of_parameters",
      [](const Callable& function, const Tensors& parameters) {
        const auto [value, gradients] =
            value_and_grad([&] { return nb::cast<Tensor>(function()); }, parameters);
        return std::pair(value, gradients);
      },
      "function"_a, "parameters"_a);

  nb::class_<Pullback>(module, "Pullback")
      .def(
          "__call__",
          [](const Pullback& self, nb::handle cotangents) {
            return self.function(from_optional_tensors(cotangents));
          },
          "cotangents"_a);
  module.def(
      "vjp",
      [](const Callable& function, const Tensors& inputs) {
        const auto [outputs, pullback] = vjp(to_function<Tensors>(function), inputs);
        return std::pair(outputs, Pullback{pullback});
      },
      "function"_a, "inputs"_a);
  module.def(
      "call_with_gradient",
      [](const Callable& forward, const Callable& backward, const Tensors& inputs) {
        return custom_gradient(to_function<Tensors>(forward),
                               to_function<Tensors, Tensors, Tensors>(backward))(inputs);
      },
      "forward"_a, "backward"_a, "inputs"_a);

  nb::class_<Step>(module, "Step")
      .def(nb::init<>())
      .def("call", &Step::call, "body"_a, "arguments"_a)
      .def("explain", &Step::explain, "body"_a, "arguments"_a);
}

}  // namespace weft::python
