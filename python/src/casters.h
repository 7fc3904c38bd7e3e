// nanobind type casters and argument conversions. Type names are spelled as in the type stubs.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <weft/ops.h>

#include "arrays.h"
#include "string_caster.h"

namespace weft::python {

// Type checks. None reaches them only for an argument that is declared to accept it.
inline bool is_anything(PyObject*) { return true; }
inline bool is_callable(PyObject* object) { return object == Py_None || PyCallable_Check(object); }
bool is_tensor_like(PyObject* object);

/// A Python object that has a narrower type in the stubs.
#define WEFT_PYTHON_OBJECT(Class, type, check)                     \
  struct Class : nb::object {                                      \
    NB_OBJECT_DEFAULT(Class, nb::object, type, check)              \
    explicit Class(nb::object value) : object(std::move(value)) {} \
  }

WEFT_PYTHON_OBJECT(DeviceLike, "weft._types.DeviceLike", is_anything);
WEFT_PYTHON_OBJECT(TensorLike, "weft._types.TensorLike", is_tensor_like);
WEFT_PYTHON_OBJECT(ArrayLike, "weft._types.ArrayLike", is_anything);
WEFT_PYTHON_OBJECT(ArraysLike, "collections.abc.Mapping[str, weft._types.ArrayLike]",
                   PyMapping_Check);
WEFT_PYTHON_OBJECT(PathLike, "weft._types.PathLike", is_anything);
WEFT_PYTHON_OBJECT(Subscript, "weft._types.Subscript", is_anything);
WEFT_PYTHON_OBJECT(OnProgress, "weft._types.OnProgress", is_callable);
WEFT_PYTHON_OBJECT(Callable, "collections.abc.Callable[..., typing.Any]", is_callable);
WEFT_PYTHON_OBJECT(NumpyArray, "weft._types.Array", is_anything);
WEFT_PYTHON_OBJECT(NumpyArrays, "dict[str, weft._types.Array]", is_anything);
WEFT_PYTHON_OBJECT(IntTuple, "tuple[int, ...]", is_anything);
WEFT_PYTHON_OBJECT(AnyObject, "typing.Any", is_anything);

/// One integer, or a sequence of them.
struct Integers {
  std::vector<int64_t> list;
  bool is_single = false;

  operator const Shape&() const { return list; }  // NOLINT(google-explicit-constructor)
  /// The list, in which a single integer stands for `count` of them.
  std::vector<int64_t> repeated(int64_t count) const {
    return is_single ? std::vector(std::max<int64_t>(count, 0), list.front()) : list;
  }
};

/// A Device, a backend's name, or None for the default device.
Device to_device(nb::handle object);
std::string to_path(nb::handle object);
std::optional<Number> to_number(nb::handle object) noexcept;
/// A tensor stays as it is, and anything else is copied to `device`.
Tensor to_tensor(nb::handle object, const Device& device);
/// As `to_tensor`, but a number stays a number.
Operand to_operand(nb::handle object, const Device& device);
/// The device of the first tensor among `objects`, or else the default device.
Device device_among(std::initializer_list<nb::handle> objects);
std::vector<Index> to_indices(nb::handle subscript, const Device& device);

/// The position of `text` among `choices`, which list an enum's values in their order.
size_t position_of(std::string_view what, std::string_view text,
                   std::initializer_list<std::string_view> choices);
template <typename Enum>
Enum choose(std::string_view what, std::string_view text,
            std::initializer_list<std::string_view> choices) {
  return static_cast<Enum>(position_of(what, text, choices));
}

}  // namespace weft::python

namespace nanobind::detail {

template <>
struct type_caster<weft::DType> {
  NB_TYPE_CASTER(weft::DType, io_name("weft._types.DTypeLike", "weft._types.DType"))

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    const std::optional<weft::DType> dtype = weft::python::to_dtype(source);
    if (dtype) value = *dtype;
    return dtype.has_value();
  }
  static handle from_cpp(weft::DType dtype, rv_policy, cleanup_list*) noexcept {
    return weft::python::to_numpy(dtype).inc_ref();
  }
};

template <>
struct type_caster<weft::python::Integers> {
  NB_TYPE_CASTER(weft::python::Integers, const_name("weft._types.Integers"))

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    int64_t single = 0;
    value.is_single = !PySequence_Check(source.ptr()) && try_cast(source, single);
    if (value.is_single) value.list = {single};
    return value.is_single || try_cast(source, value.list);
  }
};

template <>
struct type_caster<weft::Axes> {
  NB_TYPE_CASTER(weft::Axes, const_name("weft._types.Integers"))

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    if (source.is_none()) return true;
    std::vector<int> axes(1);
    const bool is_single = !PySequence_Check(source.ptr()) && try_cast(source, axes.front());
    if (!is_single && !try_cast(source, axes)) return false;
    value = std::move(axes);
    return true;
  }
};

/// Number has no default constructor, which NB_TYPE_CASTER needs.
template <>
struct type_caster<weft::Number> {
  using Value = weft::Number;
  static constexpr auto Name = const_name("float");  // NOLINT(readability-identifier-naming)
  template <typename>
  using Cast = weft::Number;
  template <typename>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    value = weft::python::to_number(source);
    return value.has_value();
  }
  explicit operator weft::Number() const { return *value; }

  std::optional<weft::Number> value;
};

}  // namespace nanobind::detail
