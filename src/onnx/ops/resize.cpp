// Resize and Upsample. Resizing is separable: it goes one axis at a time, through tables of indices
// and weights. The tables are constants for static sizes, and else the device computes them.
#include <algorithm>
#include <cmath>

#include "onnx/ops/sampling.h"
#include "onnx/tabulate.h"

namespace weft::onnx {
namespace {

/// A filter with more taps is a reduction over them, and not a sum of as many terms.
constexpr int64_t kMaxUnrolledTaps = 8;
constexpr int64_t kExactInFloat32 = 1 << 24;

Value real(const Dim& size) { return ir::full({}, size, DType::F64); }

/// Beyond the ends of an axis lie the elements at its ends.
Value clamped(const Value& positions, const Dim& extent) {
  return clamp(positions, 0, ir::full({}, extent - 1, DType::I32));
}

/// A gather of `positions` that were clamped, which symbolic bounds could not prove in range.
Value gather_within(const Value& x, const Value& positions, int axis) {
  const int count = positions->rank();
  const Value rows = ir::gather_unchecked(move_axis(x, axis, 0), positions);
  return ir::permute(rows, ops::joined_axes({axis_range(count, count + axis), axis_range(0, count),
                                             axis_range(count + axis, rows->rank())}));
}

Value share_of(const Value& weight, const Value& total) {
  return where(ops::equal(total, 0), 0, div(weight, total));
}

/// An element with no weight is out of reach, so its infinity must not make a NaN.
Value unless_zero(const Value& factors, const Value& term) {
  return where(ops::equal(factors, 0), 0, term);
}

/// How one axis is resized.
struct AxisResize {
  int axis;
  Dim length;
  /// A float64 scalar. Null if the scale is the ratio of the lengths.
  Value scale;
  // The region of interest, as fractions of the input.
  Value start = real(0);
  Value end = real(1);
};

class Resizer {
 public:
  explicit Resizer(Call& call) : call_(call) {
    if (call.opset() < 11) coordinates_ = "asymmetric";
    if (mode_ == "bilinear") mode_ = "linear";  // Its name before opset 7.
  }

  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }

  Value resize(const std::vector<AxisResize>& resizings) {
    const DType dtype = call_[0]->dtype();
    Value x = call_[0];
    if (mode_ != "nearest") x = interpolable(x);
    for (const AxisResize& resizing : resizings) x = resize_axis(x, resizing);
    if (is_float(x->dtype()) && !is_float(dtype)) {
      x = clamp(unary(Op::Round, x), Scalar::lowest(dtype), Scalar::highest(dtype));
    }
    return ir::cast(x, dtype);
  }

 private:
  Value resize_axis(const Value& x, const AxisResize& resizing) {
    const int axis = resizing.axis;
    const Dim& extent = x->dim(axis);
    if (extent == 0 && resizing.length != 0) {
      fail(ErrorKind::InvalidArgument, "axis {} of {} cannot become {} long", axis, ir::type_of(x),
           resizing.length.to_string());
    }
    if (resizing.length == 0) return ops::narrow(x, axis, 0, 0);
    if (const auto count = repetitions(extent, resizing)) return ops::repeat_each(x, axis, *count);

    const Value scale =
        resizing.scale ? resizing.scale : div(real(max(resizing.length, 1)), real(extent));
    const Value sources = source_coordinates(extent, resizing);
    Value y = mode_ == "nearest" ? nearest(x, axis, sources, scale)
                                 : interpolated(x, axis, sources, scale);
    if (!crops()) return y;
    const Value inside = ops::equal(sources, clamp(sources, 0, real(extent - 1)));
    return where(along_axis(table(inside), axis, x->rank()), y, outside_);
  }

  /// `list` as a constant if it can be one. Otherwise it gets a kernel of its own, which keeps
  /// float64 out of those that touch the image.
  Value table(const Value& list) {
    return list->known_at_load() ? call_.constant(tabulate({list}, call_.budget()).front())
                                 : ir::materialise(list);
  }

