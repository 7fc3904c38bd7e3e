#include "bindings.h"
#include "views.h"

namespace weft::python {
namespace {

constexpr int kDlpackHost = 1;

Array read(const Tensor& tensor) {
  return without_gil([&] { return tensor.to_array(); });
}

NumpyArray read_numpy(const Tensor& tensor) {
  return NumpyArray(to_numpy(read(tensor), elements_for(tensor.device())));
}

/// Gives a `MarkedArray` (see weft/_host.py) if a gradient would have to flow through the array.
NumpyArray read_marked(const Tensor& tensor) {
  NumpyArray array = read_numpy(tensor);
  if (!detail::is_differentiated(tensor)) return array;
  return NumpyArray(nb::module_::import_("weft._host").attr("mark")(array));
}

/// For export protocols such as DLPack, whose results cannot be marked as `read_marked` does.
void refuse_differentiated(const Tensor& tensor, const char* taker) {
  if (detail::is_differentiated(tensor)) nb::module_::import_("weft._host").attr("refuse")(taker);
}

nb::object read_item(const Tensor& tensor) {
  if (tensor.size() != 1) {
    throw std::invalid_argument("a tensor of " + std::to_string(tensor.size()) +
                                " elements is not one number");
  }
  return read_numpy(tensor).attr("item")();
}

/// A new tensor, which assignments to `data` do not change.
Tensor make_tensor(nb::handle data, std::optional<DType> dtype, nb::handle device) {
  if (nb::isinstance<Tensor>(data)) {
    const auto& tensor = nb::cast<const Tensor&>(data);
    const Device place = device.is_none() ? tensor.device() : to_device(device);
    return without_gil([&] {
      Tensor copy = astype(tensor, dtype.value_or(tensor.dtype())).to(place);
      detail::start_afresh(copy);
      return copy;
    });
  }
  nb::module_::import_("weft._host").attr("refuse_marked")(data);
  const nb::object array = nb::module_::import_("weft._support").attr("contiguous")(data, dtype);
  return to_tensor(array, to_device(device));
}

/// Raises IndexError for a bad subscript, which the library reports as any other bad argument.
Tensor get_item(const Tensor& tensor, const Subscript& subscript) {
  const std::vector<Index> indices = to_indices(subscript, tensor.device());
  const auto is_mask = [](const Index& index) {
    const Tensor* entry = std::get_if<Tensor>(&index);
    return entry != nullptr && entry->dtype() == DType::Bool;
  };
  try {
    if (std::ranges::none_of(indices, is_mask)) return views::at(tensor, indices);
    return without_gil([&] { return at(tensor, indices); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidArgument) throw;
    throw nb::index_error(error.what());
  }
}

void set_item(Tensor& tensor, const Subscript& subscript, const TensorLike& values) {
  const std::vector<Index> indices = to_indices(subscript, tensor.device());
  const Operand operand = to_operand(values, tensor.device());
  without_gil([&] { tensor.assign(put(detail::latest(tensor), indices, operand)); });
}

int64_t length_of(const Tensor& tensor) {
  if (tensor.rank() == 0) throw nb::type_error("a tensor without axes has no length");
  return tensor.shape().front();
}

std::string values_of(const Tensor& tensor) {
  return without_gil([&] { return to_string(tensor); });
}

std::string describe(const Tensor& tensor) {
  std::string text = "Tensor(";
  try {
    const std::string indent(text.size(), ' ');
    for (const char letter : values_of(tensor)) {
      if (text.back() == '\n' && letter != '\n') text += indent;
      text += letter;
    }
  } catch (const Error&) {  // Within `compile`, for example, there are no values to read.
    text += std::string("shape=") + nb::repr(nb::detail::to_tuple(tensor.shape())).c_str();
  }
  return text + ", dtype=" + std::string(name_of(tensor.dtype())) + ", device='" +
         tensor.device().info().backend + "')";
}

void bind_reading(nb::class_<Tensor>& tensor) {
  tensor.def("numpy", read_marked, "Computes the tensor, waits for it, and copies it to the host.")
      .def(
          "item", [](const Tensor& self) { return AnyObject(read_item(self)); },
          "The element of a tensor that has just one.")
      .def("tolist",
           [](const Tensor& self) { return AnyObject(read_numpy(self).attr("tolist")()); })
      .def("__bool__", [](const Tensor& self) { return nb::bool_(read_item(self)); })
      .def("__int__", [](const Tensor& self) { return nb::int_(read_item(self)); })
      .def("__float__", [](const Tensor& self) { return nb::float_(read_item(self)); })
      .def("__str__", values_of)
      .def("__repr__", describe)
      .def(
          "__format__",
          [](const Tensor& self, const std::string& format) {
            if (format.empty()) return values_of(self);
            return nb::cast<std::string>(read_item(self).attr("__format__")(format));
          },
          "format"_a)
      .def(
          "__array__",
          [](const Tensor& self, const AnyObject& dtype, std::optional<bool> copy) {
            if (copy == false) throw nb::value_error("a tensor reaches the host only as a copy");
            refuse_differentiated(self, "NumPy");
            NumpyArray array = read_numpy(self);
            if (dtype.is_none()) return array;
            return NumpyArray(array.attr("astype")(dtype, "copy"_a = false));
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def(
          "__array_function__",
          [](const Tensor&, nb::handle function, nb::handle, nb::handle args, nb::handle kwargs) {
            const nb::object call = nb::module_::import_("weft._tensors").attr("call_on_host");
            return AnyObject(call(function, args, kwargs));
          },
          "function"_a, "types"_a, "args"_a, "kwargs"_a)
      .def(
          "__dlpack__",
          [](const Tensor& self, const AnyObject& stream, const AnyObject& max_version,
             const AnyObject& dl_device, std::optional<bool> copy) {
            if (copy == false) throw nb::buffer_error("a tensor reaches the host only as a copy");
            refuse_differentiated(self, "DLPack");
            const nb::object host = to_dlpack(read(self), elements_for(self.device()));
            return AnyObject(host.attr("__dlpack__")(
                "stream"_a = stream, "max_version"_a = max_version, "dl_device"_a = dl_device));
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
          "dl_device"_a = nb::none(), "copy"_a = nb::none(), "Exports a copy in host memory.")
      .def("__dlpack_device__", [](const Tensor&) { return std::pair(kDlpackHost, 0); })
      .def("__reduce__", [](nb::handle_t<Tensor> self) {
        const auto& source = nb::cast<const Tensor&>(self);
        return AnyObject(nb::make_tuple(
            self.type(), nb::make_tuple(read_numpy(source), nb::none(), source.device())));
      });
  // So that `array + tensor` is a tensor.
  tensor.attr("__array_priority__") = 100;
}

}  // namespace

nb::class_<Tensor> bind_tensor(nb::module_& module) {
  nb::class_<Tensor> tensor(module, "Tensor", nb::is_weak_referenceable(),
                            "A lazy array on a device: nothing runs until it is realized or read.");
  tensor
      .def(
          "__init__",
          [](Tensor* self, const TensorLike& data, std::optional<DType> dtype,
             const DeviceLike& device) { new (self) Tensor(make_tensor(data, dtype, device)); },
          "data"_a, "dtype"_a = nb::none(), "device"_a = nb::none(),
          "Copies `data` to `device`. Python's floats become float32.")
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("shape",
                   [](const Tensor& self) { return IntTuple(nb::detail::to_tuple(self.shape())); })
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("size", &Tensor::size, "The number of elements.")
      .def_prop_ro("device", [](const Tensor& self) { return self.device(); })
      .def_prop_ro("is_realized", &Tensor::is_realized)
      .def(
          "realize",
          [](const Tensor& self) {
            without_gil([&] { self.realize(); });
            return &self;
          },
          nb::rv_policy::none, "Starts computing the elements, and keeps them on the device.")
      .def(
          "assign",
          [](Tensor& self, const TensorLike& value) {
            const Operand operand = to_operand(value, self.device());
            without_gil([&] { self.assign(operand); });
            return &self;
          },
          "value"_a, nb::rv_policy::none,
          "Gives the tensor new elements. What was made from it earlier keeps the old ones.")
      .def(
          "to",
          [](const Tensor& self, const DeviceLike& device) {
            return without_gil([&, place = to_device(device)] { return self.to(place); });
          },
          "device"_a, "A copy on `device`, through which gradients flow.")
      .def("__copy__", [](nb::handle_t<Tensor> self) { return AnyObject(self.type()(self)); })
      .def(
          "__deepcopy__",
          [](nb::handle_t<Tensor> self, nb::handle) { return AnyObject(self.type()(self)); },
          "memo"_a)
      .def("__len__", length_of)
      .def("__contains__",
           [](const Tensor& self, const TensorLike& value) {
             return nb::bool_(read_item(any(self == to_operand(value, self.device()))));
           })
      .def("__getitem__", get_item, "subscript"_a.none())
      .def("__setitem__", set_item, "subscript"_a.none(), "values"_a)
      .def("__iter__", [](const Tensor& self) {
        // Rows are views, but single elements are copies.
        const nb::object row_at =
            nb::cast(self.rank() > 1 ? self : snapshot(self)).attr("__getitem__");
        const nb::module_ builtins = nb::module_::import_("builtins");
        return nb::typed<nb::iterator, Tensor>(
            nb::iter(builtins.attr("map")(row_at, builtins.attr("range")(length_of(self)))));
      });
  bind_reading(tensor);

  module.def("is_differentiated", detail::is_differentiated, "tensor"_a);
  module.def(
      "realize", [](const Tensors& tensors) { without_gil([&] { realize(tensors); }); },
      "tensors"_a);
  module.def(
      "explain",
      [](const Tensors& tensors, bool passes) {
        return without_gil([&] { return explain(tensors, {passes}); });
      },
      "tensors"_a, "passes"_a);
  return tensor;
}

}  // namespace weft::python
