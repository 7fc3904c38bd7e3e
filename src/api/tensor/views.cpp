#include <algorithm>

#include "api/tensor/axes.h"
#include "api/tensor/expression.h"
#include "api/tensor/promotion.h"
#include "base/error.h"
#include "base/text.h"

namespace weft {
namespace {

using api::derive;
using api::resolve;
using ir::Value;
using ir::Values;

Dims infer_shape(const Value& x, const Shape& shape) {
  const auto open = std::ranges::find(shape, -1) - shape.begin();
  if (open == std::ssize(shape)) return api::checked_dims(shape);
  if (std::ranges::count_if(shape, [](int64_t extent) { return extent < 0; }) == 1) {
    Shape known = shape;
    known[open] = 1;
    Dims dims = api::checked_dims(known);
    const Dim rest = product(dims);
    if (rest != 0 && x->element_count() % rest == 0) {
      dims[open] = x->element_count() / rest;
      return dims;
    }
  }
  fail(ErrorKind::InvalidArgument, "{} cannot take the shape {}", ir::type_of(x), list_of(shape));
}

/// One gather from the flattened data. With `axis` outermost, a position is in range, and counts
/// from the end, just when its index does.
Value gather_elements(const Value& data, const Value& indices, int axis) {
  if (!is_integer(indices->dtype()) || indices->rank() != data->rank()) {
    fail(ErrorKind::InvalidArgument,
         "indices into {} must be integers of the same rank, but are {}", ir::type_of(data),
         ir::type_of(indices));
  }
  const Dim& extent = data->dim(axis);
  Dims lanes = data->shape();
  lanes[axis] = 1;
  std::vector<int> axis_first = axis_range(0, data->rank());
  std::rotate(axis_first.begin(), axis_first.begin() + axis, axis_first.begin() + axis + 1);
  const Value flat = ir::reshape(ir::permute(data, axis_first), {data->element_count()});

  // Clamped to just outside the axis, so that a huge index cannot wrap into it.
  const DType wide = is_unsigned(indices->dtype()) ? DType::U64 : DType::I64;
  const Value capped = ops::minimum(ir::cast(indices, wide), ir::full({}, extent, wide));
  const Value rows =
      ops::maximum(ir::cast(capped, DType::I64), ir::full({}, -extent - 1, DType::I64));
  ops::broadcast_shapes("take_along_axis", lanes, indices->shape());
  const Value lane = ir::reshape(ir::iota({product(lanes)}, 0, DType::I64), lanes);
  const Value starts = ops::mul(rows, ir::full({}, product(lanes), DType::I64));
  return ir::gather(flat, ops::add(starts, lane), 0);
}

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

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return derive("broadcast_to", x,
                [&](const Value& v) { return ops::broadcast_to(v, api::checked_dims(shape)); });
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

Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& widths, Number value) {
  return derive("pad", {x, value}, [&](const Values& in) {
    Dims before;
    Dims after;
    for (const auto& [low, high] : widths) {
      if (std::min(low, high) < 0 || std::max(low, high) > INT32_MAX) {
        fail(ErrorKind::InvalidArgument, "the widths ({}, {}) are negative or too large", low,
             high);
      }
      before.emplace_back(low);
      after.emplace_back(high);
    }
    return ir::pad(in[0], before, after, api::convert(in[1], x.dtype())->attributes().scalar);
  });
}

Tensor concat(const std::vector<Tensor>& pieces, int axis) {
  return derive("concat", {pieces.begin(), pieces.end()}, [&](const Values& in) {
    return ir::concat(api::promote(in), resolve(axis, in.front()));
  });
}

Tensor stack(const std::vector<Tensor>& pieces, int axis) {
  return derive("stack", {pieces.begin(), pieces.end()}, [&](const Values& in) {
    Values layers;
    for (const Value& piece : api::promote(in)) {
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
  const int64_t length = extent / count;
  std::vector<Tensor> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    pieces.push_back(slice(x, axis, i * length, (i + 1) * length));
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