  /// How often each element repeats, if the resize only repeats elements. That case needs no table.
  std::optional<int64_t> repetitions(const Dim& extent, const AxisResize& resizing) const {
    const std::optional<int64_t> count = (resizing.length / extent).constant();
    if (!count || resizing.length != extent * *count || crops() ||
        (resizing.scale && resizing.scale->constant() != Scalar(static_cast<double>(*count)))) {
      return std::nullopt;
    }
    if (*count == 1) return count;
    const bool centred = coordinates_.find("half_pixel") != std::string_view::npos &&
                         coordinates_ != "tf_half_pixel_for_nn";
    const bool floors = call_.opset() < 11 || rounding_ == "floor";
    const bool repeats =
        centred ? rounding_.starts_with("round") : coordinates_ == "asymmetric" && floors;
    return mode_ == "nearest" && repeats ? count : std::nullopt;
  }

  /// Where in the input each output element lies.
  Value source_coordinates(const Dim& extent, const AxisResize& resizing) const {
    const Value size = real(extent);
    const Value length = real(resizing.length);
    const Value last = real(extent - 1);
    const Value at = ir::iota({resizing.length}, 0, DType::F64);
    const Value centre = add(at, 0.5);
    // A point on an element, or halfway between two, must stay exactly there. So lengths divide
    // last, and a quotient by a scale keeps no more digits than the float32 scale has.
    const auto shrunk = [&](const Value& x) {
      if (!resizing.scale) return div(mul(x, size), length);
      return ir::cast(ir::cast(div(x, resizing.scale), DType::F32), DType::F64);
    };
    if (coordinates_ == "asymmetric") return shrunk(at);
    if (coordinates_ == "tf_half_pixel_for_nn") return shrunk(centre);
    if (coordinates_ == "half_pixel") return sub(shrunk(centre), 0.5);
    if (coordinates_ == "half_pixel_symmetric") {
      return add(shrunk(sub(centre, div(length, 2))), div(last, 2));
    }
    const Value is_lone = ops::equal(length, 1);
    if (coordinates_ == "pytorch_half_pixel") return where(is_lone, 0, sub(shrunk(centre), 0.5));
    const Value width = mul(last, sub(resizing.end, resizing.start));
    const Value spread = div(mul(at, width), sub(length, 1));
    return add(mul(last, resizing.start), where(is_lone, mul(width, crops() ? 0.5 : 0), spread));
  }

  Value nearest(const Value& x, int axis, const Value& sources, const Value& scale) {
    const Value moved = add(sources, rounding_ == "round_prefer_floor"  ? -0.5
                                     : rounding_ == "round_prefer_ceil" ? 0.5
                                                                        : 0);
    const bool up = rounding_ == "ceil" || rounding_ == "round_prefer_floor";
    const Value rounded = call_.opset() < 11 ? where(ops::less(scale, 1), unary(Op::Ceil, sources),
                                                     unary(Op::Floor, sources))
                                             : unary(up ? Op::Ceil : Op::Floor, moved);
    const Value positions = table(clamped(ir::cast(rounded, DType::I32), x->dim(axis)));
    return positions->known_at_load() ? ir::gather(x, positions, axis)
                                      : gather_within(x, positions, axis);
  }

  Value filter(const Value& distance) const {
    const Value d = unary(Op::Abs, distance);
    if (mode_ == "linear") return maximum(sub(1, d), 0);
    const Value inner = add(mul(mul(sub(mul(d, cubic_a_ + 2), cubic_a_ + 3), d), d), 1);
    const Value outer = mul(sub(mul(add(mul(sub(d, 5), d), 8), d), 4), cubic_a_);
    return where(ops::less_equal(d, 1), inner, where(ops::less(d, 2), outer, 0));
  }

  /// The filter's weight for the element at `position`, which is `distance` from the source.
  Value weight_at(const Value& position, const Value& distance, const Dim& extent) const {
    const Value weight = filter(distance);
    return exclude_outside_ ? where(ops::equal(position, clamped(position, extent)), weight, 0)
                            : weight;
  }

