// The ops that give views in NumPy. An assignment to a view writes through to its base.
#pragma once

#include <weft/ops.h>

namespace weft::python::views {

/// A view, unless the subscript has an array in it or picks one element.
Tensor at(const Tensor& x, std::vector<Index> indices);
/// A view, unless it joins axes of a view that is not contiguous.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor squeeze(const Tensor& x, const Axes& axes);
Tensor unsqueeze(const Tensor& x, int axis);
Tensor transpose(const Tensor& x, const Axes& axes);
Tensor swap_axes(const Tensor& x, int a, int b);
Tensor move_axis(const Tensor& x, int from, int to);
Tensor flip(const Tensor& x, const Axes& axes);
std::vector<Tensor> split(const Tensor& x, int64_t count, int axis);
std::vector<Tensor> split_at(const Tensor& x, const std::vector<int64_t>& positions, int axis);

}  // namespace weft::python::views
