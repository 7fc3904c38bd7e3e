// Resizing goes one axis at a time, through tables of indices and weights that are built here.
#include <algorithm>
#include <cmath>

#include "onnx/ops/sampling.h"

namespace weft::onnx {
namespace {

/// How one axis is resized.
struct AxisResize {
  int axis;
  Dim length;
  /// Absent if the scale is the ratio of the lengths.
  std::optional<double> scale;
  // The region of interest, as fractions of the input.
  double start = 0;
  double end = 1;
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

    const int64_t size = decide_value(extent);
    const int64_t length = decide_value(resizing.length);
    call_.budget().spend_elements(length);
    const double scale =
        resizing.scale.value_or(static_cast<double>(length) / static_cast<double>(size));
    const std::vector<double> sources = source_coordinates(size, length, resizing);
    Value y = mode_ == "nearest" ? nearest(x, axis, sources, scale)
                                 : interpolated(x, axis, sources, scale);
    if (!crops()) return y;
    std::vector<bool> inside;
    for (const double at : sources)
      inside.push_back(at >= 0 && at <= static_cast<double>(size - 1));
    return where(along_axis(call_.constant_list(inside), axis, x->rank()), y, outside_);
  }

  /// How often each element repeats, if the resize only repeats elements. That case needs no table,
  /// so the size of the axis stays symbolic.
  std::optional<int64_t> repetitions(const Dim& extent, const AxisResize& resizing) const {
    const std::optional<int64_t> count = (resizing.length / extent).constant();
    if (!count || resizing.length != extent * *count || crops() ||
        (resizing.scale && *resizing.scale != static_cast<double>(*count))) {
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
  std::vector<double> source_coordinates(int64_t input, int64_t output,
                                         const AxisResize& resizing) const {
    const auto size = static_cast<double>(input);
    const auto length = static_cast<double>(output);
    // A point on an element, or halfway between two, must stay exactly there. So lengths divide
    // last, and a quotient by a scale keeps no more digits than the float32 scale has.
    const auto shrunk = [&](double at) -> double {
      return resizing.scale ? static_cast<float>(at / *resizing.scale) : at * size / length;
    };
    const auto source = [&](double at) {
      if (coordinates_ == "asymmetric") return shrunk(at);
      if (coordinates_ == "tf_half_pixel_for_nn") return shrunk(at + 0.5);
      if (coordinates_ == "align_corners") return output == 1 ? 0 : at * (size - 1) / (length - 1);
      if (crops()) {
        const double width = (resizing.end - resizing.start) * (size - 1);
        return resizing.start * (size - 1) + (output == 1 ? width / 2 : at * width / (length - 1));
      }
      if (coordinates_ == "pytorch_half_pixel" && output == 1) return 0.0;
      if (coordinates_ == "half_pixel_symmetric")
        return shrunk(at + 0.5 - length / 2) + (size - 1) / 2;
      return shrunk(at + 0.5) - 0.5;
    };
    std::vector<double> sources(output);
    for (int64_t i = 0; i < output; ++i) sources[i] = source(static_cast<double>(i));
    return sources;
  }

  /// The elements at whole-numbered `positions`; beyond the ends, those at the ends.
  Value sample(const Value& x, int axis, const std::vector<double>& positions) {
    const int64_t last = decide_value(x->dim(axis)) - 1;
    std::vector<int32_t> indices;
    for (const double at : positions) {
      indices.push_back(static_cast<int32_t>(std::clamp<int64_t>(Scalar(at).as_int(), 0, last)));
    }
    return ir::gather(x, call_.constant_list(indices), axis);
  }

  Value nearest(const Value& x, int axis, std::vector<double> sources, double scale) {
    const std::string_view old_rounding = scale < 1 ? "ceil" : "floor";
    const std::string_view rounding = call_.opset() < 11 ? old_rounding : rounding_;
    for (double& at : sources) {
      if (rounding == "round_prefer_floor") at -= 0.5;
      if (rounding == "round_prefer_ceil") at += 0.5;
      const bool up = rounding == "ceil" || rounding == "round_prefer_floor";
      at = up ? std::ceil(at) : std::floor(at);
    }
    return sample(x, axis, sources);
  }

  double filter(double distance) const {
    const double d = std::abs(distance);
    if (mode_ == "linear") return std::max(1 - d, 0.0);
    if (d <= 1) return ((cubic_a_ + 2) * d - (cubic_a_ + 3)) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * cubic_a_ : 0;
  }

  Value interpolated(const Value& x, int axis, const std::vector<double>& sources, double scale) {
    const auto size = static_cast<double>(decide_value(x->dim(axis)));
    const double sharpness = antialias_ ? std::min(scale, 1.0) : 1;
    const double radius = std::ceil((mode_ == "linear" ? 1 : 2) / sharpness);
    call_.budget().spend_nodes(Scalar(2 * radius).as_int());
    const auto reach = static_cast<int>(radius);
    call_.budget().spend_elements(std::ssize(sources) * 2 * reach);
    const auto weight_of = [&](double source, int tap) {
      const double position = std::floor(source) + tap;
      const bool excluded = exclude_outside_ && (position < 0 || position >= size);
      return excluded ? 0 : filter((position - source) * sharpness);
    };
    std::vector<double> totals(sources.size());
    for (size_t i = 0; i < sources.size(); ++i) {
      for (int tap = 1 - reach; tap <= reach; ++tap) totals[i] += weight_of(sources[i], tap);
    }
    Value sum;
    for (int tap = 1 - reach; tap <= reach; ++tap) {
      std::vector<double> positions;
      std::vector<double> weights;
      for (size_t i = 0; i < sources.size(); ++i) {
        positions.push_back(std::floor(sources[i]) + tap);
        weights.push_back(totals[i] == 0 ? 0 : weight_of(sources[i], tap) / totals[i]);
      }
      const Value factors =
          along_axis(call_.constant(Array({std::ssize(weights)}, weights).astype(x->dtype())), axis,
                     x->rank());
      Value term = mul(sample(x, axis, positions), factors);
      // An element with no weight is out of reach, so its infinity must not make a NaN.
      if (std::ranges::count(weights, 0) > 0) term = where(ops::equal(factors, 0), 0, term);
      sum = sum ? add(sum, term) : term;
    }
    return sum;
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

std::vector<AxisResize> by_scales(const Value& x, const std::vector<int>& axes,
                                  const std::vector<double>& scales) {
  check_count("scales", scales.size(), axes.size());
  std::vector<AxisResize> resizings;
  for (size_t i = 0; i < axes.size(); ++i) {
    const double scale = scales[i];
    if (!(scale > 0 && scale <= INT32_MAX))
      fail(ErrorKind::InvalidArgument, "scale {} is out of range", scale);
    const Dim& extent = x->dim(axes[i]);
    // The product is a float32, as in ONNX's shape inference: ten times 0.7 is seven.
    const Dim length =
        scale == std::floor(scale)
            ? extent * static_cast<int64_t>(scale)
            : Scalar(static_cast<float>(decide_value(extent)) * static_cast<float>(scale)).as_int();
    resizings.push_back({axes[i], length, scale});
  }
  return resizings;
}

std::vector<AxisResize> by_sizes(const Value& x, const std::vector<int>& axes, const Dims& sizes,
                                 std::string_view policy) {
  check_count("sizes", sizes.size(), axes.size());
  std::vector<AxisResize> resizings;
  for (size_t i = 0; i < axes.size(); ++i) resizings.push_back({axes[i], sizes[i]});
  if (policy == "stretch" || axes.empty()) return resizings;

  const auto real = [](const Dim& size) { return static_cast<double>(decide_value(size)); };
  std::vector<double> ratios;
  for (const AxisResize& resizing : resizings) {
    ratios.push_back(real(resizing.length) / real(x->dim(resizing.axis)));
  }
  const double scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (AxisResize& resizing : resizings) {
    resizing.scale = scale;
    resizing.length = Scalar(std::round(scale * real(x->dim(resizing.axis)))).as_int();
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
  const auto scales =
      listed.empty() ? call.reals(1) : std::vector<double>(listed.begin(), listed.end());
  return Resizer(call).resize(by_scales(call[0], axis_range(0, call[0]->rank()), scales));
}

Value resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  const Value& x = call[0];
  const std::vector<int> axes = call.axes(x->rank()).value_or(axis_range(0, x->rank()));
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool has_sizes = call.has(3) && !decide_equal(call[3]->element_count(), 0);
  std::vector<AxisResize> resizings =
      has_sizes ? by_sizes(x, axes, call.shape(3), policy) : by_scales(x, axes, call.reals(2));
  Resizer resizer(call);
  if (resizer.crops()) {
    const std::vector<double> region = call.reals(1);
    check_count("roi", region.size(), 2 * axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resizings[i].start = region[i];
      resizings[i].end = region[i + axes.size()];
    }
  }
  return resizer.resize(resizings);
}

}  // namespace

OpTable resize_ops() { return {{"Resize", resize}, {"Upsample", upsample}}; }

}  // namespace weft::onnx
