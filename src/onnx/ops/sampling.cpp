#include "onnx/ops/sampling.h"

#include "graph/ops/scatter.h"

namespace weft::onnx {
namespace {

/// Combines each tap of `a` with each tap of `b`; both are [R, points, taps].
Value cross_taps(Op op, const Value& a, const Value& b) {
  return merge_axes(ops::apply(op, {ops::unsqueeze(a, 3), ops::unsqueeze(b, 2)}), 2, 4);
}

/// Keys' cubic kernel, with a = -0.75.
Value cubic_weight(const Value& distance) {
  const Value to_one = sub(distance, 1);
  const Value to_two = sub(distance, 2);
  const Value near = sub(mul(sub(mul(distance, 1.25), 1), distance), 1);
  return mul(to_one, where(ops::less(distance, 1), near, mul(mul(to_two, to_two), -0.75)));
}

Value reflected(const Value& index, const Dim& extent, bool at_edge) {
  const int repeated = at_edge ? 1 : 0;
  const Dim period = (extent - 1 + repeated) * 2;
  const Value phase =
      ops::apply(Op::Rem, {maximum(index, sub(-repeated, index)), position_value(period)});
  return minimum(phase, sub(position_value(period - repeated), phase));
}

Value grid_sample(Call& call) {
  const Value& x = call[0];
  const Value& grid = call[1];
  check_rank(x, 3);
  check_rank(grid, x->rank(), x->rank());
  const int count = x->rank() - 2;
  const Dims places = extents(grid, 1, count + 1);
  check_shape("the grid", grid, joined(joined({x->dim(0)}, places), {count}));

  const bool corners = call.flag("align_corners");
  const std::string_view mode =
      call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  Sampler sampler;
  if (mode == "nearest") sampler.taps = 1;
  if (mode.ends_with("cubic")) sampler.taps = 4;
  if (padding == "border") sampler.outside = Outside::Border;
  if (padding == "reflection") {
    sampler.outside = corners ? Outside::ReflectAtCentre : Outside::ReflectAtEdge;
  }

  const Value images = sampler.taps == 1 ? widened(x) : interpolable(x);
  const DType precision = images->dtype() == DType::F64 ? DType::F64 : widened(grid)->dtype();
  const Value points = add(ir::cast(merge_axes(grid, 1, count + 1), precision), 1);
  Values coordinates;
  for (int i = 0; i < count; ++i) {
    const Value span = ir::full({}, x->dim(2 + i) - (corners ? 1 : 0), points->dtype());
    const Value twice = mul(entry(points, 2, count - 1 - i), span);
    coordinates.push_back(mul(corners ? twice : sub(twice, 1), 0.5));
  }
  const Value y = sampler.sample(images, coordinates);
  return ir::cast(split_axis(move_axis(y, 2, 1), 2, places), x->dtype());
}

Value affine_grid(Call& call) {
  const Dims size = call.shape(1);
  if (size.size() != 5) check_count("size", size.size(), 4);
  const Dims places(size.begin() + 2, size.end());
  const auto count = static_cast<int>(places.size());
  check_shape("theta", call[0], {size[0], count, count + 1});
  const Value theta = split_axis(widened(call[0]), 0, joined({size[0]}, Dims(count, 1)));
  const DType dtype = theta->dtype();
  const bool corners = call.flag("align_corners");
  Value grid = entry(theta, -1, count);
  for (int i = 0; i < count; ++i) {
    const Value twice = mul(ir::iota(joined(places, {1}), i, dtype), 2);
    const Value span = ir::full({}, corners ? max(places[i] - 1, 1) : places[i], dtype);
    const Value coordinate = div(sub(twice, ir::full({}, places[i] - 1, dtype)), span);
    grid = add(grid, mul(coordinate, entry(theta, -1, count - 1 - i)));
  }
  return ir::cast(grid, call[0]->dtype());
}

Value roi_align(Call& call) {
  const Value x = widened(call[0]);
  check_rank(x, 4, 4);
  const Dim count = call[2]->element_count();
  check_shape("rois", call[1], {count, 4});
  const Dims bins{call.integer("output_height", 1), call.integer("output_width", 1)};
  const bool takes_max = call.choice("mode", {"avg", "max"}) == "max";
  const bool centred = call.choice("coordinate_transformation_mode",
                                   {"half_pixel", "output_half_pixel"}) == "half_pixel" &&
                       call.opset() >= 16;
  const Value boxes = sub(mul(widened(call[1]), call.real("spatial_scale", 1)), centred ? 0.5 : 0);
  const auto start = [&](int i) { return ops::narrow(boxes, 1, 1 - i, 1); };
  const auto bin_size = [&](int i) {
    const Value length = sub(ops::narrow(boxes, 1, 3 - i, 1), start(i));
    return div(centred ? length : maximum(length, 1), ir::full({}, bins[i], x->dtype()));
  };

  // Without a ratio, a bin has a sample for each pixel, so the largest region sets the grid's size.
  const int64_t ratio = call.integer("sampling_ratio", 0);
  const auto samples = [&](int i) {
    return ratio > 0 ? ir::full({1, 1}, ratio, x->dtype()) : unary(Op::Ceil, bin_size(i));
  };
  const Value most = ops::reduce(Op::Max, maximum(samples(0), samples(1)), {0, 1}, false);
  const Dim side = ratio > 0 ? Dim(ratio) : call.count(maximum(ir::cast(most, DType::I32), 1));
  const auto counter = [&](int axis) {
    return merge_axes(ir::iota(joined(bins, {side, side}), axis, x->dtype()), 0, 4);
  };
  Values coordinates;
  Value counts = ir::full({}, Scalar(true));  // Points over a pixel from the image count as zero.
  for (int i = 0; i < 2; ++i) {
    // Spare points of the grid repeat the last sample, which leaves a maximum as it is.
    const Value sample = minimum(counter(2 + i), sub(samples(i), 1));
    const Value at = add(add(start(i), mul(counter(i), bin_size(i))),
                         div(mul(add(sample, 0.5), bin_size(i)), maximum(samples(i), 1)));
    const Value extent = ir::full({}, x->dim(2 + i), x->dtype());
    const Value is_sample =
        takes_max ? ops::less(0, samples(i)) : ops::less(counter(2 + i), samples(i));
    counts = both(counts, both(is_sample, ops::equal(at, clamp(at, -1, extent))));
    coordinates.push_back(clamp(at, 0, sub(extent, 1)));
  }
  const Value terms = Sampler().terms(x, ops::checked_indices(call[2], x->dim(0)), coordinates);
  const Value binned = ir::reshape(where(split_axis(counts, 1, {counts->dim(1), 1, 1}), terms, 0),
                                   {count, bins[0], bins[1], side * side * 4, x->dim(1)});
  // ONNX takes the maximum of the weighted terms, not of their sums.
  const Value y = takes_max ? ops::reduce(Op::Max, binned, {3}, false)
                            : div(ops::reduce(Op::Add, binned, {3}, false),
                                  along_axis(maximum(mul(samples(0), samples(1)), 1), 0, 4));
  return ir::cast(move_axis(y, 3, 1), call[0]->dtype());
}

/// [regions, bins, extent]: which pixels along one axis each bin covers. `first` and `last` are
/// [regions, 1, 1].
Value bin_members(const Value& first, const Value& last, int64_t bins, const Dim& extent) {
  const Value width = div(maximum(add(sub(last, first), 1), 1), bins);
  const Value bin = ir::iota({bins, 1}, 0, first->dtype());
  const Value pixel = sub(ir::iota({extent}, 0, first->dtype()), first);
  return both(ops::less_equal(unary(Op::Floor, mul(bin, width)), pixel),
              ops::less(pixel, unary(Op::Ceil, mul(add(bin, 1), width))));
}

/// A maximum over a rectangle is one along its rows, and then one along its columns.
Value max_roi_pool(Call& call) {
  check_rank(call[0], 4, 4);
  check_rank(call[1], 2, 2);
  check_shape("rois", call[1], {call[1]->dim(0), 5});
  const std::vector<int64_t> bins = call.integers("pooled_shape");
  check_count("pooled_shape", bins.size(), 2);
  const auto corner = [&](int column) {  // Halves round away from zero.
    const Value at =
        mul(along_axis(widened(entry(call[1], 1, column)), 0, 3), call.real("spatial_scale", 1));
    return mul(unary(Op::Floor, add(unary(Op::Abs, at), 0.5)), ops::sign(at));
  };
  Value y = ir::gather(call[0], ir::cast(entry(call[1], 1, 0), DType::I64), 0);
  for (int i = 1; i >= 0; --i) {
    const Value members = split_axis(bin_members(corner(2 - i), corner(4 - i), bins[i], y->dim(3)),
                                     0, {y->dim(0), 1, 1});
    const Value peak = ops::reduce(
        Op::Max, where(members, ops::unsqueeze(y, 3), Scalar::lowest(y->dtype())), {4}, false);
    y = ops::swap_axes(where(ops::reduce(Op::Max, members, {4}, false), peak, 0), 2, 3);
  }
  return y;
}

}  // namespace

Value interpolable(const Value& x) {
  if (is_float(x->dtype())) return widened(x);
  return ir::cast(x, size_of(x->dtype()) < 4 ? DType::F32 : DType::F64);
}

Value Sampler::terms(const Value& images, const Value& chosen, const Values& coordinates) const {
  Value position = along_axis(ir::cast(chosen, DType::I32), 0, 3);
  Value weight = ir::full({1, 1, 1}, 1, coordinates.front()->dtype());
  Value inside = ir::full({1, 1, 1}, Scalar(true));
  for (int i = 0; i < std::ssize(coordinates); ++i) {
    const Dim& extent = images->dim(2 + i);
    const Value at = ops::unsqueeze(coordinates[i], 2);
    const Value base = unary(taps == 1 ? Op::Round : Op::Floor, at);
    const Value offset = sub(ir::iota({taps}, 0, at->dtype()), (taps - 1) / 2);
    // Abs would have no slope for a point that lies right on an element.
    const Value ahead = sub(sub(at, base), offset);
    const Value distance = where(ops::less(0, offset), unary(Op::Neg, ahead), ahead);
    weight = cross_taps(Op::Mul, weight, taps == 4 ? cubic_weight(distance) : sub(1, distance));

    Value index = ir::cast(add(base, offset), DType::I32);
    if (outside == Outside::ReflectAtCentre || outside == Outside::ReflectAtEdge) {
      index = reflected(index, extent, outside == Outside::ReflectAtEdge);
    }
    const Value nearest = clamp(index, 0, position_value(extent - 1));
    inside = cross_taps(Op::And, inside, ops::equal(index, nearest));
    position = cross_taps(Op::Add, mul(position, position_value(extent)), nearest);
  }
  const Value pixels = merge_axes(move_axis(images, 1, -1), 0, images->rank() - 1);
  Value terms = ir::gather(pixels, position, 0);
  if (taps > 1) terms = mul(terms, ir::cast(ops::unsqueeze(weight, 3), terms->dtype()));
  return outside == Outside::Zeros ? where(ops::unsqueeze(inside, 3), terms, 0) : terms;
}

Value Sampler::sample(const Value& images, const Values& coordinates) const {
  const Value all = terms(images, ir::iota({images->dim(0)}, 0, DType::I32), coordinates);
  return taps == 1 ? entry(all, 2, 0) : ops::reduce(Op::Add, all, {2}, false);
}

OpTable sampling_ops() {
  return {
      {"AffineGrid", affine_grid},
      {"GridSample", grid_sample},
      {"MaxRoiPool", max_roi_pool},
      {"RoiAlign", roi_align, "With `sampling_ratio` 0, the largest region's size is read back"},
  };
}

}  // namespace weft::onnx
