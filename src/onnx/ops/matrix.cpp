// Products of matrices.
#include <cmath>

#include "graph/ops/einsum.h"
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

/// An integer factor wraps as an integer operand does, so a sum that fits comes out exact.
Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  return mul(x, is_float(x->dtype()) ? Scalar(factor) : Scalar(factor).as_int());
}

Value gemm(Call& call) {
  call.ignore({"broadcast"});
  const double alpha = call.real("alpha", 1);
  const double beta = call.has(2) ? call.real("beta", 1) : 0;
  call.ignore({"beta"});
  // With a fraction, the product of integers may not fit their type though the result does.
  const bool has_fraction =
      is_integer(call[0]->dtype()) && (alpha != std::floor(alpha) || beta != std::floor(beta));
  const auto matrix = [&](int input, std::string_view transposed) {
    const Value x = has_fraction ? ir::cast(call[input], DType::I64) : call[input];
    if (input == 1 || call.opset() < 29) check_rank(x, 2, 2);
    return call.flag(transposed) && x->rank() > 1 ? ops::swap_axes(x, -1, -2) : x;
  };
  const auto term = [&](const Value& x, double factor) {
    return scaled(has_fraction ? ir::cast(x, DType::F64) : x, factor);
  };
  Value result = term(ops::matmul(matrix(0, "transA"), matrix(1, "transB")), alpha);
  if (beta != 0) result = add(result, ops::broadcast_to(term(call[2], beta), result->shape()));
  return ir::cast(result, call[0]->dtype());
}

/// Multiplies each row of the input by the matrix of each group that the row selects.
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
  constexpr int kMaxOperands = 64;  // As in NumPy. The work of ordering them is quadratic.
  if (call.input_count() > kMaxOperands) {
    fail(ErrorKind::Unsupported, "more than {} operands are not supported", kMaxOperands);
  }
  return ops::einsum(call.text("equation"), call.inputs());
}

/// Gaussian elimination. Each step leaves a matrix that is smaller by one. Pivoting is complete, so
/// a singular matrix has its zero pivots last, and its gradient is right too.
Value determinant(Call& call) {
  check_rank(call[0], 2);
  const Dims batch = extents(call[0], 0, call[0]->rank() - 2);
  const int64_t size = decide_value(call[0]->dim(-1));
  check_shape("the input", call[0], joined(batch, {size, size}));
  check_unrollable(call, size);
  Value matrix = ir::reshape(widened(call[0]), {product(batch), size, size});
  Value result = ir::full({product(batch), 1, 1}, 1, matrix->dtype());
  for (int64_t rest = size - 1; rest >= 0; --rest) {
    // Transposing keeps the determinant, so the pivot's row and its column move alike.
    for (int turn = 0; turn < 2; ++turn) {
      const Value peaks = ir::reduce(Op::Max, unary(Op::Abs, matrix), {2});
      const Value best = ops::arg_extremum(Op::Max, peaks, 1, true);
      const Value place = ir::iota({rest + 1, 1}, 0, DType::I64);
      const Value is_best = ops::equal(place, best);
      const Value row = ir::reduce(Op::Add, where(is_best, matrix, 0), {1});
      const Value others = where(is_best, ops::narrow(matrix, 1, 0, 1), matrix);
      matrix = ops::swap_axes(where(ops::equal(place, 0), row, others), 1, 2);
      result = where(ops::equal(best, 0), result, unary(Op::Neg, result));
    }
    const Value row = ops::narrow(matrix, 1, 0, 1);
    const Value pivot = ops::narrow(row, 2, 0, 1);
    result = mul(result, pivot);
    const Value others = ops::narrow(matrix, 1, 1, rest);
    const Value factors = div(ops::narrow(others, 2, 0, 1), where(ops::equal(pivot, 0), 1, pivot));
    matrix = ir::materialise(ops::narrow(sub(others, mul(factors, row)), 2, 1, rest));
  }
  return ir::cast(ir::reshape(result, batch), call[0]->dtype());
}

}  // namespace

OpTable matrix_ops() {
  return {
      {"Det", rare(determinant), "Unrolled, up to 1,024 rows"},
      {"Einsum", rare(einsum), "Up to 64 operands"},
      {"Gemm", gemm},
      {"GroupedMatMul", rare(grouped_matmul)},
      {"MatMul", [](Call& call) { return ops::matmul(call[0], call[1]); }},
  };
}

}  // namespace weft::onnx
