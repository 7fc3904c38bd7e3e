#include "compiler/schedule/layout.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/sort.h"
#include "compiler/schedule/index.h"

namespace weft::schedule {
namespace {

using Strides = std::vector<double>;

Strides dense_strides(const Dims& shape, const std::vector<int>& order) {
  Strides strides(shape.size());
  double stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] == 1) continue;
    strides[*axis] = stride;
    stride *= static_cast<double>(std::max<int64_t>(shape[*axis].typical(), 2));
  }
  return strides;
}

Strides row_major_strides(const ir::Node& node) {
  return dense_strides(node.shape(), axis_range(0, node.rank()));
}

/// Takes one step along each axis of the view, and sees how far that moves in its input.
Strides view_strides(const ir::Node& view, size_t piece, const Strides& source) {
  const auto typical = [](const Dims& dims) {
    Dims known;
    for (const Dim& dim : dims) known.emplace_back(dim.typical());
    return known;
  };
  const Dims shape = typical(view.shape());
  const Dims input_shape = typical(view.input(piece)->shape());
  const auto map = [&](const Dims& at) {
    return view.op() == Op::Reshape ? reshape_coordinates(at, shape, input_shape)
                                    : input_coordinates(view, at, piece);
  };
  const Dims origin = map(Dims(view.rank()));
  Strides strides(view.rank());
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.dim(axis) == 1) continue;
    Dims step(view.rank());
    step[axis] = 1;
    const Dims moved = map(step);
    for (size_t i = 0; i < moved.size(); ++i) {
      strides[axis] += source[i] * std::abs(static_cast<double>((moved[i] - origin[i]).typical()));
    }
  }
  return strides;
}

bool repeats(const ir::Node& node, const Strides& strides) {
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (strides[axis] == 0 && node.dim(axis) != 1) return true;
  }
  return false;
}

std::vector<int> order_of(const ir::Node& node, const Strides& strides) {
  std::vector<int> order = axis_range(0, node.rank());
  if (repeats(node, strides)) return order;
  const auto key = [&](int axis) {
    return strides[axis] == 0 ? std::numeric_limits<double>::infinity() : strides[axis];
  };
  sort_by(order, std::greater{}, key);
  return order;
}

}  // namespace

Layouts::Layouts(const ir::Values& order, const ir::NodeSet& row_major) {
  for (const Value& node : order) {
    Layout layout = derive(*node, layouts_.size());
    if (row_major.contains(node.get())) layout.strides = row_major_strides(*node);
    layouts_.emplace(node.get(), std::move(layout));
  }
}

size_t Layouts::dominant_input(const ir::Node& node) const {
  const auto weight = [&](const Value& input) {
    const Layout& layout = layouts_.at(input.get());
    double distinct = 1;
    for (int axis = 0; axis < input->rank(); ++axis) {
      if (layout.strides[axis] != 0) distinct *= static_cast<double>(input->dim(axis).typical());
    }
    return std::pair(distinct, layout.origin);
  };
  return std::ranges::max_element(node.inputs(), {}, weight) - node.inputs().begin();
}

Layouts::Layout Layouts::derive(const ir::Node& node, size_t place) const {
  const Op op = node.op();
  if (node.inputs().empty()) {
    return {ir::is_argument(op) ? row_major_strides(node) : Strides(node.rank())};
  }
  if (op == Op::Attention && node.rank() >= 3) {
    // Heads inside positions, since the heads are joined next.
    std::vector<int> order = axis_range(0, node.rank());
    std::swap(order[node.rank() - 3], order[node.rank() - 2]);
    return {dense_strides(node.shape(), order), place};
  }
  if (op == Op::MatMul || op == Op::Attention || op == Op::Update)
    return {row_major_strides(node), place};
  if (op == Op::Gather || op == Op::Materialise || op == Op::Custom) {
    return {row_major_strides(node)};
  }

  const size_t dominant = dominant_input(node);
  const Layout& source = layouts_.at(node.input(dominant).get());
  if (ir::is_view(op)) return {view_strides(node, dominant, source.strides), source.origin};
  return {dense_strides(node.shape(), order_of(node, source.strides)),
          ir::is_elementwise(op) ? source.origin : place};
}

const Strides& Layouts::strides(const ir::Node& node) const { return layouts_.at(&node).strides; }

std::vector<int> Layouts::axis_order(const ir::Node& node) const {
  return order_of(node, strides(node));
}

bool Layouts::is_row_major(const ir::Node& node) const {
  std::vector<int> order = axis_order(node);
  std::erase_if(order, [&](int axis) { return node.dim(axis) == 1; });
  return std::ranges::is_sorted(order);
}

Dim Layouts::position(const ir::Node& node, const Dims& at) const {
  const std::vector<int> order = axis_order(node);
  return packing(node).position(flatten(pick(at, order), pick(node.shape(), order)));
}

}  // namespace weft::schedule
