#include <algorithm>

#include "graph/ops/rearrange.h"
#include "graph/ops/scatter.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

Dims infer_shape(const Value& x, const Shape& shape) {
  const auto open = std::ranges::find(shape, -1) - shape.begin();
  if (open == std::ssize(shape)) return detail::checked_dims(shape);
  if (std::ranges::count_if(shape, [](int64_t extent) { return extent < 0; }) == 1) {
    Shape known = shape;
    known[open] = 1;
    Dims dims = detail::checked_dims(known);
    const Dim rest = product(dims);
    if (rest != 0 && x->element_count() % rest == 0) {
      dims[open] = x->element_count() / rest;
      return dims;
    }
  }
  fail(ErrorKind::InvalidArgument, "{} cannot take the shape {}", ir::type_of(x), list_of(shape));
}

/// One gather from the flattened data, with `axis` outermost.
Value gather_elements(const Value& data, const Value& indices, int axis) {
  check_indices_along_axis(data, indices);
  Dims lanes = data->shape();
  lanes[axis] = 1;
  const Value flat = ir::reshape(ops::move_axis(data, axis, 0), {data->element_count()});

  const Value rows = ops::checked_indices(indices, data->dim(axis));
  ops::broadcast_shapes("take_along_axis", lanes, indices->shape());
  const Value lane = ir::reshape(ir::iota({product(lanes)}, 0, DType::I64), lanes);
  const Value starts = ops::mul(rows, ir::full({}, product(lanes), DType::I64));
  return ir::gather(flat, ops::add(starts, lane), 0);
}

using Widths = std::vector<std::pair<int64_t, int64_t>>;

/// The widths before each axis, and those after.
std::pair<Dims, Dims> checked_widths(const Value& x, const Widths& widths) {
  if (std::ssize(widths) != x->rank()) {
    fail(ErrorKind::InvalidArgument, "{} needs {} pair(s) of widths, but got {}", ir::type_of(x),
         x->rank(), widths.size());
  }
  Dims before;
  Dims after;
  for (const auto& [low, high] : widths) {
    if (std::min(low, high) < 0 || std::max(low, high) > INT32_MAX) {
      fail(ErrorKind::InvalidArgument, "the widths ({}, {}) are negative or too large", low, high);
    }
    before.emplace_back(low);
    after.emplace_back(high);
  }
  return {before, after};
}

ops::Border border_of(PadMode mode) {
  switch (mode) {
    case PadMode::Edge: return ops::Border::Edge;
    case PadMode::Reflect: return ops::Border::Reflect;
    case PadMode::Wrap: return ops::Border::Wrap;
  }
  fail(ErrorKind::InvalidArgument, "{} is not a PadMode", static_cast<int>(mode));
}

/// Throws unless `x` can be repeated by each of `counts` in turn.
void check_counts(const Value& x, Shape counts) {
  if (std::ranges::any_of(counts, [](int64_t count) { return count < 0; })) {
    fail(ErrorKind::InvalidArgument, "cannot repeat {} {} times", ir::type_of(x), list_of(counts));
  }
  counts.push_back(decide_value(x->element_count()));
  detail::checked_dims(counts);
}

Value rolled(const Value& x, int64_t shift, int axis) {
  const int64_t extent = decide_value(x->dim(axis));
  if (extent == 0 || shift % extent == 0) return x;
  const int64_t cut = -(shift % extent);
  return ir::concat({ops::slice(x, axis, cut, {}), ops::slice(x, axis, {}, cut)}, axis);
}

Value flattened(const Value& x) { return ops::merge_axes(x, 0, x->rank()); }

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  return derive("reshape", x,
                [&](const Value& v) { return ir::reshape(v, infer_shape(v, shape)); });
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  return derive("transpose", x, [&](const Value& v) {
    std::vector<int> order = resolve(axes, v);
    if (!axes.list()) std::ranges::reverse(order);
    return ir::permute(v, std::move(order));
  });
}

Tensor swap_axes(const Tensor& x, int a, int b) {
  return derive("swap_axes", x, [&](const Value& v) { return ops::swap_axes(v, a, b); });
}

Tensor move_axis(const Tensor& x, int from, int to) {
  return derive("move_axis", x, [&](const Value& v) { return ops::move_axis(v, from, to); });
}

Tensor flatten(const Tensor& x, int first, int last) {
  return derive("flatten", x, [&](Value v) {
    if (v->rank() == 0) v = flattened(v);
    if (resolve(first, v) > resolve(last, v)) {
      fail(ErrorKind::InvalidArgument, "axis {} of {} comes after axis {}", first, ir::type_of(v),
           last);
    }
    return ops::merge_axes(v, resolve(first, v), resolve(last, v) + 1);
  });
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return derive("broadcast_to", x,
                [&](const Value& v) { return ops::broadcast_to(v, detail::checked_dims(shape)); });
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  return derive("squeeze", x, [&](const Value& v) {
    std::vector<int> dropped = resolve(axes, v);
    if (!axes.list()) std::erase_if(dropped, [&](int axis) { return v->dim(axis) != 1; });
    return ops::squeeze(v, dropped);
  });
}

Tensor unsqueeze(const Tensor& x, int axis) {
  return derive("unsqueeze", x, [&](const Value& v) { return ops::unsqueeze(v, axis); });
}

Tensor slice(const Tensor& x, int axis, std::optional<int64_t> start, std::optional<int64_t> stop,
             int64_t step) {
  return derive("slice", x, [&](const Value& v) { return ops::slice(v, axis, start, stop, step); });
}

