#include "ops/conv_transpose.h"

#include "base/error.h"
#include "ops/rearrange.h"

namespace weft::ops {
namespace {

constexpr int kFirstSpatialAxis = 2;  // After batch and channel.

/// The transposed convolution before any cropping. Output positions that are equal modulo the
/// strides see the same taps, so each such phase is a plain convolution. They all run as one, with
/// the phases as channels, and no multiplication is spent on the zeros between inputs.
Value uncropped_transpose(const Value& x, Value filters, const Sliding& window, int64_t groups) {
  const auto count = x->rank() - kFirstSpatialAxis;
  const Dim outputs = filters->dim(1) * groups;
  Sliding sliding;
  std::vector<int> phase_axes;
  std::vector<int> tap_axes;
  filters = split_axis(filters, 0, {groups, filters->dim(0) / groups});
  for (int i = 0; i < count; ++i) {
    const int axis = 3 + 2 * i;
    const int64_t stride = window.strides[i];
    const Dim span = (filters->dim(axis) - 1) * window.dilations[i] + 1;
    const Dim taps = ceil_div(span, stride);
    filters = narrow(space_out(filters, axis, window.dilations[i], 0), axis, 0, span);
    filters = flip(split_axis(pad_to(filters, axis, taps * stride, 0), axis, {taps, stride}), axis);
    tap_axes.push_back(axis);
    phase_axes.push_back(axis + 1);
    sliding.pad_before.push_back(taps - 1);
  }
  sliding.pad_after = sliding.pad_before;
  std::vector<int> order{0, 2};  // Group, output, phases..., input, taps...
  order.insert(order.end(), phase_axes.begin(), phase_axes.end());
  order.push_back(1);
  order.insert(order.end(), tap_axes.begin(), tap_axes.end());
  Value y = conv(x, merge_axes(ir::permute(filters, order), 0, 2 + count), sliding, groups);

  y = split_axis(y, 1, joined({outputs}, to_dims(window.strides)));
  for (int i = 0; i < count; ++i) {
    y = merge_axes(move_axis(y, kFirstSpatialAxis, kFirstSpatialAxis + count), 1 + count,
                   3 + count);
  }
  return y;
}

}  // namespace

Value conv_transpose(const Value& x, const Value& filters, const Sliding& window, int64_t groups) {
  if (groups < 1 || filters->rank() != x->rank() || !decide_equal(x->dim(1), filters->dim(0)) ||
      !decide_equal(x->dim(1) % groups, 0)) {
    fail(ErrorKind::InvalidArgument, "weights {} in {} group(s) do not fit the input {}",
         ir::type_of(filters), groups, ir::type_of(x));
  }
  const Value y = uncropped_transpose(x, filters, window, groups);
  Dims before(y->rank());
  Dims after(y->rank());
  for (int axis = kFirstSpatialAxis; axis < x->rank(); ++axis) {
    const int i = axis - kFirstSpatialAxis;
    const Dim whole =
        (x->dim(axis) - 1) * window.strides[i] + (filters->dim(axis) - 1) * window.dilations[i] + 1;
    before[axis] = -window.pad_before[i];
    after[axis] = whole - window.pad_after[i] - y->dim(axis);
  }
  return pad_or_crop(y, before, after, 0);
}

}  // namespace weft::ops
