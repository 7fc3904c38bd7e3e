// Elementwise work and views: a thread for each vector of the output, in the order of its memory.
// If an input lies in another order, threads take tiles, so that both sides move whole cache lines.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"

namespace weft::codegen {
namespace {

constexpr int kTileSide = 32;

/// The axis along which some operand is contiguous, if that is not the output's `inner` axis and
/// neighbours along `inner` are in different cache lines.
std::optional<int> transposed_axis(const Context& context, int inner) {
  constexpr int64_t kManyElements = 1 << 16;
  constexpr int64_t kShortestSide = 16;
  const schedule::Item& item = context.item;
  if (product(item.domain).typical() < kManyElements || item.computes_doubles() ||
      item.domain[inner].typical() < kShortestSide) {
    return std::nullopt;
  }
  for (const ir::Values* nodes : {&item.inputs, &item.nodes}) {
    for (const ir::Value& node : *nodes) {
      if (node->shape() != item.domain) continue;
      const std::vector<double> strides = nodes == &item.inputs
                                              ? context.layouts.strides(*node)
                                              : context.layouts.source_strides(*node);
      const auto axis = static_cast<int>(std::ranges::find(strides, 1) - strides.begin());
      if (strides[inner] >= kShortestSide && axis < node->rank() &&
          item.domain[axis].typical() >= kShortestSide) {
        return axis;
      }
    }
  }
  return std::nullopt;
}

/// A thread takes four neighbours along `across`, and a vector along the innermost axis if it can.
void emit_tiles(const Context& context, const std::vector<int>& order, int across) {
  Builder& builder = context.builder;
  const Dims& domain = context.item.domain;
  const int inner = order.back();
  const int lanes = domain[inner].divisible_by(kLanes) ? kLanes : 1;
  Dims tiles = domain;
  for (const int axis : {across, inner}) tiles[axis] = ceil_div(tiles[axis], kTileSide);
  const Dims grid = with_matrix(pick(tiles, order), kTileSide / kLanes, kTileSide / lanes);
  const Dims place = unflatten(launch_over(builder, grid, 1), grid);
  Dims at = pick(place, inverse_permutation(order));
  at[inner] = at[inner] * kTileSide + (lanes > 1 ? quad_lanes(place.back()) : place.back());
  Dim quad = at[across] * (kTileSide / kLanes) + place[order.size()];
  const Dim quads = ceil_div(domain[across], kLanes);
  builder.return_if(~builder.within(quad, quads));
  quad = builder.bind(builder.value_of(quad), quads);
  builder.widen_loads();
  for (int i = 0; i < kLanes; ++i) {
    at[across] = quad * kLanes + i;
    const Confined confined = confine(builder, at, domain).value();
    context.writer.prepare(confined.at, confined.inside);
  }
  context.writer.flush();
}

}  // namespace

std::string emit_map(const Context& context) {
  const std::vector<int> order = context.layouts.axis_order(*context.item.outputs.back().value);
  if (const auto across = order.empty() ? std::nullopt : transposed_axis(context, order.back())) {
    emit_tiles(context, order, *across);
    return "transpose";
  }
  const Dims extents = pick(context.item.domain, order);
  const bool vectors = product(extents).divisible_by(kLanes) && !context.item.computes_doubles();
  const Dim block = launch_over(context.builder, extents, vectors ? kLanes : 1);
  const Dims at = unflatten(vectors ? quad_lanes(block) : block, extents);
  context.writer.prepare(pick(at, inverse_permutation(order)), context.builder.boolean(true));
  context.writer.flush();
  return "map";
}

}  // namespace weft::codegen
