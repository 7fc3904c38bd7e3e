#include "runtime/device/gl/texture_layout.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/math.h"

namespace weft::device::gl {
namespace {

int64_t bytes_per_texel(TexelFormat format) { return int64_t{4} * format.words(); }

}  // namespace

TextureLayout TextureLayout::of(int64_t bytes, TexelFormat format, int max_side) {
  const int64_t capacity = bytes_per_texel(format) * max_side * max_side;
  if (bytes > capacity) {
    fail(ErrorKind::OutOfMemory,
         "cannot allocate {} bytes on the device: its largest texture holds {} at {} bytes a texel",
         bytes, capacity, bytes_per_texel(format));
  }
  const int64_t texels = ceil_div(bytes, bytes_per_texel(format));
  int width = 1;
  while (int64_t{width} * width < texels) width *= 2;
  return {width, static_cast<int>(ceil_div(texels, width)), format};
}

int TextureLayout::width_bits() const { return std::countr_zero(static_cast<unsigned>(width)); }

TexelRange TextureLayout::texels_of(int64_t offset, int64_t bytes) const {
  const int64_t first = offset / bytes_per_texel(format);
  return {first, ceil_div(offset + bytes, bytes_per_texel(format)) - first};
}

std::vector<Rectangle> TextureLayout::cover(TexelRange range) const {
  std::vector<Rectangle> rectangles;
  for (const Move& move : plan_copy(*this, range, *this, range.first)) {
    rectangles.push_back(move.from);
  }
  return rectangles;
}

std::vector<Rectangle> TextureLayout::bands(int64_t run, int64_t runs) const {
  const int64_t total = std::min(run * runs, texels());
  const auto rows = static_cast<int>(ceil_div(total, width));
  if (total == 0) return {};
  if (total <= run) return {{0, 0, static_cast<int>(std::min<int64_t>(total, width)), rows}};

  const auto band_width = static_cast<int>(std::min<int64_t>(run, width));
  auto band_height = static_cast<int>(run / band_width);
  if (band_height > 1) band_height &= ~1;  // Fragments are shaded in 2x2 quads.
  std::vector<Rectangle> rectangles;
  for (int y = 0; y < rows; y += band_height) {
    for (int x = 0; x < width && int64_t{y} * width + x < total; x += band_width) {
      rectangles.push_back(
          {x, y, std::min(band_width, width - x), std::min(band_height, rows - y)});
    }
  }
  return rectangles;
}

std::vector<Move> plan_copy(const TextureLayout& from, TexelRange range, const TextureLayout& to,
                            int64_t to_first) {
  std::vector<Move> moves;
  for (int64_t done = 0; done < range.count; done += moves.back().from.texels()) {
    const int64_t source = range.first + done;
    const int64_t target = to_first + done;
    const int64_t left = range.count - done;
    const auto x = static_cast<int>(source % from.width);
    const auto to_x = static_cast<int>(target % to.width);
    const auto width = static_cast<int>(std::min<int64_t>({left, from.width - x, to.width - to_x}));
    const bool rows_line_up = width == from.width && width == to.width;
    const auto height = static_cast<int>(rows_line_up ? left / width : 1);
    moves.push_back({{x, static_cast<int>(source / from.width), width, height},
                     to_x,
                     static_cast<int>(target / to.width)});
  }
  return moves;
}

}  // namespace weft::device::gl
