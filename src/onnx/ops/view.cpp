// Ops that rearrange elements in a pattern that is fixed at import.
#include <algorithm>
#include <utility>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

Dims required_list(Call& call, std::string_view name, int input) {
  std::optional<Dims> list = call.list(name, input);
  if (!list) fail(ErrorKind::InvalidFile, "'{}' is missing", name);
  return std::move(*list);
}

Value reshape(Call& call) {
  const Value& x = call[0];
  const Dims wanted = required_list(call, "shape", 1);
  const bool zero_copies = !call.flag("allowzero");
  const auto refuse = [&] {
    fail(ErrorKind::InvalidArgument, "{} cannot take the shape {}", ir::type_of(x),
         to_string(wanted));
  };
  Dims shape = wanted;
  Dim* inferred = nullptr;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Dim& extent = shape[axis];
    if (decide_less(extent, 0)) {
      if (inferred || decide_value(extent) != -1) refuse();
      inferred = &extent;
      extent = 1;
    } else if (zero_copies && decide_less(extent, 1)) {
      if (axis >= x->rank()) refuse();
      extent = x->dim(axis);
    }
  }
  if (inferred) {
    const Dim others = product(shape);
    if (decide_equal(others, 0)) refuse();
    *inferred = x->element_count() / others;
  }
  if (!decide_equal(product(shape), x->element_count())) refuse();
  return ir::reshape(x, std::move(shape));
}

Value flatten(Call& call) {
  const Value& x = call[0];
  const int axis = call.integer("axis", 1) == x->rank() ? x->rank() : call.axis(x->rank(), 1);
  return ir::reshape(x, {product(extents(x, 0, axis)), product(extents(x, axis))});
}

Value squeeze(Call& call) {
  const Value& x = call[0];
  std::vector<int> axes = call.axes(x->rank(), 1).value_or(std::vector<int>());
  if (axes.empty()) {
    axes = axis_range(0, x->rank());
    std::erase_if(axes, [&](int axis) { return !decide_equal(x->dim(axis), 1); });
  }
  return ops::squeeze(x, axes);
}

Value unsqueeze(Call& call) {
  Dims shape = call[0]->shape();
  const size_t rank = shape.size() + required_list(call, "axes", 1).size();
  std::vector<int> axes = call.axes(static_cast<int>(rank), 1).value();
  std::ranges::sort(axes);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return ir::reshape(call[0], std::move(shape));
}

Value transpose(Call& call) {
  const int rank = call[0]->rank();
  std::vector<int> axes;
  for (const int64_t axis : call.integers("perm")) {
    axes.push_back(ops::normalise_axis("perm", axis, rank));
  }
  if (axes.empty()) {
    axes = axis_range(0, rank);
    std::ranges::reverse(axes);
  }
  return ir::permute(call[0], std::move(axes));
}

Value expand(Call& call) {
  return ops::broadcast_to(call[0],
                           ops::broadcast_shapes("expand", call[0]->shape(), call.shape(1)));
}

Value tile(Call& call) {
  Value x = call[0];
  const Dims repeats = call.shape(1);
  check_count("repeats", repeats.size(), x->rank());
  for (int axis = 0; axis < std::ssize(repeats); ++axis) x = ops::tile(x, axis, repeats[axis]);
  return x;
}

/// As in ONNX Runtime and PyTorch, an empty piece need not match the others: callers feed an empty
/// KV cache with any batch size, or as an empty list.
Value concat(Call& call) {
  Values pieces = call.inputs();
  const Value reference = std::ranges::max(pieces, {}, [](const Value& x) { return x->rank(); });
  const int axis = call.axis(reference->rank(), std::nullopt);
  std::erase_if(pieces, [&](const Value& piece) {
    const bool is_list = piece->rank() == 1;
    return (is_list || piece->rank() == reference->rank()) && piece->dim(is_list ? 0 : axis) == 0 &&
           piece->dtype() == reference->dtype();
  });
  return pieces.empty() ? ir::full_like(reference, 0) : ir::concat(std::move(pieces), axis);
}

Values split(Call& call) {
  const Value& x = call[0];
  const int axis = call.axis(x->rank(), 0);
  const int count = call.output_count();
  if (count == 0 || call.integer("num_outputs", count) != count) {
    fail(ErrorKind::InvalidFile, "num_outputs is not the number of outputs, {}", count);
  }
  Dims lengths = call.list("split", 1).value_or(Dims());
  if (lengths.empty()) {
    lengths.assign(count, ceil_div(x->dim(axis), count));
    lengths.back() = x->dim(axis) - lengths.front() * (count - 1);
  }
  check_count("split", lengths.size(), count);
  Dims starts{0};
  for (const Dim& length : lengths) starts.push_back(starts.back() + length);
  if (!decide_equal(starts.back(), x->dim(axis)) ||
      std::ranges::any_of(lengths, [](const Dim& length) { return decide_less(length, 0); })) {
    fail(ErrorKind::InvalidArgument, "axis {} of {} cannot be split into {}", axis, ir::type_of(x),
         to_string(lengths));
  }
  Values pieces;
  for (int i = 0; i < count; ++i) pieces.push_back(ops::narrow(x, axis, starts[i], lengths[i]));
  return pieces;
}

