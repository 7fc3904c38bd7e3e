#include <algorithm>
#include <cmath>

#include "formats/picture.h"

namespace weft::formats {
namespace {

/// An axis is scaled to `scaled` pixels, of which the middle `kept` remain.
struct AxisSize {
  int64_t scaled;
  int64_t kept;
};

/// Resamples the width with a triangle filter that widens when shrinking, which is the bilinear
/// resize of Pillow and torchvision. The result is transposed, so two calls do both axes.
Picture resize_rows_and_transpose(const Picture& source, AxisSize size) {
  const double step = static_cast<double>(source.width) / static_cast<double>(size.scaled);
  const double radius = std::max(step, 1.0);
  const double crop_start = std::nearbyint(static_cast<double>(size.scaled - size.kept) / 2);

  Picture result(size.kept, source.height, source.channels);
  std::vector<double> weights;
  for (int64_t x = 0; x < size.kept; ++x) {
    const double centre = (crop_start + static_cast<double>(x) + 0.5) * step;
    const int64_t first = std::max<int64_t>(std::llround(centre - radius), 0);
    const int64_t end = std::min<int64_t>(std::llround(centre + radius), source.width);
    weights.clear();
    double total = 0;
    for (int64_t tap = first; tap < end; ++tap) {
      total += weights.emplace_back(1 - std::abs(static_cast<double>(tap) + 0.5 - centre) / radius);
    }
    for (int64_t y = 0; y < source.height; ++y) {
      for (int64_t channel = 0; channel < source.channels; ++channel) {
        double sum = 0;
        int64_t tap = first;
        for (const double weight : weights) sum += weight * source.at(y, tap++, channel);
        result.at(x, y, channel) = static_cast<float>(sum / total);
      }
    }
  }
  return result;
}

Picture resize_and_crop(const Picture& picture, const ImageOptions& options) {
  const auto size_along = [&](int64_t original, int64_t wanted) -> AxisSize {
    const int64_t shorter = std::min(picture.height, picture.width);
    int64_t scaled = wanted > 0 ? wanted : original;
    if (options.shorter_side > 0) scaled = original * options.shorter_side / shorter;
    return {scaled, wanted > 0 ? wanted : scaled};
  };
  const AxisSize height = size_along(picture.height, options.height);
  const AxisSize width = size_along(picture.width, options.width);
  if (height.kept > height.scaled || width.kept > width.scaled) {
    fail(ErrorKind::InvalidArgument, "cannot crop {}x{} pixels from a picture resized to {}x{}",
         height.kept, width.kept, height.scaled, width.scaled);
  }
  if (std::max(height.kept, picture.height) > kMaxPixels / width.kept) {
    fail(ErrorKind::Unsupported, "cannot resize to {}x{} pixels; the limit is {} in all",
         height.kept, width.kept, kMaxPixels);
  }
  return resize_rows_and_transpose(resize_rows_and_transpose(picture, width), height);
}

void validate(const ImageOptions& options) {
  if (options.channels != 1 && options.channels != 3 && options.channels != 4) {
    fail(ErrorKind::InvalidArgument, "a picture has 1, 3 or 4 channels, not {}", options.channels);
  }
  for (const int64_t size : {options.height, options.width, options.shorter_side}) {
    if (size < 0 || size > kMaxPixels) {
      fail(ErrorKind::InvalidArgument, "{} is not a valid size for a picture", size);
    }
  }
  const auto check_count = [&](std::string_view what, const std::vector<float>& values) {
    if (values.size() == 1 || std::ssize(values) == options.channels) return;
    fail(ErrorKind::InvalidArgument, "{} has {} values; give one, or one for each channel ({})",
         what, values.size(), options.channels);
  };
  check_count("the mean", options.mean);
  check_count("the standard deviation", options.stddev);
  const std::vector<float>& background = options.background;
  if (background.size() == 2 || background.size() > 3 ||
      !std::ranges::all_of(background, [](float level) { return level >= 0 && level <= 255; })) {
    fail(ErrorKind::InvalidArgument,
         "the background must be one grey level, or red, green and blue, from 0 to 255");
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!is_finite(options.scale) || !std::ranges::all_of(options.mean, is_finite) ||
      !std::ranges::all_of(options.stddev, is_finite)) {
    fail(ErrorKind::InvalidArgument, "the scale, mean and standard deviation must be finite");
  }
  if (std::ranges::count(options.stddev, 0.0F) > 0) {
    fail(ErrorKind::InvalidArgument, "the standard deviation must not be zero");
  }
}

}  // namespace

DecodedImage decode_image(Bytes file, const ImageOptions& options) {
  validate(options);
  const Picture decoded = decode_picture(file, options.channels, options.background);
  const Picture picture = resize_and_crop(decoded, options);

  const auto channels = static_cast<size_t>(picture.channels);
  const size_t pixels = picture.values.size() / channels;
  std::vector<float> values(picture.values.size());
  for (size_t channel = 0; channel < channels; ++channel) {
    const float mean = options.mean[channel % options.mean.size()];
    const float stddev = options.stddev[channel % options.stddev.size()];
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      const size_t source = pixel * channels + channel;
      values[options.channels_last ? source : channel * pixels + pixel] =
          (picture.values[source] * options.scale - mean) / stddev;
    }
  }
  const Shape shape = options.channels_last
                          ? Shape{picture.height, picture.width, picture.channels}
                          : Shape{picture.channels, picture.height, picture.width};
  return {{shape, values}, decoded.was_transparent};
}

}  // namespace weft::formats
