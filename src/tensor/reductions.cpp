#include "graph/ops/functions.h"
#include "graph/ops/integers.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

/// `x` in the result type of sums and products: integers and bools become 64-bit.
Value widened(const Value& x) {
  if (is_float(x->dtype())) return x;
  const bool stays_unsigned = is_integer(x->dtype()) && is_unsigned(x->dtype());
  return ir::cast(x, stays_unsigned ? DType::U64 : DType::I64);
}

Value to_bool(const Value& x) { return ir::cast(x, DType::Bool); }

Tensor reduction(std::string_view name, Op combiner, Value (*convert)(const Value&),
                 const Tensor& x, const Axes& axes, bool keep_dims) {
  return derive(name, x, [&](const Value& v) {
    return ops::reduce(combiner, convert(v), resolve(axes, v), keep_dims);
  });
}

Tensor cumulative(std::string_view name, Op combiner, const Tensor& x, int axis) {
  const bool widens = combiner == Op::Add || combiner == Op::Mul;
  return derive(name, x, [&](const Value& v) {
    return ir::scan(combiner, widens ? widened(v) : v, resolve(axis, v));
  });
}

Tensor min_or_max(Op combiner, const Tensor& x, const Axes& axes, bool keep_dims) {
  return derive(ir::info(combiner).name, x, [&](const Value& v) {
    const std::vector<int> reduced = resolve(axes, v);
    for (const int axis : reduced) {
      if (v->dim(axis) == 0) {
        fail(ErrorKind::InvalidArgument, "axis {} of {} is empty", axis, ir::type_of(v));
      }
    }
    return ops::reduce(combiner, v, reduced, keep_dims);
  });
}

Tensor arg_min_or_max(std::string_view name, Op combiner, const Tensor& x, std::optional<int> axis,
                      bool keep_dims) {
  return derive(name, x, [&](const Value& v) {
    if (axis) return ops::arg_extremum(combiner, v, *axis, keep_dims);
    const Value flat = ir::reshape(v, {v->element_count()});
    return ir::reshape(ops::arg_extremum(combiner, flat, 0, false),
                       Dims(keep_dims ? v->rank() : 0, 1));
  });
}

using AxisList = std::vector<int>;

/// `reduce` is given 16-bit floats as float32, and must keep the reduced axes.
Tensor float_reduction(std::string_view name, const Tensor& x, const Axes& axes, bool keep_dims,
                       const std::function<Value(const Value&, const AxisList&)>& reduce) {
  return derive(name, x, [&](const Value& v) {
    const AxisList reduced = resolve(axes, v);
    const Value kept = ops::in_float32(v, [&](const Value& wide) { return reduce(wide, reduced); });
    return keep_dims ? kept : ops::squeeze(kept, reduced);
  });
}

/// Whether float32 would round some values of this type.
bool has_wide_integers(const Value& x) {
  return is_integer(x->dtype()) && size_of(x->dtype()) >= 4;
}

/// The elements less their truncated mean, as float32. Only the difference is rounded.
Value offsets_from_mean(const Value& x, const AxisList& axes) {
  const Value centre = ops::integer_mean(x, axes);
  const auto distance = [](const Value& from, const Value& to) {
    return ir::cast(ops::sub(ir::cast(to, DType::U64), ir::cast(from, DType::U64)), DType::F32);
  };
  return ops::where(ops::less(x, centre), ops::unary(Op::Neg, distance(x, centre)),
                    distance(centre, x));
}

/// The whole part and the fraction are each exact, before they are rounded to float32.
Value mean_of_integers(const Value& x, const AxisList& axes) {
  const Value whole = ops::integer_mean(x, axes);
  const Value offsets = ops::sub(ir::cast(x, DType::I64), ir::cast(whole, DType::I64));
  const Value rest = ir::cast(ir::reduce(Op::Add, offsets, axes), DType::F32);
  const Value count = ir::full({}, product(pick(x->shape(), axes)), DType::F32);
  return ops::add(ir::cast(whole, DType::F32), ops::div(rest, count));
}

