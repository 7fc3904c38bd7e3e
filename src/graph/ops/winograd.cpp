#include "graph/ops/winograd.h"

#include <cmath>
#include <utility>

#include "graph/ops/composites.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

/// Toom-Cook evaluates polynomials at these points and at infinity. They round several times less
/// than the usual 0, 1 and 2, and all but the filters' coefficients are still exact.
constexpr std::array<double, kWinogradInputs - 1> kPoints{0, 0.625, -0.625, 1.5, -1.5};

/// The coefficients of the product of `x - point` over the points other than number `left_out`.
std::vector<double> product_of_roots(size_t left_out) {
  std::vector<double> coefficients(kWinogradInputs);
  coefficients.front() = 1;
  for (size_t i = 0; i < kPoints.size(); ++i) {
    if (i == left_out) continue;
    double lower = 0;
    for (double& each : coefficients) lower = std::exchange(each, lower - kPoints.at(i) * each);
  }
  return coefficients;
}

TransformMatrix image_matrix() {
  TransformMatrix matrix;
  for (size_t i = 0; i < kWinogradInputs; ++i) matrix.rows.push_back(product_of_roots(i));
  return matrix;
}

TransformMatrix filter_matrix() {
  TransformMatrix matrix;
  for (const double point : kPoints) {
    double scale = 1;
    for (const double other : kPoints) scale /= other == point ? 1 : point - other;
    matrix.rows.push_back({scale, scale * point, scale * point * point});
  }
  matrix.rows.push_back({0, 0, 1});
  return matrix;
}

TransformMatrix result_matrix() {
  TransformMatrix matrix;
  for (int power = 0; power < kWinogradOutputs; ++power) {
    std::vector<double>& row = matrix.rows.emplace_back();
    for (const double point : kPoints) row.push_back(std::pow(point, power));
    row.push_back(power == kWinogradOutputs - 1 ? 1 : 0);
  }
  return matrix;
}

/// Transforms the first two axes.
Value transform(const Value& x, const TransformMatrix& matrix) {
  const auto size = std::ssize(matrix.rows);
  return ir::Node::make(Op::Transform, x->dtype(), joined({size, size}, extents(x, 2)), {x},
                        {.axes = {0, 1}, .property = ir::Property::of(matrix)});
}

}  // namespace

Value winograd_conv(const ir::Node& conv) {
  constexpr int kInputs = kWinogradInputs;
  constexpr int kOutputs = kWinogradOutputs;
  const Dim& batch = conv.dim(0);
  const Dim& filters = conv.dim(1);
  const Dim rows = ceil_div(conv.dim(2), kOutputs);
  const Dim columns = ceil_div(conv.dim(3), kOutputs);
  const Value image = pad_to(pad_to(conv.input(0), 2, rows * kOutputs + kWinogradTaps - 1, 0.0F), 3,
                             columns * kOutputs + kWinogradTaps - 1, 0.0F);
  const Value tiles = ir::window(image, {2, 3}, {kInputs, kInputs}, {kOutputs, kOutputs}, {1, 1});
  const Value left = transform(ir::permute(tiles, {4, 5, 0, 2, 3, 1}), image_matrix());
  const Value taps = ir::permute(conv.input(1), {2, 3, 1, 0});
  // Transformed filters are four times as large, so they are made in each run and not kept.
  const Value right = transform(taps, filter_matrix());
  const Value products = ir::reshape(matmul(merge_axes(left, 2, 5), right),
                                     {kInputs, kInputs, batch, rows, columns, filters});
  const Value output = ir::Node::make(Op::WinogradOutput, conv.dtype(),
                                      {batch, rows, kOutputs, columns, kOutputs, filters},
                                      {ir::permute(products, {2, 3, 0, 4, 1, 5}), image, taps},
                                      {.axes = {2, 4},
                                       .offsets = {conv.dim(2), conv.dim(3)},
                                       .property = ir::Property::of(result_matrix())});
  const Value whole = ir::reshape(output, {batch, rows * kOutputs, columns * kOutputs, filters});
  return ir::permute(narrow(narrow(whole, 1, 0, conv.dim(2)), 2, 0, conv.dim(3)), {0, 3, 1, 2});
}

}  // namespace weft::ops
