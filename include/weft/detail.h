/// Tensor internals for language bindings: write-through views and autodiff state. Not public API.
#pragma once

#include <weft/tensor.h>

#include <functional>

namespace weft::detail {

/// How a view is taken from its base, and how it is put back.
struct Lens {
  std::function<Tensor(const Tensor& base)> read;
  std::function<Tensor(const Tensor& base, const Tensor& view)> write;
  /// Whether the view is one row-major run of the base's elements.
  bool is_contiguous = true;
};

/// `lens.read(base)`, as a tensor whose assignments also reach `base`, for as long as that lives.
/// Like any result, it keeps its value when `base` is assigned.
Tensor view_of(const Tensor& base, Lens lens);
/// The same for all of `base`.
Tensor view_of(const Tensor& base);
/// What an update such as `+=` starts from: `x`, or for a view the elements that its base has now.
Tensor latest(const Tensor& x);
/// Whether `x` is not a view, or is a view made only of contiguous lenses.
bool is_contiguous(const Tensor& x);

/// Makes `x` a leaf: a later `grad` does not look at the ops that computed it.
void start_afresh(const Tensor& x);
/// Whether a gradient that this thread is taking could flow through `x`.
bool is_differentiated(const Tensor& x);

}  // namespace weft::detail
