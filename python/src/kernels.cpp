#include "bindings.h"

namespace weft::python {
namespace {

WEFT_PYTHON_OBJECT(OutputLike, "weft._types.OutputLike", is_anything);
WEFT_PYTHON_OBJECT(BindingLike, "weft._types.BindingLike", is_anything);

Extent to_extent(const Integers& counts) {
  std::vector<int64_t> list = counts.list;
  if (list.empty() || list.size() > 3) throw nb::value_error("expected one, two or three counts");
  list.resize(3, 1);
  return {list[0], list[1], list[2]};
}

IntTuple from_extent(const Extent& extent) {
  return IntTuple(nb::make_tuple(extent.x, extent.y, extent.z));
}

TensorType to_tensor_type(nb::handle output) {
  if (nb::isinstance<Tensor>(output)) {
    const auto& model = nb::cast<const Tensor&>(output);
    return {model.shape(), model.dtype()};
  }
  if (std::pair<Integers, DType> type; nb::try_cast(output, type)) return {type.first, type.second};
  nb::raise_type_error("an output is a (shape, dtype), or a tensor that has them, not %s",
                       nb::repr(output).c_str());
}

BufferBinding to_binding(nb::handle binding) {
  if (nb::isinstance<Buffer>(binding)) return nb::cast<Buffer>(binding);
  if (nb::isinstance<nb::tuple>(binding) && nb::len(binding) == 3) {
    int64_t offset = 0;
    std::optional<int64_t> size;
    if (nb::isinstance<Buffer>(binding[0]) && nb::try_cast(binding[1], offset) &&
        nb::try_cast(binding[2], size)) {
      return {nb::cast<Buffer>(binding[0]), offset, size};
    }
  }
  nb::raise_type_error("a binding is a Buffer or a (buffer, offset, size), not %s",
                       nb::repr(binding).c_str());
}

void bind_kernel(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel", "A shader of your own, as an op on lazy tensors.")
      .def(
          "__init__",
          [](Kernel* self, const std::string& wgsl, const std::string& glsl,
             const std::string& name, const std::string& entry_point) {
            new (self)
                Kernel({.name = name, .wgsl = wgsl, .entry_point = entry_point, .glsl = glsl});
          },
          "wgsl"_a = "", nb::kw_only(), "glsl"_a = "", "name"_a = "custom",
          "entry_point"_a = "main", "It needs only the language of the devices that it runs on.")
      .def(
          "__call__",
          [](const Kernel& self, const Tensors& inputs, const std::vector<OutputLike>& outputs,
             const std::optional<Integers>& workgroups,
             const std::optional<std::map<std::string, Number>>& parameters, bool zero_outputs) {
            KernelCall call = {.zero_outputs = zero_outputs};
            for (const OutputLike& output : outputs) call.outputs.push_back(to_tensor_type(output));
            if (workgroups) call.workgroups = to_extent(*workgroups);
            if (parameters) call.parameters = *parameters;
            return without_gil([&] { return self(inputs, call); });
          },
          "inputs"_a, nb::kw_only(), "outputs"_a, "workgroups"_a = nb::none(),
          "parameters"_a = nb::none(), "zero_outputs"_a = true,
          "Records a run. Each of `outputs` is a (shape, dtype), or a tensor that has them.");

  module.def(
      "workgroup_count",
      [](const Integers& threads, const Integers& workgroup_size) {
        return from_extent(workgroup_count(to_extent(threads), to_extent(workgroup_size)));
      },
      "threads"_a, "workgroup_size"_a, "The fewest workgroups that cover `threads`.");
  module.def(
      "fold_workgroups",
      [](int64_t workgroups, const DeviceLike& device) {
        return from_extent(fold_workgroups(workgroups, to_device(device)));
      },
      "workgroups"_a, "device"_a, "At least so many, over as many axes as the device demands.");
}

Buffer make_buffer(nb::handle contents, nb::handle given_device, bool is_uniform) {
  const Buffer::Kind kind = is_uniform ? Buffer::Kind::Uniform : Buffer::Kind::Storage;
  const Device device = given_device.is_none() && nb::isinstance<Tensor>(contents)
                            ? device_among({contents})
                            : to_device(given_device.is_none() ? nb::str("webgpu") : given_device);
  if (nb::isinstance<nb::int_>(contents)) {
    const int64_t size = PyLong_AsLongLong(contents.ptr());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return without_gil([&] { return Buffer(device, size, kind); });
  }
  if (nb::isinstance<Tensor>(contents) && !is_uniform && device_among({contents}) == device) {
    return without_gil([tensor = nb::cast<Tensor>(contents)] { return Buffer(tensor); });
  }
  const Array array = to_array(contents, Elements::Shared);
  return without_gil([&] { return Buffer(device, array.bytes(), kind); });
}

NumpyArray read_buffer(const Buffer& buffer, DType dtype, int64_t offset,
                       std::optional<int64_t> given_count) {
  const auto width = static_cast<int64_t>(size_of(dtype));
  const int64_t room = offset < 0 || offset > buffer.size() ? -1 : (buffer.size() - offset) / width;
  const int64_t count = given_count.value_or(room);
  if (count < 0 || count > room) {
    throw std::invalid_argument("the range to read is not within the buffer's " +
                                std::to_string(buffer.size()) + " bytes");
  }
  std::vector<std::byte> bytes(count * width);
  without_gil([&] { buffer.read(bytes, offset); });
  return NumpyArray(to_numpy(Array(dtype, {count}, std::move(bytes)), Elements::Shared));
}

void bind_pipeline(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer", "Bytes on a `webgpu` device. Sizes and offsets count bytes.")
      .def(
          "__init__",
          [](Buffer* self, const ArrayLike& contents, const DeviceLike& device, bool uniform) {
            new (self) Buffer(make_buffer(contents, device, uniform));
          },
          "contents"_a, "device"_a = nb::none(), nb::kw_only(), "uniform"_a = false,
          "A copy of bytes, an array or a tensor; or for an int, that many bytes of zeros.")
      .def_prop_ro("device", [](const Buffer& self) { return self.device(); })
      .def_prop_ro("size", &Buffer::size)
      .def_prop_ro("uniform",
                   [](const Buffer& self) { return self.kind() == Buffer::Kind::Uniform; })
      .def(
          "write",
          [](const Buffer& self, const ArrayLike& contents, int64_t offset) {
            const Array array = to_array(contents, Elements::Shared);
            without_gil([&] { self.write(array.bytes(), offset); });
          },
          "contents"_a, "offset"_a = 0)
      .def("read", read_buffer, "dtype"_a = "float32", "offset"_a = 0, "count"_a = nb::none(),
           "Waits for the device, and gives `count` elements, or all from `offset` on.")
      .def(
          "to_tensor",
          [](const Buffer& self, const Integers& shape, DType dtype, int64_t offset) {
            return without_gil([&] { return self.to_tensor(shape, dtype, offset); });
          },
          "shape"_a, "dtype"_a = "float32", "offset"_a = 0, "A copy, made on the device.");

  nb::class_<Pipeline>(module, "Pipeline", "A WGSL compute shader that is dispatched by hand.")
      .def(
          "__init__",
          [](Pipeline* self, const std::string& wgsl, const DeviceLike& device,
             const std::string& entry_point) {
            new (self) Pipeline(without_gil(
                [&, on = to_device(device)] { return Pipeline(on, wgsl, entry_point); }));
          },
          "wgsl"_a, "device"_a = "webgpu", nb::kw_only(), "entry_point"_a = "main")
      .def_prop_ro("device", [](const Pipeline& self) { return self.device(); })
      .def(
          "dispatch",
          [](const Pipeline& self, const std::vector<BindingLike>& given, const Integers& counts) {
            std::vector<BufferBinding> bindings;
            for (const BindingLike& binding : given) bindings.push_back(to_binding(binding));
            without_gil(
                [&, workgroups = to_extent(counts)] { self.dispatch(bindings, workgroups); });
          },
          "bindings"_a, "workgroups"_a,
          "Starts a run, with a Buffer or a (buffer, offset, size) for each binding in order.");
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_kernel(module);
  bind_pipeline(module);
}

}  // namespace weft::python
