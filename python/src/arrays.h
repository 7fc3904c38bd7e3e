// Converts dtypes and arrays to and from NumPy and DLPack.
#pragma once

#include <nanobind/nanobind.h>
#include <weft/device.h>
#include <weft/model.h>

#include <optional>

namespace weft::python {

namespace nb = nanobind;

nb::handle to_numpy(DType dtype);
/// Absent unless `numpy.dtype(object)` is one of Weft's types.
std::optional<DType> to_dtype(nb::handle object) noexcept;

/// Whether an array's elements are copied as it crosses between the languages.
enum class Elements { Shared, Copied };

/// Shared for a GPU, which copies to its own memory anyway. Copied for the `cpu` device, which
/// keeps the arrays themselves, so NumPy could otherwise change them.
Elements elements_for(const Device& device);

/// From anything that NumPy or DLPack can make an array of.
Array to_array(nb::handle object, Elements elements);
NamedArrays to_arrays(nb::handle mapping, Elements elements);

/// A writable array. If the elements are shared, nothing else may refer to them.
nb::object to_numpy(const Array& array, Elements elements);
nb::dict to_numpy(const NamedArrays& arrays, Elements elements);
nb::object to_read_only_numpy(const Array& array);

/// An object with `__dlpack__`, which unlike NumPy's knows bfloat16.
nb::object to_dlpack(const Array& array, Elements elements);

}  // namespace weft::python
