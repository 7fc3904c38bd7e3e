#include "views.h"

#include <weft/detail.h>

#include <algorithm>
#include <set>

namespace weft::python::views {
namespace {

using Rearrangement = std::function<Tensor(const Tensor&)>;

Tensor rearranged(const Tensor& x, Rearrangement apply, Rearrangement undo, bool is_contiguous) {
  const auto write = [undo = std::move(undo)](const Tensor&, const Tensor& view) {
    return undo(view);
  };
  return detail::view_of(x, {std::move(apply), write, is_contiguous});
}

Tensor reshaped(const Tensor& x, Rearrangement apply) {
  const auto undo = [shape = x.shape()](const Tensor& view) { return weft::reshape(view, shape); };
  return rearranged(x, std::move(apply), undo, /*is_contiguous=*/true);
}

/// How many elements lie before each boundary between axes.
std::set<int64_t> boundaries_of(const Shape& shape) {
  std::set<int64_t> boundaries{1};
  int64_t before = 1;
  for (const int64_t extent : shape) boundaries.insert(before *= extent);
  return boundaries;
}

/// Whether the subscript selects contiguous elements: integers, then at most one slice of step 1,
/// and then only whole axes.
bool is_contiguous_subscript(const std::vector<Index>& indices) {
  bool is_within_run = false;
  for (const Index& index : indices) {
    if (std::holds_alternative<NewAxis>(index)) continue;
    const auto* range = std::get_if<Slice>(&index);
    if (range != nullptr && range->step != 1) return false;
    const bool keeps_axes = range != nullptr || std::holds_alternative<Ellipsis>(index);
    const bool is_whole = keeps_axes && (range == nullptr || (!range->start && !range->stop));
    if (is_within_run && !is_whole) return false;
    is_within_run = is_within_run || keeps_axes;
  }
  return true;
}

Tensor piece_of(const Tensor& x, int axis, const Slice& range) {
  std::vector<Index> indices(axis < 0 ? axis + x.rank() : axis, Slice{});
  indices.emplace_back(range);
  return views::at(x, std::move(indices));
}

}  // namespace

Tensor at(const Tensor& x, std::vector<Index> indices) {
  int numbers = 0;
  for (Index& index : indices) {
    if (Tensor* tensor = std::get_if<Tensor>(&index)) {
      if (tensor->rank() > 0 || tensor->dtype() == DType::Bool) return weft::at(x, indices);
      *tensor = astype(*tensor, tensor->dtype());  // A copy, in case the index is assigned later.
    }
    numbers += std::holds_alternative<Tensor>(index) || std::holds_alternative<int64_t>(index);
  }
  if (numbers == x.rank() && numbers == std::ssize(indices)) return weft::at(x, indices);
  return detail::view_of(
      x, {[indices](const Tensor& base) { return weft::at(base, indices); },
          [indices](const Tensor& base, const Tensor& view) { return put(base, indices, view); },
          is_contiguous_subscript(indices)});
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  const auto apply = [shape](const Tensor& base) { return weft::reshape(base, shape); };
  if (!detail::is_contiguous(x)) {
    Tensor copy = apply(x);
    if (!std::ranges::includes(boundaries_of(copy.shape()), boundaries_of(x.shape()))) return copy;
  }
  return reshaped(x, apply);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  return reshaped(x, [axes](const Tensor& base) { return weft::squeeze(base, axes); });
}

Tensor unsqueeze(const Tensor& x, int axis) {
  return reshaped(x, [axis](const Tensor& base) { return weft::unsqueeze(base, axis); });
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  const auto undo = [axes](const Tensor& view) {
    if (!axes.list()) return weft::transpose(view);
    std::vector<int> inverse(view.rank());
    for (int i = 0; i < view.rank(); ++i)
      inverse[((*axes.list())[i] + view.rank()) % view.rank()] = i;
    return weft::transpose(view, inverse);
  };
  return rearranged(
      x, [axes](const Tensor& base) { return weft::transpose(base, axes); }, undo, x.rank() < 2);
}

Tensor swap_axes(const Tensor& x, int a, int b) {
  const auto swap = [a, b](const Tensor& y) { return weft::swap_axes(y, a, b); };
  return rearranged(x, swap, swap, a == b);
}

Tensor move_axis(const Tensor& x, int from, int to) {
  return rearranged(
      x, [from, to](const Tensor& base) { return weft::move_axis(base, from, to); },
      [from, to](const Tensor& view) { return weft::move_axis(view, to, from); }, from == to);
}

Tensor flip(const Tensor& x, const Axes& axes) {
  const auto reverse = [axes](const Tensor& y) { return weft::flip(y, axes); };
  return rearranged(x, reverse, reverse, /*is_contiguous=*/false);
}

std::vector<Tensor> split(const Tensor& x, int64_t count, int axis) {
  std::vector<Tensor> pieces = weft::split(x, count, axis);
  const int64_t length = pieces.front().shape()[axis < 0 ? axis + x.rank() : axis];
  for (int64_t i = 0; i < count; ++i) pieces[i] = piece_of(x, axis, {i * length, (i + 1) * length});
  return pieces;
}

std::vector<Tensor> split_at(const Tensor& x, const std::vector<int64_t>& positions, int axis) {
  std::vector<Tensor> pieces = weft::split_at(x, positions, axis);
  Slice range;
  for (size_t i = 0; i < pieces.size(); ++i) {
    range = {range.stop, i < positions.size() ? std::optional(positions[i]) : std::nullopt};
    pieces[i] = piece_of(x, axis, range);
  }
  return pieces;
}

}  // namespace weft::python::views
