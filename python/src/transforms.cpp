// Transforms of functions of flat lists. weft/_transforms.py extends them to nested arguments.
#include "bindings.h"

namespace weft::python {
namespace {

/// The result may be called, copied and destroyed with or without the GIL.
template <typename... Lists>
std::function<Tensors(const Lists&...)> to_function(nb::handle function) {
  return [shared = share(function)](const Lists&... lists) {
    const nb::gil_scoped_acquire gil;
    if (!gil) throw Error(ErrorKind::Internal, "the interpreter is exiting");
    return from_optional_tensors(nb::handle(shared.get())(to_optional_tensors(lists)...));
  };
}

detail::Packed pack(const Tensors& tensors) {
  detail::Packed packed;
  packed.add(tensors);
  return packed;
}

detail::Captures::Body to_body(nb::handle body) {
  return [function = to_function<Tensors>(body)](const detail::Packed& arguments) {
    return pack(function(arguments.tensors));
  };
}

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

  // Each call passes the body, since the garbage collector could not see a reference kept in C++.
  using detail::Captures;
  nb::class_<Captures>(module, "Captures")
      .def(nb::init<>())
      .def(
          "call",
          [](const Captures& self, nb::handle body, const Tensors& arguments, int64_t key) {
            return without_gil([&, function = to_body(body)] {
              return self.call(function, pack(arguments), key).tensors;
            });
          },
          "body"_a, "arguments"_a, "key"_a)
      .def(
          "explain",
          [](const Captures& self, nb::handle body, const Tensors& arguments, int64_t key) {
            return without_gil([&, function = to_body(body)] {
              return self.explain(function, pack(arguments), {}, key);
            });
          },
          "body"_a, "arguments"_a, "key"_a)
      .def(
          "keys",
          [](const Captures& self, const std::optional<Tensors>& arguments) {
            return self.keys(arguments ? std::optional(pack(*arguments)) : std::nullopt);
          },
          "arguments"_a = nb::none())
      .def("forget", gil_free(&Captures::forget), "key"_a);
}

}  // namespace weft::python
