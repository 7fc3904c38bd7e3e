// Where a buffer's words lie in a texture. Nothing here calls GL.
#pragma once

#include <cstdint>
#include <vector>

#include "base/texel_format.h"

namespace weft::device::gl {

/// The size of a texel in the default format.
constexpr int64_t kTexelBytes = 16;

struct Rectangle {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  int64_t texels() const { return int64_t{width} * height; }
  bool operator==(const Rectangle&) const = default;
};

/// Consecutive texels, counted along the rows.
struct TexelRange {
  int64_t first = 0;
  int64_t count = 0;

  bool operator==(const TexelRange&) const = default;
};

struct TextureLayout {
  int width = 1;  // A power of two, so that a shader finds a texel with a shift and a mask.
  int height = 1;
  TexelFormat format;

  /// A nearly square texture for `bytes`. Throws if a side would exceed `max_side`, which is a
  /// power of two.
  static TextureLayout of(int64_t bytes, TexelFormat format, int max_side);

  int width_bits() const;
  int64_t texels() const { return int64_t{width} * height; }

  /// The texels that hold any part of these bytes.
  TexelRange texels_of(int64_t offset, int64_t bytes) const;
  /// Rectangles that cover exactly `range`: the end of a row, whole rows, and the start of a row.
  std::vector<Rectangle> cover(TexelRange range) const;
  /// The draws for the first `run * runs` texels, each with at most `run` of those texels. The last
  /// draw may extend to the end of its row.
  std::vector<Rectangle> bands(int64_t run, int64_t runs) const;
};

/// A rectangle, and the place in another texture that it is copied to.
struct Move {
  Rectangle from;
  int to_x = 0;
  int to_y = 0;

  bool operator==(const Move&) const = default;
};

/// Copies `range` of `from` to the texels of `to` that start at `to_first`.
std::vector<Move> plan_copy(const TextureLayout& from, TexelRange range, const TextureLayout& to,
                            int64_t to_first);

}  // namespace weft::device::gl
