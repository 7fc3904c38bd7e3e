// Convolutions and pools.
#include <algorithm>

#include "base/text.h"
#include "graph/ops/conv_transpose.h"
#include "graph/ops/scatter.h"
#include "onnx/ops/sampling.h"

namespace weft::onnx {
namespace {

constexpr int kFirstSpatial = 2;  // After batch and channel.

std::string_view auto_pad(Call& call) {
  if (call.has("auto_pad") && call.text("auto_pad").empty()) return "NOTSET";
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// An attribute of `count` values, none of them below `least`, which is also their default.
std::vector<int64_t> amounts(Call& call, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = call.integers(name);
  if (values.empty()) values.assign(count, least);
  check_count(name, values.size(), count);
  if (std::ranges::min(values) < least || std::ranges::max(values) > INT32_MAX) {
    fail(ErrorKind::InvalidArgument, "{} {} are out of range", name, list_of(values));
  }
  return values;
}

/// A window's size and movement, with an entry in each list for each spatial axis.
struct Window : ops::Sliding {
  Window(Call& call, const Value& x, Dims kernel) : taps(std::move(kernel)) {
    check_rank(x, kFirstSpatial + 1);
    const size_t count = x->rank() - kFirstSpatial;
    check_count("the kernel's shape", taps.size(), count);
    strides = amounts(call, "strides", count, 1);
    dilations = amounts(call, "dilations", count, 1);
    std::vector<int64_t> pads = amounts(call, "pads", 2 * count, 0);
    if (auto_pad(call) != "NOTSET") std::ranges::fill(pads, 0);  // As in ONNX Runtime's pools.
    pad_before.assign(pads.begin(), pads.begin() + std::ssize(taps));
    pad_after.assign(pads.begin() + std::ssize(taps), pads.end());
  }

  Dim span(size_t i) const { return (taps[i] - 1) * dilations[i] + 1; }

  /// How many places the window takes along an axis of this extent.
  Dim places(size_t i, const Dim& extent) const {
    return (pad_before[i] + extent + pad_after[i] - span(i)) / strides[i] + 1;
  }

  void share_padding(size_t i, const Dim& total, bool more_after) {
    pad_before[i] = more_after ? total / 2 : total - total / 2;
    pad_after[i] = total - pad_before[i];
  }

  Dims taps;
};

Window sliding_window(Call& call, const Value& x, Dims kernel) {
  Window window(call, x, std::move(kernel));
  if (!auto_pad(call).starts_with("SAME")) return window;
  for (int i = 0; i < std::ssize(window.taps); ++i) {
    const Dim& extent = x->dim(kFirstSpatial + i);
    const int64_t stride = window.strides[i];
    const Dim total = max(window.span(i) - 1 - (extent - 1) % stride, 0);
    window.share_padding(i, total, auto_pad(call) == "SAME_UPPER");
    if (total.constant() || !proves_at_most(stride, window.span(i))) continue;
    // The same amount, in a form from which the result's extent simplifies to a quotient.
    const Dim padded = (extent - 1) / stride * stride + window.span(i);
    window.pad_after[i] = padded - extent - window.pad_before[i];
  }
  return window;
}

Dims kernel_of(Call& call, const Value& filters) {
  const std::vector<int64_t> pads = call.integers("pads");
  if (auto_pad(call) != "NOTSET" && std::ranges::count(pads, 0) != std::ssize(pads)) {
    fail(ErrorKind::InvalidFile, "pads and auto_pad are both given");
  }
  const Dims taps = extents(filters, kFirstSpatial);
  const Dims stated = to_dims(call.integers("kernel_shape"));
  if (!stated.empty() && !std::ranges::equal(stated, taps, decide_equal)) {
    fail(ErrorKind::InvalidArgument, "kernel_shape {} is not that of {}", to_string(stated),
         ir::type_of(filters));
  }
  return taps;
}

Value with_bias(Call& call, const Value& y) {
  if (!call.has(2)) return y;
  return add(y, ops::broadcast_to(along_axis(call[2], 1, y->rank()), y->shape()));
}

/// The indices count through `output_shape`, or else through the shape that the window implies.
Value max_unpool(Call& call) {
  const Value& x = call[0];
  check_rank(x, kFirstSpatial + 1);
  const size_t count = x->rank() - kFirstSpatial;
  const Window window(call, x, to_dims(amounts(call, "kernel_shape", count, 1)));
  Dims shape = x->shape();
  for (size_t i = 0; i < count; ++i) {
    Dim& extent = shape[kFirstSpatial + i];
    const Dim whole = (extent - 1) * window.strides[i] + window.span(i);
    const Dim padding = window.pad_before[i] + window.pad_after[i];
    check_fits("the padding", padding, whole);
    extent = whole - padding;
  }
  if (call.has(2)) shape = call.shape(2);
  check_count("output_shape", shape.size(), x->rank());
  check_shape("the indices", call[1], x->shape());
  const auto flat = [](const Value& v) { return merge_axes(v, 0, v->rank()); };
  const Value zeros = ir::full(shape, Scalar(0).to(x->dtype()));
  return ir::reshape(ops::scatter_elements(flat(zeros), flat(call[1]), flat(x), 0, ops::kReplace),
                     shape);
}

Value conv_transpose(Call& call) {
  const Value& x = call[0];
  const Value& filters = call[1];
  Window window(call, x, kernel_of(call, filters));
  const size_t count = window.taps.size();
  const std::vector<int64_t> extra = amounts(call, "output_padding", count, 0);
  std::vector<int64_t> wanted = call.integers("output_shape");
  if (std::ssize(wanted) == x->rank()) wanted.erase(wanted.begin(), wanted.begin() + kFirstSpatial);
  if (!wanted.empty()) check_count("output_shape", wanted.size(), count);
  for (int i = 0; i < std::ssize(extra); ++i) {
    const int axis = kFirstSpatial + i;
    const Dim whole = (x->dim(axis) - 1) * window.strides[i] + window.span(i) + extra[i];
    Dim length = whole - window.pad_before[i] - window.pad_after[i];
    if (!wanted.empty() || auto_pad(call).starts_with("SAME")) {
      // As in ONNX's shape inference, a kernel that is narrower than the stride adds no zeros.
      length = wanted.empty() ? min(x->dim(axis) * window.strides[i], whole) : wanted[i];
      window.share_padding(i, decide_value(max(whole - length, 0)), auto_pad(call) == "SAME_UPPER");
    }
    window.pad_after[i] = whole - extra[i] - window.pad_before[i] - length;
  }
  return with_bias(call, ops::conv_transpose(x, filters, window, call.integer("group", 1)));
}

Values causal_conv_with_state(Call& call) {
  const Value& x = call[0];
  check_rank(x, 3, 3);
  check_rank(call[1], 3, 3);
  const int64_t dilation = call.positive("dilation", 1);
  const Dims carried{x->dim(0), x->dim(1), (call[1]->dim(2) - 1) * dilation};
  check_shape("the weight", call[1], {x->dim(1), 1, call[1]->dim(2)});
  if (call.has(3)) check_shape("past_state", call[3], carried);
  const Value whole = ir::concat({call.has(3) ? call[3] : ir::full(carried, 0, x->dtype()), x}, 2);
  Value y = x;
  if (!decide_equal(x->dim(2), 0)) {
    const ops::Sliding sliding{.dilations = {dilation}};
    y = with_bias(call, ops::conv(whole, call[1], sliding, decide_value(x->dim(1))));
  }
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") {
    y = ops::silu(widened(y));
  }
  return {ir::cast(y, x->dtype()), ops::narrow(whole, 2, x->dim(2), carried[2])};
}

/// Samples the input at each tap of each window, and multiplies those columns by the filters.
Value deform_conv(Call& call) {
  const Value& x = call[0];
  const Value& filters = call[1];
  const Window window(call, x, kernel_of(call, filters));
  const auto count = static_cast<int>(window.taps.size());
  const int64_t groups = call.positive("group", 1);
  const int64_t offset_groups = call.positive("offset_group", 1);
  Dims places;
  for (int i = 0; i < count; ++i) places.push_back(window.places(i, x->dim(kFirstSpatial + i)));
  const Dim taps = product(window.taps);
  const Dim images = x->dim(0) * offset_groups;
  const Dim points = taps * product(places);
  check_shape("the offsets", call[2], joined({x->dim(0), taps * offset_groups * count}, places));

  const Value offsets = ir::reshape(widened(call[2]), {images, taps, count, product(places)});
  const auto counter = [&](int axis) {
    return ir::reshape(ir::iota(joined(window.taps, places), axis, offsets->dtype()), {points});
  };
  Values coordinates;
  for (int i = 0; i < count; ++i) {
    const Value regular =
        add(mul(counter(i), window.dilations[i]), mul(counter(count + i), window.strides[i]));
    coordinates.push_back(add(sub(regular, ir::full({}, window.pad_before[i], regular->dtype())),
                              merge_axes(entry(offsets, 2, i), 1, 3)));
  }
  const Value grouped = split_axis(widened(x), 1, {offset_groups, x->dim(1) / offset_groups});
  Value samples = Sampler().sample(merge_axes(grouped, 0, 2), coordinates);
  if (call.has(4)) {
    check_shape("the mask", call[4], joined({x->dim(0), taps * offset_groups}, places));
    samples = mul(samples, ir::reshape(widened(call[4]), {images, points, 1}));
  }
  const Dim depth = filters->dim(1) * taps;
  Value y = ops::matmul(
      ir::reshape(widened(filters), {groups, filters->dim(0) / groups, depth}),
      ir::reshape(move_axis(samples, 2, 1), {x->dim(0), groups, depth, product(places)}));
  y = ir::reshape(y, joined({x->dim(0), filters->dim(0)}, places));
  if (call.has(3))
    y = add(y, ops::broadcast_to(along_axis(widened(call[3]), 1, y->rank()), y->shape()));
  return ir::cast(y, x->dtype());
}

/// Col2Im as a gather: for each tap, a pixel adds the one block, if any, that reaches it there.
Value col_to_image(Call& call) {
  const Value& x = call[0];
  check_rank(x, 3, 3);
  const Dims image = call.shape(1);
  const Window window(call, ir::full(joined({1, 1}, image), Scalar(0)), call.shape(2));
  const auto count = static_cast<int>(image.size());
  const Dim taps = product(window.taps);
  if (decide_equal(taps, 0)) fail(ErrorKind::InvalidArgument, "the blocks are empty");
  const Dims shape = joined(image, window.taps);
  const Dims flat = joined(image, {taps});
  const auto counter = [&](int axis) {
    return ir::reshape(ir::iota(shape, axis, DType::I32), flat);
  };
  Value source = ir::iota(flat, count, DType::I32);
  Value reached = ir::full({}, Scalar(true));
  Dim blocks = 1;
  for (int i = 0; i < count; ++i) {
    const Dim places = window.places(i, image[i]);
    const Value start = sub(add(counter(i), position_value(window.pad_before[i])),
                            mul(counter(count + i), window.dilations[i]));
    const Value place = clamp(div(start, window.strides[i]), 0, position_value(places - 1));
    reached = both(reached, ops::equal(mul(place, window.strides[i]), start));
    source = add(mul(source, position_value(places)), place);
    blocks = blocks * places;
  }
  const Dim channels = x->dim(1) / taps;
  check_shape("the input", x, {x->dim(0), channels * taps, blocks});
  const Value columns = ir::reshape(widened(x), {x->dim(0), channels, taps * blocks});
  const Op sum = x->dtype() == DType::Bool ? Op::Or : Op::Add;
  return ir::cast(ops::reduce(sum, where(reached, ir::gather(columns, source, 2), 0), {-1}, false),
                  x->dtype());
}

Window pool_window(Call& call) {
  return sliding_window(call, call[0], to_dims(call.integers("kernel_shape")));
}

/// `ceil_mode` keeps a last window that sticks out, unless it would start in the padding.
Window with_overhang(Call& call, Window window) {
  if (!call.flag("ceil_mode") || auto_pad(call).starts_with("SAME")) return window;
  for (size_t i = 0; i < window.taps.size(); ++i) {
    Dim& after = window.pad_after[i];
    after = max(after, min(after + window.strides[i], window.span(i)) - 1);
  }
  return window;
}

/// The flat position in `x` of the first element of each window that equals the window's `peak`.
Value peak_positions(const Value& x, const Value& peak, const Window& window) {
  const auto windows = [&](const Value& v, const Scalar& fill) {
    const Value padded =
        ir::pad(v, joined({0, 0}, window.pad_before), joined({0, 0}, window.pad_after), fill);
    return ir::window(padded, axis_range(kFirstSpatial, x->rank()), window.taps, window.strides,
                      window.dilations);
  };
  const Scalar nowhere = Scalar::highest(DType::I64);
  const Value positions = ir::reshape(ir::iota({x->element_count()}, 0, DType::I64), x->shape());
  const Value values = windows(x, 0);
  Value wins =
      ops::equal(values, ir::reshape(peak, joined(peak->shape(), Dims(window.taps.size(), 1))));
  if (is_float(x->dtype())) wins = ops::apply(Op::Or, {wins, unary(Op::IsNan, values)});
  return ops::reduce(Op::Min, where(wins, windows(positions, nowhere), nowhere),
                     axis_range(x->rank(), values->rank()), false);
}

/// Renumbers flat positions in `x` so that the first spatial axis counts fastest.
Value to_column_major(Value positions, const Value& x) {
  Value within = ir::full_like(positions, 0);
  for (int axis = x->rank() - 1; axis >= kFirstSpatial; --axis) {
    const Value extent = size_value(x->dim(axis));
    within = add(mul(within, extent), ops::apply(Op::Rem, {positions, extent}));
    positions = div(positions, extent);
  }
  return add(mul(positions, size_value(product(extents(x, kFirstSpatial)))), within);
}

Values max_pool(Call& call) {
  const Window window = with_overhang(call, pool_window(call));
  const Value peak = ops::pool(Op::Max, call[0], window.taps, window);
  const bool column_major = call.flag("storage_order");
  if (!call.wants_output(1)) return {peak};
  const Value positions = peak_positions(call[0], peak, window);
  return {peak, column_major ? to_column_major(positions, call[0]) : positions};
}

Value average_pool(Call& call) {
  const Value x = widened(call[0]);
  const Window stated = pool_window(call);
  const Window window = with_overhang(call, stated);

  // A window over `counted` sums to how many elements it averages. The overhang never counts.
  Dims counted = joined({1, 1}, extents(x, kFirstSpatial));
  Window uncounted = window;
  if (call.flag("count_include_pad")) {
    for (size_t i = 0; i < window.taps.size(); ++i) {
      Dim& extent = counted[kFirstSpatial + i];
      extent = stated.pad_before[i] + extent + stated.pad_after[i];
      uncounted.pad_before[i] = 0;
      uncounted.pad_after[i] = window.pad_after[i] - stated.pad_after[i];
    }
  }
  const Dims none(window.taps.size());
  const Value count =
      uncounted.pad_before == none && uncounted.pad_after == none
          ? ir::full({}, product(window.taps), x->dtype())
          : ops::pool(Op::Add, ir::full(counted, 1, x->dtype()), uncounted.taps, uncounted);
  return ir::cast(div(ops::pool(Op::Add, x, window.taps, window), count), call[0]->dtype());
}

/// The p-norm of the elements that `sum` adds up.
Value norm_by(Call& call, const std::function<Value(const Value&)>& sum) {
  const auto p = static_cast<double>(call.integer("p", 2));
  return ops::in_float32(call[0], [&](const Value& x) {
    return ops::apply(Op::Pow, {sum(ops::apply(Op::Pow, {unary(Op::Abs, x), p})), 1 / p});
  });
}

Value lp_pool(Call& call) {
  const Window window = with_overhang(call, pool_window(call));
  return norm_by(call, [&](const Value& x) { return ops::pool(Op::Add, x, window.taps, window); });
}

std::vector<int> spatial_axes(const Value& x) { return axis_range(kFirstSpatial, x->rank()); }

Value global_lp_pool(Call& call) {
  return norm_by(call, [](const Value& x) { return ir::reduce(Op::Add, x, spatial_axes(x)); });
}

}  // namespace

Value convolve(Call& call, const Value& x, const Value& filters) {
  return ops::conv(x, filters, sliding_window(call, x, kernel_of(call, filters)),
                   call.integer("group", 1));
}

OpTable window_ops() {
  return {
      {"AveragePool", average_pool},
      {"CausalConvWithState", rare(causal_conv_with_state)},
      {"Col2Im", rare(col_to_image)},
      {"Conv", [](Call& call) { return with_bias(call, convolve(call, call[0], call[1])); }},
      {"ConvTranspose", conv_transpose},
      {"DeformConv", rare(deform_conv)},
      {"GlobalAveragePool",
       [](Call& call) { return ops::mean(call[0], spatial_axes(call[0]), true); }},
      {"GlobalLpPool", rare(global_lp_pool)},
      {"GlobalMaxPool",
       [](Call& call) { return ir::reduce(Op::Max, call[0], spatial_axes(call[0])); }},
      {"LpPool", rare(lp_pool)},
      {"MaxPool", max_pool},
      {"MaxUnpool", rare(max_unpool)},
  };
}

}  // namespace weft::onnx
