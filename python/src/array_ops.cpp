// Creation, views, indexing, sorting and reductions, under NumPy's names and keywords.
#include "bindings.h"
#include "views.h"

namespace weft::python {
namespace {

DType natural_type(const Number& number) {
  constexpr DType kTypes[] = {DType::Bool, DType::I64, DType::U64, DType::F32};
  return kTypes[number.value().index()];
}

void bind_creation(nb::module_& ops) {
  for (const auto& [name, make] : {std::pair("zeros", &zeros), std::pair("ones", &ones)}) {
    ops.def(
        name,
        [make = make](const Integers& shape, DType dtype, const DeviceLike& device) {
          return make(shape, dtype, to_device(device));
        },
        "shape"_a, "dtype"_a = "float32", "device"_a = nb::none());
  }
  ops.def(
      "full",
      [](const Integers& shape, Number value, std::optional<DType> dtype,
         const DeviceLike& device) {
        return full(shape, value, dtype.value_or(natural_type(value)), to_device(device));
      },
      "shape"_a, "fill_value"_a, "dtype"_a = nb::none(), "device"_a = nb::none());
  ops.def("full_like", full_like, "x"_a, "fill_value"_a);
  ops.def(
      "arange",
      [](int64_t start, std::optional<int64_t> stop, int64_t step, DType dtype,
         const DeviceLike& device) {
        return arange(stop ? start : 0, stop.value_or(start), step, dtype, to_device(device));
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1, "dtype"_a = "int64", "device"_a = nb::none());
  ops.def(
      "linspace",
      [](double start, double stop, int64_t count, DType dtype, const DeviceLike& device) {
        return linspace(start, stop, count, dtype, to_device(device));
      },
      "start"_a, "stop"_a, "num"_a = 50, "dtype"_a = "float32", "device"_a = nb::none());
  for (const auto& [name, make] : {std::pair("eye", &eye), std::pair("tri", &tri)}) {
    ops.def(
        name,
        [make = make](int64_t rows, std::optional<int64_t> columns, int64_t diagonal, DType dtype,
                      const DeviceLike& device) {
          return make(rows, columns.value_or(rows), diagonal, dtype, to_device(device));
        },
        "rows"_a, "columns"_a = nb::none(), "k"_a = 0, "dtype"_a = "float32",
        "device"_a = nb::none());
  }
  ops.def("one_hot", one_hot, "indices"_a, "classes"_a, "dtype"_a = "float32",
          "Appends an axis of `classes`, with a one at each index.");
}

/// The integers of `x.reshape(2, 3)` or of `x.reshape((2, 3))`.
template <typename T>
std::vector<T> varargs_or_sequence(const nb::args& arguments) {
  const bool is_listed = arguments.size() == 1 && PySequence_Check(arguments[0].ptr()) != 0;
  std::vector<T> list;
  if (nb::try_cast(is_listed ? arguments[0] : arguments, list)) return list;
  nb::raise_type_error("expected integers, not %s", nb::repr(arguments).c_str());
}

WEFT_PYTHON_OBJECT(PadWidths, "weft._types.PadWidths", is_anything);

Tensor pad_as_numpy(const Tensor& x, const PadWidths& given, const std::string& mode,
                    Number value) {
  using Widths = std::vector<std::pair<int64_t, int64_t>>;
  Widths widths;
  if (!nb::try_cast(nb::module_::import_("weft._support").attr("pad_widths")(given, x.rank()),
                    widths)) {
    throw std::overflow_error("pad: a width needs more than 63 bits");
  }
  const size_t position = position_of("mode", mode, {"edge", "reflect", "wrap", "constant"});
  return mode == "constant" ? pad(x, widths, value)
                            : pad(x, widths, static_cast<PadMode>(position));
}

void bind_views(const OpsAndMethods& both) {
  auto& [ops, tensor] = both;
  using TakingIntegers = std::function<Tensor(const Tensor&, const Integers&)>;
  ops.def("reshape", TakingIntegers(views::reshape), "x"_a, "shape"_a);
  ops.def("transpose", views::transpose, "x"_a, "axes"_a = nb::none());
  tensor
      .def(
          "reshape",
          [](const Tensor& x, const nb::args& shape) {
            return views::reshape(x, varargs_or_sequence<int64_t>(shape));
          },
          nb::sig("def reshape(self, *shape: weft._types.Integers) -> weft._core.Tensor"))
      .def(
          "transpose",
          [](const Tensor& x, const nb::args& axes) {
            return views::transpose(x,
                                    axes.empty() ? Axes() : Axes(varargs_or_sequence<int>(axes)));
          },
          nb::sig("def transpose(self, *axes: weft._types.Integers) -> weft._core.Tensor"))
      .def_prop_ro(
          "T", [](const Tensor& x) { return views::transpose(x, {}); }, "With the axes reversed.")
      .def_prop_ro(
          "mT", [](const Tensor& x) { return views::swap_axes(x, -1, -2); },
          "With the last two axes swapped.");
  both.def("swapaxes", views::swap_axes, "axis1"_a, "axis2"_a);
  both.def("flatten", flatten, "start_axis"_a = 0, "end_axis"_a = -1);
  both.def("squeeze", views::squeeze, "axis"_a = nb::none());
  ops.def("moveaxis", views::move_axis, "x"_a, "source"_a, "destination"_a);
  ops.def("expand_dims", views::unsqueeze, "x"_a, "axis"_a);
  ops.def("flip", views::flip, "x"_a, "axis"_a = nb::none());
  ops.def("roll", roll, "x"_a, "shift"_a, "axis"_a = nb::none());
  ops.def("repeat", repeat, "x"_a, "repeats"_a, "axis"_a = nb::none());
  ops.def("broadcast_to", TakingIntegers(broadcast_to), "x"_a, "shape"_a);
  ops.def("tile", TakingIntegers(tile), "x"_a, "reps"_a);
  ops.def("diagonal", diagonal, "x"_a, "offset"_a = 0, "Of the last two axes.");
  ops.def("tril", tril, "x"_a, "k"_a = 0);
  ops.def("triu", triu, "x"_a, "k"_a = 0);
  ops.def("pad", pad_as_numpy, "x"_a, "pad_width"_a, "mode"_a = "constant", "constant_values"_a = 0,
          "`mode` is 'constant', 'edge', 'reflect' or 'wrap'.");
  ops.def("concat", concat, "tensors"_a, "axis"_a = 0);
  ops.def("concatenate", concat, "tensors"_a, "axis"_a = 0);
  ops.def("stack", stack, "tensors"_a, "axis"_a = 0);
  ops.def(
      "split",
      [](const Tensor& x, const Integers& where, int axis) {
        return where.is_single ? views::split(x, where.list.front(), axis)
                               : views::split_at(x, where.list, axis);
      },
      "x"_a, "indices_or_sections"_a, "axis"_a = 0);
}

PutMode to_put_mode(const std::string& mode) {
  return choose<PutMode>("mode", mode, {"replace", "add", "multiply", "min", "max"});
}

void bind_indexing(nb::module_& ops) {
  ops.def(
      "take",
      [](const Tensor& x, const TensorLike& indices, std::optional<int> axis) {
        return take(axis ? x : reshape(x, {-1}), to_tensor(indices, x.device()), axis.value_or(0));
      },
      "x"_a, "indices"_a, "axis"_a = nb::none());
  ops.def(
      "take_along_axis",
      [](const Tensor& x, const TensorLike& indices, int axis) {
        return take_along_axis(x, to_tensor(indices, x.device()), axis);
      },
      "x"_a, "indices"_a, "axis"_a = -1);
  ops.def(
      "put_along_axis",
      [](const Tensor& x, const TensorLike& indices, const TensorLike& values, int axis,
         const std::string& mode) {
        return put_along_axis(x, to_tensor(indices, x.device()), to_operand(values, x.device()),
                              axis, to_put_mode(mode));
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a, "mode"_a = "replace",
      "A copy of `x` with `values` put where `take_along_axis` would read. See `put`.");
  ops.def(
      "put",
      [](const Tensor& x, const Subscript& subscript, const TensorLike& values,
         const std::string& mode) {
        const std::vector<Index> indices = to_indices(subscript, x.device());
        const Operand operand = to_operand(values, x.device());
        return without_gil([&] { return put(x, indices, operand, to_put_mode(mode)); });
      },
      "x"_a, "subscript"_a.none(), "values"_a, "mode"_a = "replace",
      "A copy of `x` with `values` put at `x[subscript]`.\n\n"
      "`mode` is 'replace', 'add', 'multiply', 'min' or 'max'.");

  ops.def("sort", sort, "x"_a, "axis"_a = -1, "descending"_a = false, "Stable; NaN is greatest.");
  ops.def("argsort", argsort, "x"_a, "axis"_a = -1, "descending"_a = false, "As `sort`.");
  ops.def(
      "top_k",
      [](const Tensor& x, int64_t k, int axis, bool largest) {
        const auto [values, indices] = top_k(x, k, axis, largest);
        return std::pair(values, indices);
      },
      "x"_a, "k"_a, "axis"_a = -1, "largest"_a = true, "The values and their indices, sorted.");
}

void bind_reductions(const OpsAndMethods& both) {
  using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);
  constexpr std::pair<const char*, Reduction> kReductions[] = {
      {"sum", sum}, {"prod", prod}, {"mean", mean}, {"min", min},
      {"max", max}, {"all", all},   {"any", any},   {"logsumexp", logsumexp}};
  for (const auto& [name, reduce] : kReductions) {
    both.def(name, reduce, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false);
  }
  for (const auto& [name, reduce] : {std::pair("var", &var), std::pair("std", &stddev)}) {
    both.def(name, reduce, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
             "ddof"_a = 0);
  }
  for (const auto& [name, find] : {std::pair("argmin", &argmin), std::pair("argmax", &argmax)}) {
    both.def(name, find, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false);
  }
  for (const auto& [name, scan] : {std::pair("cumsum", &cumsum), std::pair("cumprod", &cumprod),
                                   std::pair("cummin", &cummin), std::pair("cummax", &cummax)}) {
    both.def(
        name,
        [scan = scan](const Tensor& x, std::optional<int> axis) {
          return scan(axis ? x : reshape(x, {-1}), axis.value_or(0));
        },
        "axis"_a = nb::none());
  }
  both.ops.def(
      "linear_scan", linear_scan, "a"_a, "b"_a, "axis"_a, "initial"_a = nb::none(),
      "`h[t] = a[t] * h[t - 1] + b[t]` along `axis`, in parallel, from `initial` or zero.");
}

}  // namespace

void bind_array_ops(nb::module_& ops, nb::class_<Tensor>& tensor) {
  bind_creation(ops);
  bind_views({ops, tensor});
  bind_indexing(ops);
  bind_reductions({ops, tensor});

  const auto product = [](const TensorLike& a, const TensorLike& b) {
    const Device device = device_among({a, b});
    return matmul(to_tensor(a, device), to_tensor(b, device));
  };
  ops.def("matmul", product, "a"_a, "b"_a);
  tensor.def("__matmul__", product, nb::is_operator())
      .def(
          "__rmatmul__", [=](const TensorLike& b, const TensorLike& a) { return product(a, b); },
          nb::is_operator());
  ops.def(
      "einsum",
      [](const std::string& equation, const nb::args& operands) {
        Tensors tensors;
        if (!nb::try_cast(operands, tensors)) throw nb::type_error("einsum takes tensors");
        return einsum(equation, tensors);
      },
      nb::sig("def einsum(equation: str, /, *operands: weft._core.Tensor) -> weft._core.Tensor"));
}

}  // namespace weft::python
