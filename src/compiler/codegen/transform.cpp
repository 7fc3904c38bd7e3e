// A Winograd transform: a thread reads a whole tile of one vector of channels, and multiplies it by
// a constant matrix from both sides.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"
#include "graph/ops/winograd.h"

namespace weft::codegen {
namespace {

Expr combination(const std::vector<double>& factors, const std::vector<Expr>& terms) {
  Expr sum;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (factors[i] != 0) sum = sum ? fma(terms[i], factors[i], sum) : terms[i] * factors[i];
  }
  return sum;
}

}  // namespace

std::string emit_transform(const Context& context) {
  const ir::Node& node = *context.anchor();
  const auto& matrix = node.property<ops::TransformMatrix>().rows;
  const std::vector<int>& axes = node.attributes().axes;
  const auto inputs = std::ssize(matrix.front());
  const Dims tiles = with_axes(node.shape(), axes, {1, 1});
  const bool vectors = node.dim(-1).divisible_by(kLanes);
  const Dim block = launch_over(context.builder, tiles, vectors ? kLanes : 1);
  const Dims tile = unflatten(vectors ? quad_lanes(block) : block, tiles);

  std::vector<std::vector<Expr>> columns(matrix.size());
  for (int64_t i = 0; i < inputs; ++i) {
    std::vector<Expr> row(inputs);
    for (int64_t j = 0; j < inputs; ++j) {
      row[j] = context.reader.read(node.input(), with_axes(tile, axes, {i, j})).value;
    }
    for (size_t j = 0; j < matrix.size(); ++j) columns[j].push_back(combination(matrix[j], row));
  }
  for (int64_t j = 0; j < std::ssize(matrix); ++j) {
    for (int64_t i = 0; i < std::ssize(matrix); ++i) {
      context.writer.prepare_result(with_axes(tile, axes, {i, j}),
                                    {node.dtype(), combination(matrix[i], columns[j])});
    }
    context.writer.flush();
  }
  return "transform";
}

}  // namespace weft::codegen
