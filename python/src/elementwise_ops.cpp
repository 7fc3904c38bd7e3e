#include "bindings.h"

namespace weft::python {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);

struct UnaryOp {
  const char* name;
  Unary function;
  const char* doc = "";
};

constexpr Unary kNegative = operator-;
constexpr Unary kInvert = operator~;

constexpr UnaryOp kUnaryOps[] = {
    {"negative", kNegative},
    {"invert", kInvert, "Logical on bool."},
    {"abs", abs},
    {"sign", sign},
    {"square", square},
    {"floor", floor},
    {"ceil", ceil},
    {"round", round, "Halves go to even."},
    {"exp", exp},
    {"expm1", expm1},
    {"log", log},
    {"log1p", log1p},
    {"log2", log2},
    {"log10", log10},
    {"sqrt", sqrt},
    {"rsqrt", rsqrt, "`1 / sqrt(x)`"},
    {"sin", sin},
    {"cos", cos},
    {"tan", tan},
    {"asin", asin},
    {"acos", acos},
    {"atan", atan},
    {"sinh", sinh},
    {"cosh", cosh},
    {"tanh", tanh},
    {"asinh", asinh},
    {"acosh", acosh},
    {"atanh", atanh},
    {"erf", erf},
    {"relu", relu},
    {"sigmoid", sigmoid},
    {"silu", silu, "`x * sigmoid(x)`"},
    {"softplus", softplus, "`log(1 + exp(x))`, which never overflows."},
    {"gelu", gelu, "The exact form, with `erf`."},
    {"gelu_tanh", gelu_tanh, "The approximation with `tanh`."},
    {"isnan", is_nan},
    {"isinf", is_inf},
    {"isfinite", is_finite},
    {"zeros_like", zeros_like},
    {"ones_like", ones_like},
    {"detach", detach, "The value of `x`, through which no gradient flows."},
    {"contiguous", contiguous, "The same values, stored rather than fused into what reads them."},
};

constexpr UnaryOp kUnaryMethods[] = {
    {"__neg__", kNegative}, {"__pos__", snapshot}, {"__invert__", kInvert},
    {"__abs__", abs},       {"detach", detach},    {"contiguous", contiguous},
};

struct BinaryOp {
  const char* name;
  Binary function;
  const char* method = nullptr;  // "add" stands for `__add__`, `__radd__` and `__iadd__`.
  bool is_comparison = false;    // A comparison has no reflected or in-place form.
};

constexpr BinaryOp kBinaryOps[] = {
    {"add", operator+, "add"},
    {"subtract", operator-, "sub"},
    {"multiply", operator*, "mul"},
    {"divide", operator/, "truediv"},
    {"floor_divide", floor_divide, "floordiv"},
    {"remainder", remainder, "mod"},
    {"pow", pow, "pow"},
    {"bitwise_and", operator&, "and"},
    {"bitwise_or", operator|, "or"},
    {"bitwise_xor", operator^, "xor"},
    {"left_shift", left_shift, "lshift"},
    {"right_shift", right_shift, "rshift"},
    {"equal", operator==, "eq", true},
    {"not_equal", operator!=, "ne", true},
    {"less", operator<, "lt", true},
    {"less_equal", operator<=, "le", true},
    {"greater", operator>, "gt", true},
    {"greater_equal", operator>=, "ge", true},
    {"fmod", fmod},
    {"minimum", minimum},
    {"maximum", maximum},
    {"atan2", atan2},
};

void bind_operators(nb::class_<Tensor>& tensor, const BinaryOp& op) {
  const auto method = [&](const char* prefix) {
    return "__" + (prefix + std::string(op.method)) + "__";
  };
  const Binary function = op.function;
  tensor.def(
      method("").c_str(),
      [function](const Tensor& self, const TensorLike& other) {
        return function(self, to_operand(other, self.device()));
      },
      nb::is_operator());
  if (op.is_comparison) return;
  tensor.def(
      method("r").c_str(),
      [function](const Tensor& self, const TensorLike& other) {
        return function(to_operand(other, self.device()), self);
      },
      nb::is_operator());
  tensor.def(
      method("i").c_str(),
      [function](Tensor& self, const TensorLike& other) {
        const Tensor value = function(detail::latest(self), to_operand(other, self.device()));
        without_gil([&] { self.assign(value); });
        return &self;
      },
      nb::is_operator(), nb::rv_policy::none);
}

/// If both are numbers, `a` becomes a tensor, so that Python's default device is used, not C++'s.
std::pair<Operand, Operand> to_operands(nb::handle a, nb::handle b) {
  const Device device = device_among({a, b});
  Operand second = to_operand(b, device);
  return {second.tensor() != nullptr ? to_operand(a, device) : to_tensor(a, device),
          std::move(second)};
}

Tensor clip_between(const Tensor& x, const TensorLike& low, const TensorLike& high) {
  const auto bound = [&](nb::handle value) { return to_operand(value, x.device()); };
  if (low.is_none()) return high.is_none() ? snapshot(x) : minimum(x, bound(high));
  return high.is_none() ? maximum(x, bound(low)) : clip(x, bound(low), bound(high));
}

}  // namespace

void bind_elementwise_ops(nb::module_& ops, nb::class_<Tensor>& tensor) {
  for (const auto& [name, function, doc] : kUnaryOps) ops.def(name, function, "x"_a, doc);
  for (const UnaryOp& op : kUnaryMethods) tensor.def(op.name, op.function);
  for (const BinaryOp& op : kBinaryOps) {
    ops.def(
        op.name,
        [function = op.function](const TensorLike& a, const TensorLike& b) {
          const auto [first, second] = to_operands(a, b);
          return function(first, second);
        },
        "a"_a, "b"_a);
    if (op.method != nullptr) bind_operators(tensor, op);
  }

  const OpsAndMethods both{ops, tensor};
  both.def("clip", clip_between, "min"_a = nb::none(), "max"_a = nb::none());
  both.def("astype", astype, "dtype"_a);
  ops.def("leaky_relu", leaky_relu, "x"_a, "slope"_a = 0.01);
  ops.def(
      "where",
      [](const TensorLike& condition, const TensorLike& a, const TensorLike& b) {
        const Device device = device_among({condition, a, b});
        return where(to_tensor(condition, device), to_operand(a, device), to_operand(b, device));
      },
      "condition"_a, "a"_a, "b"_a);
  ops.def("label", label, "x"_a, "name"_a,
          "The same values. `name` appears among the sources of the kernels that compute them.");
}

}  // namespace weft::python
