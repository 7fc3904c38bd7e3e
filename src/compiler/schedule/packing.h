// Which elements of a stored value share a texel.
#pragma once

#include "base/dims.h"
#include "base/texel_format.h"

namespace weft::schedule {

/// The default leaves the elements in their axis order, which is all that a storage buffer needs.
struct Packing {
  /// Sees the elements as a batch of matrices, and gives each texel a block of one. The blocks tile
  /// the columns exactly, and may overhang the rows.
  struct Blocks {
    Dim rows;
    Dim columns;
    int height;
    int width;
  };

  TexelFormat format;
  /// Each element takes this many slots, so that a narrow element can have a word to itself.
  int spacing = 1;
  std::optional<Blocks> blocks;

  /// The position of element number `index` of the axis order.
  Dim position(const Dim& index) const;
  /// The room that `count` elements take, in elements.
  Dim room(const Dim& count) const;
  /// The batch, and the blocks down and across a matrix, for `count` elements.
  Dims block_grid(const Dim& count) const;
};

}  // namespace weft::schedule
