#include "casters.h"

#include <nanobind/ndarray.h>

#include "calls.h"

namespace weft::python {
namespace {

bool is_numpy_scalar(nb::handle object) {
  static const nb::handle generic =
      nb::object(nb::module_::import_("numpy").attr("generic")).release();
  return nb::isinstance(object, generic);
}

/// As Python does with the ends of a slice, this clamps what is beyond 64 bits.
int64_t to_position(nb::handle object) {
  const Py_ssize_t position = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max<int64_t>(position, -PY_SSIZE_T_MAX);
}

Slice to_slice(nb::handle slice) {
  const auto field = [&](const char* name) -> std::optional<int64_t> {
    const nb::object value = slice.attr(name);
    return value.is_none() ? std::nullopt : std::optional(to_position(value));
  };
  return {field("start"), field("stop"), field("step").value_or(1)};
}

Index to_index(nb::handle entry, const Device& device) {
  if (entry.is_none()) return NewAxis{};
  if (entry.is(nb::ellipsis())) return Ellipsis{};
  if (nb::isinstance<nb::slice>(entry)) return to_slice(entry);
  const std::optional<Number> number = to_number(entry);
  // Arrays come first, since they have `__index__` too.
  if (!number && !PyLong_Check(entry.ptr()) && is_tensor_like(entry.ptr())) {
    const Tensor tensor = to_tensor(entry, device);
    return tensor.size() == 0 && is_float(tensor.dtype()) ? astype(tensor, DType::I64) : tensor;
  }
  const bool is_bool = number && std::holds_alternative<bool>(number->value());
  if (PyIndex_Check(entry.ptr()) != 0 && !is_bool) {
    const Py_ssize_t position = PyNumber_AsSsize_t(entry.ptr(), PyExc_IndexError);
    if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return position;
  }
  const std::string message =
      std::string("an index is an integer, a slice, None, ... or an array, not ") +
      nb::repr(entry).c_str();
  throw nb::index_error(message.c_str());
}

}  // namespace

bool is_tensor_like(PyObject* object) {
  return object == Py_None || nb::isinstance<Tensor>(object) || PyLong_Check(object) ||
         PyFloat_Check(object) || PyList_Check(object) || PyTuple_Check(object) ||
         PyRange_Check(object) || nb::ndarray_check(object) || nb::hasattr(object, "__array__");
}

std::string to_path(nb::handle object) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), static_cast<void*>(&encoded)) == 0) {
    throw nb::python_error();
  }
  return nb::steal<nb::bytes>(encoded).c_str();
}

std::optional<Number> to_number(nb::handle object) noexcept {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyLong_Check(object.ptr())) {
    if (int64_t value = 0; nb::try_cast(object, value)) return value;
    if (uint64_t value = 0; nb::try_cast(object, value)) return value;
    return std::nullopt;
  }
  if (!is_numpy_scalar(object) || !to_dtype(object.type())) return std::nullopt;
  return to_number(object.attr("item")());
}

Tensor to_tensor(nb::handle object, const Device& device) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  nb::module_::import_("weft._host").attr("refuse_marked")(object);
  const Array array = to_array(object, elements_for(device));
  return without_gil([&] { return Tensor(array, device); });
}

Operand to_operand(nb::handle object, const Device& device) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  if (const std::optional<Number> number = to_number(object)) return *number;
  if (PyLong_Check(object.ptr())) throw std::overflow_error("the integer needs more than 64 bits");
  return to_tensor(object, device);
}

Device device_among(std::initializer_list<nb::handle> objects) {
  for (const nb::handle object : objects) {
    if (nb::isinstance<Tensor>(object)) return nb::cast<const Tensor&>(object).device();
  }
  return to_device(nb::none());
}

std::vector<Index> to_indices(nb::handle subscript, const Device& device) {
  if (!nb::isinstance<nb::tuple>(subscript)) return {to_index(subscript, device)};
  std::vector<Index> indices;
  for (const nb::handle entry : subscript) indices.push_back(to_index(entry, device));
  return indices;
}

size_t position_of(std::string_view what, std::string_view text,
                   std::initializer_list<std::string_view> choices) {
  const auto position = std::ranges::distance(choices.begin(), std::ranges::find(choices, text));
  if (position < std::ssize(choices)) return position;
  std::string message = std::string(what) + " must be one of ";
  for (const std::string_view choice : choices) message += "'" + std::string(choice) + "', ";
  throw std::invalid_argument(message + "not '" + std::string(text) + "'");
}

}  // namespace weft::python