Tensor flip(const Tensor& x, const Axes& axes) {
  return derive("flip", x, [&](Value v) {
    for (const int axis : resolve(axes, v)) v = ops::slice(v, axis, {}, {}, -1);
    return v;
  });
}

Tensor roll(const Tensor& x, int64_t shift, std::optional<int> axis) {
  return derive("roll", x, [&](const Value& v) {
    if (axis) return rolled(v, shift, resolve(*axis, v));
    return ir::reshape(rolled(flattened(v), shift, 0), v->shape());
  });
}

Tensor tile(const Tensor& x, const Shape& counts) {
  return derive("tile", x, [&](Value v) {
    check_counts(v, counts);
    while (v->rank() < std::ssize(counts)) v = ops::unsqueeze(v, 0);
    int axis = v->rank() - static_cast<int>(counts.size());
    for (const int64_t count : counts) v = ops::tile(v, axis++, count);
    return v;
  });
}

Tensor repeat(const Tensor& x, int64_t count, std::optional<int> axis) {
  return derive("repeat", x, [&](const Value& v) {
    check_counts(v, {count});
    return axis ? ops::repeat_each(v, resolve(*axis, v), count)
                : ops::repeat_each(flattened(v), 0, count);
  });
}

Tensor diagonal(const Tensor& x, int64_t offset) {
  return derive("diagonal", x, [&](const Value& v) {
    if (v->rank() < 2) {
      fail(ErrorKind::InvalidArgument, "expected at least 2 axes, but got {}", ir::type_of(v));
    }
    const int64_t rows = decide_value(v->dim(-2));
    const int64_t columns = decide_value(v->dim(-1));
    const int64_t row = -std::clamp<int64_t>(offset, -rows, 0);
    const int64_t column = std::clamp<int64_t>(offset, 0, columns);
    const int64_t length = std::min(rows - row, columns - column);
    const Value flat = ops::merge_axes(v, v->rank() - 2, v->rank());
    return ops::narrow(flat, -1, length > 0 ? row * columns + column : 0, length, columns + 1);
  });
}

Tensor tril(const Tensor& x, int64_t diagonal) {
  return derive("tril", x,
                [&](const Value& v) { return ops::triangle(v, ops::Triangle::Lower, diagonal); });
}

Tensor triu(const Tensor& x, int64_t diagonal) {
  return derive("triu", x,
                [&](const Value& v) { return ops::triangle(v, ops::Triangle::Upper, diagonal); });
}

Tensor pad(const Tensor& x, const Widths& widths, Number value) {
  return derive("pad", {x, value}, [&](const Values& in) {
    const auto [before, after] = checked_widths(in[0], widths);
    return ir::pad(in[0], before, after, detail::convert(in[1], x.dtype())->attributes().scalar);
  });
}

Tensor pad(const Tensor& x, const Widths& widths, PadMode mode) {
  return derive("pad", x, [&](Value v) {
    const auto [before, after] = checked_widths(v, widths);
    for (int axis = 0; axis < x.rank(); ++axis) {
      v = ops::pad_with_copies(v, axis, before[axis], after[axis], border_of(mode));
    }
    return v;
  });
}

Tensor concat(const std::vector<Tensor>& pieces, int axis) {
  return derive("concat", {pieces.begin(), pieces.end()}, [&](const Values& in) {
    return ir::concat(detail::promote(in), resolve(axis, in.front()));
  });
}

Tensor stack(const std::vector<Tensor>& pieces, int axis) {
  return derive("stack", {pieces.begin(), pieces.end()}, [&](const Values& in) {
    Values layers;
    for (const Value& piece : detail::promote(in)) {
      if (piece->shape() != in.front()->shape()) {
        fail(ErrorKind::InvalidArgument, "the shapes {} and {} differ",
             to_string(in.front()->shape()), to_string(piece->shape()));
      }
      layers.push_back(ops::unsqueeze(piece, axis));
    }
    return ir::concat(layers, resolve(axis, layers.front()));
  });
}

std::vector<Tensor> split(const Tensor& x, int64_t count, int axis) {
  const int64_t extent = x.shape()[ops::normalise_axis("split", axis, x.rank())];
  if (count < 1 || extent % count != 0) {
    fail(ErrorKind::InvalidArgument, "split: axis {} of {} does not divide into {} pieces", axis,
         list_of(x.shape()), count);
  }
  constexpr int64_t kMaxPieces = 1'000'000;  // An empty axis divides into any number.
  if (count > kMaxPieces) {
    fail(ErrorKind::Unsupported, "split: {} pieces are more than the limit of {}", count,
         kMaxPieces);
  }
  const int64_t length = extent / count;
  std::vector<Tensor> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    pieces.push_back(slice(x, axis, i * length, (i + 1) * length));
  return pieces;
}

std::vector<Tensor> split_at(const Tensor& x, const std::vector<int64_t>& positions, int axis) {
  ops::normalise_axis("split_at", axis, x.rank());
  std::vector<Tensor> pieces;
  std::optional<int64_t> start;
  for (const int64_t stop : positions)
    pieces.push_back(slice(x, axis, std::exchange(start, stop), stop));
  pieces.push_back(slice(x, axis, start, std::nullopt));
  return pieces;
}

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  return derive("take", {x, indices},
                [&](const Values& in) { return ir::gather(in[0], in[1], resolve(axis, in[0])); });
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  return derive("take_along_axis", {x, indices}, [&](const Values& in) {
    return gather_elements(in[0], in[1], resolve(axis, in[0]));
  });
}

}  // namespace weft