  Value interpolated(const Value& x, int axis, const Value& sources, const Value& scale) {
    const Value sharpness = call_.folded(antialias_ ? minimum(scale, 1) : real(1));
    const Dim reach = call_.dim(unary(Op::Ceil, div(mode_ == "linear" ? 1 : 2, sharpness)));
    const bool unrolls = sources->known_at_load() && x->dim(axis).constant() &&
                         2 * reach.bounds().max <= kMaxUnrolledTaps;
    return unrolls ? sum_of_taps(x, axis, sources, sharpness, reach.offset())
                   : reduction_over_taps(x, axis, sources, sharpness, reach);
  }

  /// A term for each tap, with tables from the host.
  Value sum_of_taps(const Value& x, int axis, const Value& sources, const Value& sharpness,
                    int64_t reach) {
    Values positions;
    Values weights;
    Value total;
    for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
      const Value position = add(unary(Op::Floor, sources), tap);
      const Value distance = mul(sub(position, sources), sharpness);
      positions.push_back(ir::cast(position, DType::I32));
      weights.push_back(weight_at(positions.back(), distance, x->dim(axis)));
      total = total ? add(total, weights.back()) : weights.back();
    }
    Values lists;  // Three for each tap.
    for (size_t i = 0; i < weights.size(); ++i) {
      const Value shares = share_of(weights[i], total);
      lists.insert(lists.end(), {clamped(positions[i], x->dim(axis)), ir::cast(shares, x->dtype()),
                                 ops::equal(shares, 0)});
    }
    const std::vector<Array> tables = tabulate(lists, call_.budget());
    Value sum;
    for (size_t i = 0; i < tables.size(); i += 3) {
      const Value factors = along_axis(call_.constant(tables[i + 1]), axis, x->rank());
      Value term = mul(ir::gather(x, call_.constant(tables[i]), axis), factors);
      const bool has_zeros = std::ranges::count(tables[i + 2].bytes(), std::byte{1}) > 0;
      if (has_zeros) term = unless_zero(factors, term);
      sum = sum ? add(sum, term) : term;
    }
    return sum;
  }

  /// The tables have a row for each tap. A steep filter has many taps for few outputs, so they and
  /// the work stay proportional to the input.
  Value reduction_over_taps(const Value& x, int axis, const Value& sources, const Value& sharpness,
                            const Dim& reach) {
    const Dim& extent = x->dim(axis);
    // One kernel splits each source into its floor and its fraction, which need no float64.
    const DType dtype = extent.bounds().max < kExactInFloat32 ? x->dtype() : DType::F64;
    const Value floor = unary(Op::Floor, sources);
    const Value is_floor = ops::equal(ir::iota({2, 1}, 0, DType::I32), 0);
    const Value parts =
        ir::materialise(ir::cast(where(is_floor, floor, sub(sources, floor)), dtype));

    const Value taps =
        add(ir::iota({2 * reach, 1}, 0, DType::I32), ir::full({}, 1 - reach, DType::I32));
    const Value positions = add(ir::cast(entry(parts, 0, 0), DType::I32), taps);
    const Value distances = mul(sub(ir::cast(taps, dtype), entry(parts, 0, 1)),
                                call_.folded(ir::cast(sharpness, dtype)));
    const Value weights = ir::cast(weight_at(positions, distances, extent), x->dtype());
    const Value shares =
        ir::materialise(share_of(weights, ops::reduce(Op::Add, weights, {0}, true)));
    const Value factors =
        ir::reshape(shares, joined(shares->shape(), Dims(x->rank() - axis - 1, 1)));
    const Value samples = gather_within(x, clamped(positions, extent), axis);
    return ops::reduce(Op::Add, unless_zero(factors, mul(samples, factors)), {axis}, false);
  }

