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
void bind_files(nb::module_& module);

/// A new tensor of the value that `x` has now.
inline Tensor snapshot(const Tensor& x) { return astype(x, x.dtype()); }

/// Where the library has a default-constructed Tensor for one that is left out, Python has None.
nb::list to_optional_tensors(const Tensors& tensors);
Tensors from_optional_tensors(nb::handle tensors);

/// The options of a convolution over `axes` axes.
ConvOptions to_conv_options(int64_t axes, const Integers& stride, const Integers& padding,
                            const Integers& dilation, int64_t groups);

}  // namespace weft::python
