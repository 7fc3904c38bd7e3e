#include "arrays.h"

#include <nanobind/ndarray.h>

#include <set>

#include "bindings.h"

namespace weft::python {
namespace {

using nb::dlpack::dtype_code;

constexpr std::pair<DType, dtype_code> kTypes[] = {
    {DType::F32, dtype_code::Float},   {DType::I64, dtype_code::Int},
    {DType::Bool, dtype_code::Bool},   {DType::I8, dtype_code::Int},
    {DType::U8, dtype_code::UInt},     {DType::I16, dtype_code::Int},
    {DType::U16, dtype_code::UInt},    {DType::I32, dtype_code::Int},
    {DType::U32, dtype_code::UInt},    {DType::U64, dtype_code::UInt},
    {DType::F16, dtype_code::Float},   {DType::F64, dtype_code::Float},
    {DType::BF16, dtype_code::Bfloat},
};

/// Looked up at import, and never released.
struct Imports {
  nb::handle dtype;
  nb::handle contiguous;
  std::map<DType, nb::handle> types;
} imports;

nb::dlpack::dtype to_dlpack(DType dtype) {
  const dtype_code code =
      std::ranges::find(kTypes, dtype, [](auto type) { return type.first; })->second;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

Array copy_of(const Array& array) {
  return {array.dtype(), array.shape(), {array.bytes().begin(), array.bytes().end()}};
}

/// A zero-copy view that reinterprets the elements of `array` as `dtype`.
template <typename... Traits>
nb::object view_of(Array array, DType dtype) {
  if (array.shape().size() > PyBUF_MAX_NDIM) {  // nanobind would end the process.
    throw std::invalid_argument("an array of " + std::to_string(array.shape().size()) +
                                " axes has more than NumPy allows");
  }
  const std::vector<size_t> shape(array.shape().begin(), array.shape().end());
  // Without elements, any address but null will do.
  void* data = array.size() == 0 ? static_cast<void*>(&imports)
                                 : const_cast<std::byte*>(array.bytes().data());
  const nb::capsule owner(new Array(std::move(array)),
                          [](void* held) noexcept { delete static_cast<Array*>(held); });
  return nb::ndarray<Traits...>(data, shape.size(), shape.data(), owner, nullptr, to_dlpack(dtype),
                                nb::device::cpu::value)
      .cast();
}

/// The buffer protocol, by which NumPy gets the elements, has no bfloat16.
template <typename... Traits>
nb::object numpy_view_of(const Array& array) {
  if (array.dtype() != DType::BF16) return view_of<nb::numpy, Traits...>(array, array.dtype());
  return view_of<nb::numpy, Traits...>(array, DType::U16).attr("view")(to_numpy(DType::BF16));
}

nb::object numpy_from_dlpack(nb::handle object) {
  nb::ndarray<nb::ro> source;
  if (!nb::try_cast(object, source, false) || source.device_type() != nb::device::cpu::value) {
    throw nb::buffer_error("only arrays in host memory can be taken through DLPack");
  }
  const bool is_bfloat = source.dtype() == to_dlpack(DType::BF16);
  const std::vector<size_t> shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  const nb::capsule owner(new auto(source), [](void* held) noexcept {
    delete static_cast<nb::ndarray<nb::ro>*>(held);
  });
  const nb::object view =
      nb::ndarray<nb::numpy, nb::ro>(source.size() == 0 ? &imports : source.data(), shape.size(),
                                     shape.data(), owner, source.stride_ptr(),
                                     is_bfloat ? to_dlpack(DType::U16) : source.dtype())
          .cast();
  return is_bfloat ? view.attr("view")(to_numpy(DType::BF16)) : view;
}

}  // namespace

nb::handle to_numpy(DType dtype) { return imports.types.at(dtype); }

std::optional<DType> to_dtype(nb::handle object) noexcept {
  if (object.is_none()) return std::nullopt;  // NumPy would take None for float64.
  try {
    const nb::object wanted = imports.dtype(object);
    for (const auto& [dtype, code] : kTypes) {
      if (wanted.equal(to_numpy(dtype))) return dtype;
    }
  } catch (const nb::python_error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

Elements elements_for(const Device& device) {
  return device.info().kind == DeviceKind::Reference ? Elements::Copied : Elements::Shared;
}

Array to_array(nb::handle object, Elements elements) {
  const nb::object source = imports.contiguous(object);
  const nb::object type = source.attr("dtype");
  const std::optional<DType> dtype = to_dtype(type);
  if (!dtype) {
    nb::raise_type_error("Weft has no arrays of type %s", nb::str(type).c_str());
  }
  Py_buffer view;
  if (PyObject_GetBuffer(source.ptr(), &view, PyBUF_ND) != 0) throw nb::python_error();
  Shape shape(view.shape, view.shape + view.ndim);
  const std::span bytes(static_cast<const std::byte*>(view.buf), static_cast<size_t>(view.len));
  PyBuffer_Release(&view);
  if (elements == Elements::Copied) return {*dtype, std::move(shape), {bytes.begin(), bytes.end()}};
  return Array::borrow(*dtype, std::move(shape), bytes, share(source));
}

NamedArrays to_arrays(nb::handle mapping, Elements elements) {
  NamedArrays arrays;
  for (const nb::handle name : mapping) {
    if (!nb::isinstance<nb::str>(name)) {
      nb::raise_type_error("an array's name must be a str, not %s", nb::repr(name).c_str());
    }
    arrays.emplace(nb::cast<std::string>(name), to_array(mapping[name], elements));
  }
  return arrays;
}

nb::object to_numpy(const Array& array, Elements elements) {
  return numpy_view_of(elements == Elements::Copied ? copy_of(array) : array);
}

nb::dict to_numpy(const NamedArrays& arrays, Elements elements) {
  nb::dict named;
  std::set<const std::byte*> seen;  // A model may give one value under two names.
  for (const auto& [name, array] : arrays) {
    const bool is_first = seen.insert(array.bytes().data()).second;
    named[nb::cast(name)] = to_numpy(array, is_first ? elements : Elements::Copied);
  }
  return named;
}

nb::object to_read_only_numpy(const Array& array) { return numpy_view_of<nb::ro>(array); }

nb::object to_dlpack(const Array& array, Elements elements) {
  return view_of<nb::array_api>(elements == Elements::Copied ? copy_of(array) : array,
                                array.dtype());
}

void bind_arrays(nb::module_& module) {
  nb::module_::import_("ml_dtypes");  // It teaches NumPy the name "bfloat16".
  imports.dtype = nb::object(nb::module_::import_("numpy").attr("dtype")).release();
  imports.contiguous =
      nb::object(nb::module_::import_("weft._support").attr("contiguous")).release();
  for (const auto& [dtype, code] : kTypes) {
    imports.types[dtype] = imports.dtype(name_of(dtype)).release();
  }
  module.def(
      "numpy_from_dlpack", [](nb::handle object) { return NumpyArray(numpy_from_dlpack(object)); },
      "array"_a);
}

}  // namespace weft::python
