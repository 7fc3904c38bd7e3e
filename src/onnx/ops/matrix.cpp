// Products of matrices.
#include "onnx/ops/common.h"
#include "ops/einsum.h"

namespace weft::onnx {
namespace {

Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  if (!is_float(x->dtype()) && Scalar(factor).to(x->dtype()).as_double() != factor) {
    fail(ErrorKind::Unsupported, "cannot scale {} by {}", ir::type_of(x), factor);
  }
  return mul(x, factor);
}

Value gemm(Call& call) {
  call.ignore({"broadcast"});
  const auto matrix = [&](int input, std::string_view transposed) {
    check_rank(call[input], 2, 2);
    return call.flag(transposed) ? ops::swap_axes(call[input], 0, 1) : call[input];
  };
  Value result =
      scaled(ops::matmul(matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return result;
  return add(result, ops::broadcast_to(scaled(call[2], beta), result->shape()));
}

Value einsum(Call& call) {
  constexpr int kMostOperands = 64;  // As in NumPy. The work of ordering them is quadratic.
  if (call.input_count() > kMostOperands) {
    fail(ErrorKind::Unsupported, "more than {} operands are not supported", kMostOperands);
  }
  return ops::einsum(call.text("equation"), call.inputs());
}

/// Gaussian elimination with partial pivoting. Each step leaves a matrix that is smaller by one.
Value determinant(Call& call) {
  check_rank(call[0], 2);
  const Dims batch = extents(call[0], 0, call[0]->rank() - 2);
  const int64_t size = decide_value(call[0]->dim(-1));
  check_shape("the input", call[0], joined(batch, {size, size}));
  check_unrollable(call, size);
  Value matrix = ir::reshape(widened(call[0]), {product(batch), size, size});
  Value result = ir::full({product(batch), 1, 1}, 1, matrix->dtype());
  for (int64_t rest = size - 1; rest >= 0; --rest) {
    const Value best =
        ops::arg_extremum(Op::Max, unary(Op::Abs, ops::narrow(matrix, 2, 0, 1)), 1, true);
    const Value is_best = ops::equal(ir::iota({rest + 1, 1}, 0, DType::I64), best);
    const Value row = ir::reduce(Op::Add, where(is_best, matrix, 0), {1});
    const Value pivot = ops::narrow(row, 2, 0, 1);
    result = mul(result, where(ops::equal(best, 0), pivot, unary(Op::Neg, pivot)));
    const Value others =
        ops::narrow(where(is_best, ops::narrow(matrix, 1, 0, 1), matrix), 1, 1, rest);
    const Value factors = div(ops::narrow(others, 2, 0, 1), where(ops::equal(pivot, 0), 1, pivot));
    matrix = ir::materialise(ops::narrow(sub(others, mul(factors, row)), 2, 1, rest));
  }
  return ir::cast(ir::reshape(result, batch), call[0]->dtype());
}

}  // namespace

OpTable matrix_ops() {
  return {
      {"Det", determinant, "Unrolled, up to 1,024 rows"},
      {"Einsum", einsum, "Up to 64 operands"},
      {"Gemm", gemm},
      {"MatMul", [](Call& call) { return ops::matmul(call[0], call[1]); }},
  };
}

}  // namespace weft::onnx
