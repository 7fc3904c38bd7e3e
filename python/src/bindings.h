// The parts of the extension module `weft._core`.
#pragma once

#include <weft/detail.h>

#include "calls.h"
#include "casters.h"
#include "records.h"

namespace weft::python {

using nb::literals::operator""_a;

void bind_arrays(nb::module_& module);
void bind_device(nb::module_& module);
nb::class_<Tensor> bind_tensor(nb::module_& module);
void bind_elementwise_ops(nb::module_& ops, nb::class_<Tensor>& tensor);
void bind_array_ops(nb::module_& ops, nb::class_<Tensor>& tensor);
void bind_layer_ops(nb::module_& ops);
void bind_transforms(nb::module_& module);
void bind_training(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_model(nb::module_& module);
void bind_language_model(nb::module_& module);
void bind_files(nb::module_& module);

/// Defines an op both as a function of `x` and as a method.
struct OpsAndMethods {
  nb::module_& ops;
  nb::class_<Tensor>& tensor;

  template <typename Function, typename... Extra>
  void def(const char* name, Function function, const Extra&... extra) const {
    ops.def(name, function, "x"_a, extra...);
    tensor.def(name, function, extra...);
  }
};

/// A new tensor with the current value of `x`, which later assignments to `x` do not change.
inline Tensor snapshot(const Tensor& x) { return astype(x, x.dtype()); }

/// An omitted tensor is a default-constructed Tensor in the library, and None in Python.
nb::list to_optional_tensors(const Tensors& tensors);
Tensors from_optional_tensors(nb::handle tensors);

/// The options of a convolution over `axes` axes.
ConvOptions to_conv_options(int64_t axes, const Integers& stride, const Integers& padding,
                            const Integers& dilation, int64_t groups);

}  // namespace weft::python
