#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <memory>
#include <utility>

#include "formats/picture.h"

// A private copy, so that it cannot clash with one in the program that links Weft.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

namespace weft::formats {
namespace {

constexpr float kSixteenToEightBits = 1.0F / 257;
constexpr uint16_t kOpaque = UINT16_MAX;

[[noreturn]] void fail_to_decode(Bytes file) {
  fail(ErrorKind::InvalidFile, "the {} picture is corrupt or of an unsupported kind; save it again",
       is_png(file) ? "PNG" : "JPEG");
}

/// Converts grey and alpha, or RGBA, to the wanted channels, as Pillow does. If the result has no
/// alpha channel, the pixel is blended with `background`.
void convert_pixel(std::span<const uint16_t> source, std::span<const float> background,
                   std::span<float> result) {
  const auto sample = [&](size_t i) { return static_cast<float>(source[i]) * kSixteenToEightBits; };
  const float opacity = result.size() == 4 ? 1 : static_cast<float>(source.back()) / kOpaque;
  std::array<float, 3> colour{};
  for (size_t i = 0; i < colour.size(); ++i) {
    const float behind = background.empty() ? 255 : background[i % background.size()];
    colour[i] = std::lerp(behind, sample(source.size() == 2 ? 0 : i), opacity);
  }
  const auto [red, green, blue] = colour;
  if (result.size() == 1) {
    result[0] = red == green && green == blue ? red : 0.299F * red + 0.587F * green + 0.114F * blue;
    return;
  }
  std::ranges::copy(colour, result.begin());
  if (result.size() == 4) result[3] = sample(source.size() - 1);
}

}  // namespace

bool is_png(Bytes file) { return as_text(file).starts_with("\x89PNG\r\n\x1a\n"); }
bool is_jpeg(Bytes file) { return as_text(file).starts_with("\xff\xd8\xff"); }

Picture decode_picture(Bytes file, int channels, std::span<const float> background) {
  if (!is_png(file) && !is_jpeg(file)) {
    fail(ErrorKind::InvalidFile, "not a PNG or JPEG picture; convert it to one of these");
  }
  if (file.size() > INT_MAX) fail(ErrorKind::Unsupported, "the picture is larger than 2 GiB");
  check_complete(file);
  const auto* data = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());

  int width = 0;
  int height = 0;
  int stored = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &stored) == 0) fail_to_decode(file);
  if (int64_t{width} * height > kMaxPixels) {
    fail(ErrorKind::Unsupported,
         "the picture has {}x{} pixels; the limit is {} in all, so scale it down", height, width,
         kMaxPixels);
  }
  // Asking for alpha makes a PNG's transparent colour count, and fixes the number of channels.
  stored = stored < 3 ? 2 : 4;
  const std::unique_ptr<uint16_t[], void (*)(void*)> samples(
      stbi_load_16_from_memory(data, size, &width, &height, nullptr, stored), stbi_image_free);
  if (!samples) fail_to_decode(file);

  const int orientation = exif_orientation(file);
  const bool transposed = orientation >= 5;
  const bool flip_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture picture(transposed ? width : height, transposed ? height : width, channels);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      int64_t row = flip_y ? height - 1 - y : y;
      int64_t column = flip_x ? width - 1 - x : x;
      if (transposed) std::swap(row, column);
      const std::span pixel(samples.get() + (y * width + x) * stored, static_cast<size_t>(stored));
      picture.was_transparent |= channels != 4 && pixel.back() != kOpaque;
      convert_pixel(pixel, background,
                    {&picture.at(row, column, 0), static_cast<size_t>(channels)});
    }
  }
  return picture;
}

}  // namespace weft::formats
