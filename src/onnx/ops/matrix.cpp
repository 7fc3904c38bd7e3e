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
    const Value& x = call[input];
    if (input == 1 || call.opset() < 29) check_rank(x, 2, 2);
    return call.flag(transposed) && x->rank() > 1 ? ops::swap_axes(x, -1, -2) : x;
  };
  Value result =
      scaled(ops::matmul(matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return result;
  return add(result, ops::broadcast_to(scaled(call[2], beta), result->shape()));
}

/// Each row of the input, by the matrix of each group that it selects.
Value grouped_matmul(Call& call) {
  check_rank(call[0], 2, 2);
  check_rank(call[1], 3, 3);
  check_rank(call[2], 2, 2);
  check_shape("group_indices", call[2], {call[0]->dim(0), call[2]->dim(1)});
  const Value weights = call.flag("transB") ? ops::swap_axes(call[1], 1, 2) : call[1];
  // A negative index must not count from the end.
  const Value groups = where(ops::less(call[2], 0), INT32_MAX, call[2]);
  const Value rows = split_axis(call[0], 1, {1, 1, call[0]->dim(1)});
  Value y = ops::squeeze(ops::matmul(rows, ir::gather(weights, groups, 0)), {2});
  if (!call.has(3)) return y;
  check_shape("the bias", call[3], {weights->dim(0), weights->dim(2)});
  return add(y, ir::gather(call[3], groups, 0));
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
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](Call& call) { return ops::matmul(call[0], call[1]); }},
  };
}

}  // namespace weft::onnx