Tensor var_or_stddev(std::string_view name, const Tensor& x, const Axes& axes, bool keep_dims,
                     int64_t ddof, bool takes_root) {
  return float_reduction(name, x, axes, keep_dims, [&](const Value& v, const AxisList& reduced) {
    if (ddof < 0) fail(ErrorKind::InvalidArgument, "ddof {} is negative", ddof);
    const int64_t count = decide_value(product(pick(v->shape(), reduced)));
    const Value points = has_wide_integers(v) ? offsets_from_mean(v, reduced) : detail::to_float(v);
    const Value centred = ops::sub(points, ops::mean(points, reduced, true));
    const Value variance = ops::div(ir::reduce(Op::Add, ops::mul(centred, centred), reduced),
                                    std::max<int64_t>(count - ddof, 0));
    return takes_root ? ops::sqrt(variance) : variance;
  });
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep_dims) {
  return reduction("sum", Op::Add, widened, x, axes, keep_dims);
}

Tensor prod(const Tensor& x, const Axes& axes, bool keep_dims) {
  return reduction("prod", Op::Mul, widened, x, axes, keep_dims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep_dims) {
  return float_reduction("mean", x, axes, keep_dims, [](const Value& v, const AxisList& reduced) {
    return has_wide_integers(v) ? mean_of_integers(v, reduced)
                                : ops::mean(detail::to_float(v), reduced, true);
  });
}

Tensor var(const Tensor& x, const Axes& axes, bool keep_dims, int64_t ddof) {
  return var_or_stddev("var", x, axes, keep_dims, ddof, false);
}

Tensor stddev(const Tensor& x, const Axes& axes, bool keep_dims, int64_t ddof) {
  return var_or_stddev("stddev", x, axes, keep_dims, ddof, true);
}

Tensor logsumexp(const Tensor& x, const Axes& axes, bool keep_dims) {
  return float_reduction("logsumexp", x, axes, keep_dims,
                         [](const Value& v, const AxisList& reduced) {
                           return ops::log_sum_exp(detail::to_float(v), reduced);
                         });
}

Tensor min(const Tensor& x, const Axes& axes, bool keep_dims) {
  return min_or_max(Op::Min, x, axes, keep_dims);
}

Tensor max(const Tensor& x, const Axes& axes, bool keep_dims) {
  return min_or_max(Op::Max, x, axes, keep_dims);
}

Tensor all(const Tensor& x, const Axes& axes, bool keep_dims) {
  return reduction("all", Op::Min, to_bool, x, axes, keep_dims);
}

Tensor any(const Tensor& x, const Axes& axes, bool keep_dims) {
  return reduction("any", Op::Max, to_bool, x, axes, keep_dims);
}

Tensor argmin(const Tensor& x, std::optional<int> axis, bool keep_dims) {
  return arg_min_or_max("argmin", Op::Min, x, axis, keep_dims);
}

Tensor argmax(const Tensor& x, std::optional<int> axis, bool keep_dims) {
  return arg_min_or_max("argmax", Op::Max, x, axis, keep_dims);
}

Tensor cumsum(const Tensor& x, int axis) { return cumulative("cumsum", Op::Add, x, axis); }
Tensor cumprod(const Tensor& x, int axis) { return cumulative("cumprod", Op::Mul, x, axis); }
Tensor cummin(const Tensor& x, int axis) { return cumulative("cummin", Op::Min, x, axis); }
Tensor cummax(const Tensor& x, int axis) { return cumulative("cummax", Op::Max, x, axis); }

Tensor linear_scan(const Tensor& a, const Tensor& b, int axis,
                   const std::optional<Tensor>& initial) {
  std::vector<Operand> operands{a, b};
  if (initial) operands.emplace_back(*initial);
  return derive("linear_scan", operands, [&](const Values& given) {
    const Values in = detail::promote(given, detail::TypeKind::Float);
    const Dims shape = ops::broadcast_shapes("linear_scan", in[0]->shape(), in[1]->shape());
    const Value factors = ops::broadcast_to(in[0], shape);
    Value terms = ops::broadcast_to(in[1], shape);
    const int along = resolve(axis, terms);
    if (initial) {
      Dims state = shape;
      state.erase(state.begin() + along);
      const Value first = ops::unsqueeze(ops::broadcast_to(in[2], state), along);
      terms = ops::where(ops::equal(ir::iota(shape, along, DType::I32), 0),
                         ops::add(ops::mul(factors, first), terms), terms);
    }
    return ir::recurrence(factors, terms, along);
  });
}

}  // namespace weft