Value slice(Call& call) {
  Value x = call[0];
  const Dims starts = required_list(call, "starts", 1);
  const Dims ends = required_list(call, "ends", 2);
  const auto axes = call.axes(x->rank(), 3).value_or(axis_range(0, static_cast<int>(ends.size())));
  const auto steps = call.has(4) ? call.integers(4) : std::vector<int64_t>(starts.size(), 1);
  check_count("ends", ends.size(), starts.size());
  check_count("axes", axes.size(), starts.size());
  check_count("steps", steps.size(), starts.size());
  for (size_t i = 0; i < starts.size(); ++i) {
    // Going backwards from before the beginning, ONNX takes the first element; Python takes none.
    const Dim& extent = x->dim(ops::normalise_axis("slice", axes[i], x->rank()));
    const bool too_early = steps[i] < 0 && decide_less(starts[i], -extent);
    // ONNX Runtime takes the largest integer to leave the end open, in either direction.
    const bool is_open = steps[i] < 0 && (ends[i] == INT64_MAX || ends[i] == INT32_MAX);
    x = ops::slice(x, axes[i], too_early ? 0 : starts[i],
                   is_open ? std::nullopt : std::optional(ends[i]), steps[i]);
  }
  return x;
}

Value pad(Call& call) {
  Value x = call[0];
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Dims pads = required_list(call, "pads", 1);
  const std::vector<int> axes = call.axes(x->rank(), 3).value_or(axis_range(0, x->rank()));
  const Value fill = call.has(2) ? ir::reshape(call[2], {})
                                 : ir::full({}, Scalar(call.real("value", 0)).to(x->dtype()));
  check_count("pads", pads.size(), 2 * axes.size());
  Dims before(x->rank());
  Dims after(x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[i + axes.size()];
  }
  if (mode == "constant") {
    const Elements* known = call.has(2) ? call.known(2) : nullptr;
    const std::optional<Scalar> number = known ? known->front().scalar() : fill->constant();
    if (number) return pad_or_crop(x, before, after, *number);
    const Value inside = pad_or_crop(ir::full(x->shape(), Scalar(true)), before, after, false);
    return where(inside, pad_or_crop(x, before, after, 0), fill);
  }
  // Negative pads apply first, so what they remove is not copied.
  const auto take_crop = [](Dim& amount) {
    return decide_less(amount, 0) ? std::exchange(amount, 0) : 0;
  };
  Dims crop_before;
  Dims crop_after;
  std::ranges::transform(before, std::back_inserter(crop_before), take_crop);
  std::ranges::transform(after, std::back_inserter(crop_after), take_crop);
  x = pad_or_crop(x, crop_before, crop_after, 0);
  const ops::Border border = mode == "edge"   ? ops::Border::Edge
                             : mode == "wrap" ? ops::Border::Wrap
                                              : ops::Border::Reflect;
  for (const int axis : axes) x = ops::pad_with_copies(x, axis, before[axis], after[axis], border);
  return x;
}

Value centre_crop_or_pad(Call& call) {
  const Value& x = call[0];
  const Dims wanted = call.shape(1);
  const std::vector<int> axes = call.axes(x->rank()).value_or(axis_range(0, x->rank()));
  check_count("shape", wanted.size(), axes.size());
  Dims before(x->rank());
  Dims after(x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = wanted[i] - x->dim(axes[i]);
    before[axes[i]] = decide_less(growth, 0) ? -(-growth / 2) : growth / 2;
    after[axes[i]] = growth - before[axes[i]];
  }
  return pad_or_crop(x, before, after, 0);
}

Value depth_to_space(Call& call) {
  const Value& x = call[0];
  check_rank(x, 4, 4);
  const int64_t block = call.positive("blocksize");
  const Dim depth = x->dim(1) / block / block;
  const Value blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? ir::permute(split_axis(x, 1, {block, block, depth}), {0, 3, 4, 1, 5, 2})
          : ir::permute(split_axis(x, 1, {depth, block, block}), {0, 1, 4, 2, 5, 3});
  return ir::reshape(blocks, {x->dim(0), depth, x->dim(2) * block, x->dim(3) * block});
}

Value space_to_depth(Call& call) {
  const Value& x = call[0];
  check_rank(x, 4, 4);
  const int64_t block = call.positive("blocksize");
  const Value blocks =
      ir::reshape(x, {x->dim(0), x->dim(1), x->dim(2) / block, block, x->dim(3) / block, block});
  const Value depth_last = ir::permute(blocks, {0, 3, 5, 1, 2, 4});
  const bool is_depth_last = call.choice("mode", {"DCR", "CRD"}) == "DCR";
  return merge_axes(is_depth_last ? depth_last : move_axis(depth_last, 3, 1), 1, 4);
}

}  // namespace

OpTable view_ops() {
  return {
      {"CenterCropPad", rare(centre_crop_or_pad)},
      {"Concat", concat},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"SpaceToDepth", rare(space_to_depth)},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace weft::onnx
