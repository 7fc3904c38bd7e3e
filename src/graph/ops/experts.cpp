#include "graph/ops/experts.h"

#include <algorithm>
#include <bit>

#include "graph/ops/rearrange.h"
#include "graph/ops/scatter.h"
#include "graph/ops/search.h"

namespace weft::ops {
namespace {

/// The routes, numbered in row-major order, in tiles that each have one expert. All are int32.
struct ExpertTiles {
  Value experts;  // [tiles]
  Value routes;   // [tiles, rows]. A spare row repeats the first route.
  Value rows;     // [routes]: where each is, among the rows of all tiles.
};

ExpertTiles tile_by_expert(const Value& expert_of_route, const Dim& experts) {
  const Dim& count = expert_of_route->dim(0);
  const Value numbers = ir::iota({count}, 0, DType::I32);
  const int64_t load = count.typical() / experts.typical();
  // Few routes share an expert, as in decoding, so each is a tile of its own.
  if (load < 2) return {expert_of_route, unsqueeze(numbers, 1), numbers};

  const int height = std::bit_ceil(static_cast<unsigned>(std::clamp<int64_t>(load, 8, 64)));
  const Dim tiles = count / height + experts;  // Each expert may leave one partly empty.
  const Value belongs = equal(ir::iota({experts, count}, 0, DType::I32), expert_of_route);
  const Value so_far = ir::scan(Op::Add, ir::cast(belongs, DType::I32), 1);
  const Value sizes = div(add(narrow(so_far, 1, count - 1, 1), height - 1), height);
  const Value ends = ir::scan(Op::Add, sizes, 0);
  const Value row = add(mul(sub(ends, sizes), height), sub(so_far, 1));
  const Value rows = reduce(Op::Add, where(belongs, row, 0), {0}, false);
  // The last expert takes the spare tiles.
  const Value has_ended =
      less_equal(narrow(ends, 0, 0, experts - 1), ir::iota({tiles}, 0, DType::I32));
  const Value routes = scatter_rows(ir::full({1, tiles * height, 1}, 0, DType::I32),
                                    unsqueeze(rows, 0), along_axis(numbers, 1, 3), kReplace);
  return {reduce(Op::Add, ir::cast(has_ended, DType::I32), {0}, false),
          ir::materialise(ir::reshape(routes, {tiles, height})), rows};
}

}  // namespace

Value mix_experts(const Value& tokens, const Routes& routes, const Dim& experts,
                  const ExpertNetwork& network) {
  const ExpertTiles tiles =
      tile_by_expert(ir::cast(merge_axes(routes.experts, 0, 2), DType::I32), experts);
  const Value x = look_up(tokens, div(tiles.routes, position_value(routes.experts->dim(1))));
  const Value y = merge_axes(network(x, ir::materialise(tiles.experts)), 0, 2);
  const Value by_route = look_up(y, ir::reshape(tiles.rows, routes.experts->shape()));
  return reduce(Op::Add, mul(by_route, unsqueeze(routes.shares, 2)), {1}, false);
}

}  // namespace weft::ops
