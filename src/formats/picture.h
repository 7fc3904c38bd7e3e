// Decodes PNG and JPEG pictures, and preprocesses them into model inputs.
#pragma once

#include <weft/io.h>

#include <cstdint>
#include <vector>

#include "formats/bytes.h"

namespace weft::formats {

/// Row-major pixels with interleaved channels. Values run from 0 to 255.
struct Picture {
  Picture(int64_t height, int64_t width, int64_t channels)
      : height(height),
        width(width),
        channels(channels),
        values(static_cast<size_t>(height * width * channels)) {}

  float& at(int64_t y, int64_t x, int64_t channel) { return values[index(y, x, channel)]; }
  float at(int64_t y, int64_t x, int64_t channel) const { return values[index(y, x, channel)]; }
  size_t index(int64_t y, int64_t x, int64_t channel) const {
    return static_cast<size_t>((y * width + x) * channels + channel);
  }

  int64_t height;
  int64_t width;
  int64_t channels;
  std::vector<float> values;
  bool was_transparent = false;  // Whether any pixel was laid over the background.
};

/// Larger pictures are refused before any memory is allocated.
constexpr int64_t kMaxPixels = int64_t{1} << 27;

bool is_png(Bytes file);
bool is_jpeg(Bytes file);

/// Decodes a PNG or JPEG as grey (1 channel), RGB (3) or RGBA (4), and applies its EXIF
/// orientation. Grey and RGB are composited over `background`, which is as in ImageOptions.
Picture decode_picture(Bytes file, int channels, std::span<const float> background);

/// Throws if a PNG or JPEG is truncated or fails a checksum, which the decoder might not report.
void check_complete(Bytes file);

/// The EXIF orientation of a PNG or JPEG, from 1 to 8. It is 1 if missing or unreadable.
int exif_orientation(Bytes file);

struct DecodedImage {
  Array pixels;
  bool was_transparent;
};

/// Decodes, resizes, crops and normalises.
DecodedImage decode_image(Bytes file, const ImageOptions& options);

}  // namespace weft::formats
