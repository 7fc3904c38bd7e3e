#include "compiler/schedule/packing.h"

namespace weft::schedule {

Dims Packing::block_grid(const Dim& count) const {
  const auto& [rows, columns, height, width] = blocks.value();
  return {count / (rows * columns), ceil_div(rows, height), columns / width};
}

Dim Packing::position(const Dim& index) const {
  if (!blocks) return index * spacing;
  const auto& [rows, columns, height, width] = *blocks;
  const Dim column = index % columns;
  Dim row = index / columns;
  if (!rows.divisible_by(height)) row = row / rows * ceil_div(rows, height) * height + row % rows;
  return (row / height * (columns / width) + column / width) * (height * width) +
         row % height * width + column % width;
}

Dim Packing::room(const Dim& count) const {
  return blocks ? product(block_grid(count)) * (blocks->height * blocks->width) : count * spacing;
}

}  // namespace weft::schedule
