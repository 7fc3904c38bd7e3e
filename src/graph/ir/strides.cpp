#include "graph/ir/strides.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/sort.h"
#include "graph/ir/view_index.h"

namespace weft::ir {
namespace {

using Steps = std::vector<double>;

Steps dense_strides(const Dims& shape, const std::vector<int>& order) {
  Steps strides(shape.size());
  double stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] == 1) continue;
    strides[*axis] = stride;
    stride *= static_cast<double>(std::max<int64_t>(shape[*axis].typical(), 2));
  }
  return strides;
}

Steps row_major(const Node& node) {
  return dense_strides(node.shape(), axis_range(0, node.rank()));
}

/// Takes one step along each axis of the view, and sees how far that moves in its input.
Steps view_strides(const Node& view, size_t piece, const Steps& source) {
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
  Steps strides(view.rank());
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

bool repeats(const Node& node, const Steps& strides) {
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (strides[axis] == 0 && node.dim(axis) != 1) return true;
  }
  return false;
}

std::vector<int> order_of(const Node& node, const Steps& strides) {
  std::vector<int> order = axis_range(0, node.rank());
  if (repeats(node, strides)) return order;
  const auto key = [&](int axis) {
    return strides[axis] == 0 ? std::numeric_limits<double>::infinity() : strides[axis];
  };
  sort_by(order, std::greater{}, key);
  return order;
}

}  // namespace

void Strides::add(const Value& value, bool is_row_major) {
  const auto is_known = [&](const Value& node) { return entries_.contains(node.get()); };
  for (Values pending{value}; !pending.empty();) {
    const Value node = pending.back();
    const size_t waiting = pending.size();
    if (!is_known(node)) {
      std::ranges::remove_copy_if(node->inputs(), std::back_inserter(pending), is_known);
      if (pending.size() > waiting) continue;
      Entry entry = derive(*node);
      if (is_row_major && node == value) entry.strides = row_major(*node);
      entry.node = node;
      entries_.emplace(node.get(), std::move(entry));
    }
    pending.pop_back();
  }
}

size_t Strides::dominant_input(const Node& node) const {
  const auto weight = [&](const Value& input) {
    const Entry& entry = entries_.at(input.get());
    double distinct = 1;
    for (int axis = 0; axis < input->rank(); ++axis) {
      if (entry.strides[axis] != 0) distinct *= static_cast<double>(input->dim(axis).typical());
    }
    return std::pair(distinct, entry.origin);
  };
  return std::ranges::max_element(node.inputs(), {}, weight) - node.inputs().begin();
}

Strides::Entry Strides::derive(const Node& node) const {
  const Op op = node.op();
  const size_t place = entries_.size();
  if (node.inputs().empty()) return {is_argument(op) ? row_major(node) : Steps(node.rank())};
  if (op == Op::Attention && node.rank() >= 3) {
    // Heads inside positions, since the heads are joined next.
    std::vector<int> order = axis_range(0, node.rank());
    std::swap(order[node.rank() - 3], order[node.rank() - 2]);
    return {dense_strides(node.shape(), order), place};
  }
  if (info(op).op_class == OpClass::Composite) return {row_major(node), place};
  if (op == Op::Gather || op == Op::Materialise || op == Op::Custom) return {row_major(node)};
  const size_t dominant = dominant_input(node);
  const Entry& source = entries_.at(node.input(dominant).get());
  if (is_view(op)) return {view_strides(node, dominant, source.strides), source.origin};
  return {dense_strides(node.shape(), order_of(node, source.strides)),
          is_elementwise(op) ? source.origin : place};
}

std::vector<int> Strides::axis_order(const Node& node) const { return order_of(node, of(node)); }

}  // namespace weft::ir
