// Winograd's F(4 x 4, 3 x 3): a 3 x 3 convolution in a quarter of the multiplications.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The property of a Transform node, which multiplies by this small matrix along both its `axes`.
struct TransformMatrix {
  std::vector<std::vector<double>> rows;

  bool operator==(const TransformMatrix&) const = default;
};
inline std::string describe(const TransformMatrix& matrix) {
  return std::to_string(matrix.rows.size()) + " rows";
}

/// A tile has so many outputs along each axis, from so many inputs.
constexpr int kWinogradOutputs = 4;
constexpr int kWinogradInputs = 6;
constexpr int kWinogradTaps = 3;

/// A WinogradOutput node is the convolution of a padded image [N, C, H, W] with filters [3, 3, C,
/// O], in tiles: [N, rows, 4, columns, 4, O]. It is zero beyond the two extents in `offsets`. It
/// takes a Transform of the products for its value wherever that is accurate, and so has that op's
/// property and `axes`.
enum WinogradInput : uint8_t { ProductsInput, ImageInput, FiltersInput };

/// A Conv node of 3 x 3 taps and one group, with neither strides nor dilations, as transforms of
/// the image and the filters, a batch of 36 matmuls, and a transform of their results.
Value winograd_conv(const ir::Node& conv);

}  // namespace weft::ops