  Call& call_;
  std::string_view mode_ = call_.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  std::string_view coordinates_ =
      call_.choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  std::string_view rounding_ =
      call_.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  double cubic_a_ = call_.real("cubic_coeff_a", -0.75);
  double outside_ = call_.real("extrapolation_value", 0);
  bool antialias_ = call_.flag("antialias");
  bool exclude_outside_ = call_.flag("exclude_outside");
};

Value real_at(Call& call, const Value& list, size_t position) {
  const Value flat = merge_axes(list, 0, list->rank());
  return call.folded(ir::cast(entry(flat, 0, static_cast<int64_t>(position)), DType::F64));
}

std::vector<AxisResize> by_scales(Call& call, const std::vector<int>& axes, const Value& scales) {
  const Elements& listed = call.elements(scales);
  check_count("scales", listed.size(), axes.size());
  std::vector<AxisResize> resizings;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& extent = call[0]->dim(axes[i]);
    const Value scale = real_at(call, scales, i);
    if (const auto known = scale->constant()) {
      const double factor = known->as_double();
      if (!(factor > 0 && factor <= INT32_MAX)) {
        fail(ErrorKind::InvalidArgument, "scale {} is out of range", factor);
      }
      if (factor == std::floor(factor)) {
        resizings.push_back({axes[i], extent * known->as_int(), scale});
        continue;
      }
    }
    // The product is a float32, as in ONNX's shape inference: ten times 0.7 is seven.
    const Value length = mul(ir::full({}, extent, DType::F32), ir::cast(scale, DType::F32));
    resizings.push_back({axes[i], call.dim(ir::cast(length, DType::I64)), scale});
  }
  return resizings;
}

std::vector<AxisResize> by_sizes(Call& call, const std::vector<int>& axes,
                                 std::string_view policy) {
  const Dims sizes = call.shape(3);
  check_count("sizes", sizes.size(), axes.size());
  std::vector<AxisResize> resizings;
  for (size_t i = 0; i < axes.size(); ++i) resizings.push_back({axes[i], sizes[i]});
  if (policy == "stretch") return resizings;

  Value scale;
  for (const AxisResize& resizing : resizings) {
    const Value ratio = div(real(resizing.length), real(call[0]->dim(resizing.axis)));
    scale = !scale ? ratio : ops::apply(policy == "not_larger" ? Op::Min : Op::Max, {scale, ratio});
  }
  for (AxisResize& resizing : resizings) {
    resizing.scale = call.folded(scale);
    const Value length = add(mul(scale, real(call[0]->dim(resizing.axis))), 0.5);
    resizing.length = call.dim(ir::cast(length, DType::I64));
  }
  return resizings;
}

/// Upsample, and Resize in opset 10.
Value upsample(Call& call) {
  std::vector<float> listed = call.reals("scales");
  if (call.has("width_scale")) {  // Before opset 7.
    listed = {1, 1, static_cast<float>(call.real("height_scale")),
              static_cast<float>(call.real("width_scale"))};
  }
  const Value scales = listed.empty() ? call[1] : call.constant_list(listed);
  return Resizer(call).resize(by_scales(call, axis_range(0, call[0]->rank()), scales));
}

Value resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  const Value& x = call[0];
  const std::vector<int> axes = call.axes(x->rank()).value_or(axis_range(0, x->rank()));
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool has_sizes = call.has(3) && !decide_equal(call[3]->element_count(), 0);
  std::vector<AxisResize> resizings =
      has_sizes ? by_sizes(call, axes, policy) : by_scales(call, axes, call[2]);
  Resizer resizer(call);
  if (resizer.crops()) {
    if (call[1]->known_at_load()) call.elements(1);  // So that its tables are constants.
    check_count("roi", decide_value(call[1]->element_count()), 2 * axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resizings[i].start = real_at(call, call[1], i);
      resizings[i].end = real_at(call, call[1], i + axes.size());
    }
  }
  return resizer.resize(resizings);
}

}  // namespace

OpTable resize_ops() { return {{"Resize", resize}, {"Upsample", upsample}}; }

}  // namespace weft::onnx
