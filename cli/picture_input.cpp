#include "picture_input.h"

#include <weft/io.h>

#include <cmath>

#include "shapes.h"
#include "terminal.h"

namespace weft::cli {
namespace {

bool counts_channels(const AxisInfo& axis) {
  return axis.size == 1 || axis.size == 3 || axis.size == 4;
}

/// The input's axes as [batch, three more], by adding axes of size 1 in front.
std::vector<AxisInfo> four_axes(const ValueInfo& input) {
  std::vector<AxisInfo> axes = input.shape.value_or(std::vector<AxisInfo>(4));
  if (axes.size() == 3 && !axes[0].size && !counts_channels(axes[2])) {
    axes[0].size = 1;  // A batch of grey pictures.
  }
  if (axes.size() == 2 || axes.size() == 3) axes.insert(axes.begin(), 4 - axes.size(), {1});
  return axes;
}

ImageOptions options_for(const std::string& path, const ValueInfo& input,
                         const PictureFlags& flags) {
  const auto require = [&](bool holds) {
    if (holds) return;
    fail("{}: input '{}' is {}, not one picture of 1, 3 or 4 channels", path, input.name,
         input.type());
  };
  const std::vector<AxisInfo> axes = four_axes(input);
  require(axes.size() == 4 && axes[0].size.value_or(1) == 1);
  const bool channels_last = flags.layout.empty()
                                 ? !counts_channels(axes[1]) && counts_channels(axes[3])
                                 : flags.layout == "nhwc";
  const AxisInfo& channels = axes[channels_last ? 3 : 1];
  require(!channels.size || counts_channels(channels));

  const size_t height_axis = channels_last ? 1 : 2;
  Shape size = {axes[height_axis].size.value_or(0), axes[height_axis + 1].size.value_or(0)};
  if (!flags.size.empty()) size = parse_shape(flags.size, "--size");
  if (size.size() != 2) fail("--size: '{}' is not a height and a width, as 224x224", flags.size);

  return {.channels = static_cast<int>(channels.size.value_or(3)),
          .height = size[0],
          .width = size[1],
          .shorter_side = flags.resize,
          .scale = flags.scale.value_or(is_float(input.dtype) ? ImageOptions().scale : 1),
          .mean = flags.mean,
          .stddev = flags.stddev,
          .channels_last = channels_last,
          .background = flags.background,
          .on_warning = report_note};
}

Array round_to_integers(const Array& pixels, const ValueInfo& input, const std::string& path) {
  std::vector<float> rounded = pixels.to_vector<float>();
  for (float& value : rounded) value = std::nearbyint(value);
  Array integers = Array(pixels.shape(), rounded).astype(input.dtype);
  if (integers.to_vector<float>() != rounded) {
    fail("{}: input '{}' takes {}, which cannot hold these pixels; adjust --scale, --mean or --std",
         path, input.name, name_of(input.dtype));
  }
  return integers;
}

}  // namespace

Array read_picture(const std::string& path, const ValueInfo& input, const PictureFlags& flags) {
  const Array pixels = load_image(path, options_for(path, input, flags));
  const Array typed =
      is_float(input.dtype) ? pixels.astype(input.dtype) : round_to_integers(pixels, input, path);

  Shape shape = typed.shape();
  shape.insert(shape.begin(), 1);
  if (input.shape) shape.erase(shape.begin(), shape.end() - std::ssize(*input.shape));
  return {typed.dtype(), shape, {typed.bytes().begin(), typed.bytes().end()}};
}

}  // namespace weft::cli
