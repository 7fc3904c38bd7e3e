// The values of these ops are compared with NumPy's in tests/cpp.
#include <gmock/gmock.h>
#include <weft/ops.h>

#include "support/errors.h"

namespace weft::testing {
namespace {

TEST(NumPyOps, ErrorsNameTheCallAndTheShapes) {
  const Device device = Device::open("cpu");
  const Tensor x = zeros({2, 3}, DType::F32, device);
  const Tensor cube = zeros({1, 4, 2}, DType::F32, device);
  const Tensor two = arange(2, DType::I64, device);
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { at(x, {0, -4}); }, "at: index -4 is out of range for axis 1 of float32[2, 3]"},
      {[&] { at(x, {0, 0, 0}); }, "at: 3 indices are too many for the shape [2, 3]"},
      {[&] { at(x, {Ellipsis{}, Ellipsis{}}); }, "at: there is more than one ellipsis"},
      {[&] { at(x, {Slice{0, 1, 0}}); }, "at: the step is zero"},
      {[&] { at(x, {x}); }, "at: indices must be integers, but are float32[2, 3]"},
      {[&] { at(x, {0, two > 0}); },
       "at: a mask of shape [2] does not fit the shape [2, 3] at axis 1"},
      {[&] { at(x, {two, tile(two, {2})}); }, "at: shapes [2] and [4] do not broadcast"},
      {[&] { at(x, {0 * two, two + 2}).to_array(); }, "out of range"},
      {[&] { put(x, {two + 1}, 1).to_array(); }, "out of range"},
      {[&] { take_along_axis(x, reshape(two + 2, {2, 1}), 1).to_array(); },
       "out of range for an axis of 3 elements (index 3,"},
      {[&] { put(x, {0}, two); }, "does not broadcast to [3]"},
      {[&] { one_hot(two, 1).to_array(); }, "out of range"},
      {[&] { tril(two); }, "tril: expected at least 2 axes, but got int64[2]"},
      {[&] { tile(x, {-1}); }, "tile: cannot repeat float32[2, 3] [-1] times"},
      {[&] { repeat(x, INT64_MAX); }, "too large"},
      {[&] { flatten(x, 1, 0); }, "flatten: axis 1 of float32[2, 3] comes after axis 0"},
      {[&] { pad(x, {{1, 1}}, PadMode::Wrap); }, "pad: float32[2, 3] needs 2 pair(s) of widths"},
      {[&] { einsum("ij,jk", {x}); }, "einsum: 'ij,jk' names 2 operand(s), but got 1"},
      {[&] { einsum("ijk", {x}); }, "einsum: 'ijk' does not name the axes of float32[2, 3]"},
      {[&] { conv_transpose(cube, cube); },
       "conv_transpose: weights float32[1, 4, 2] in 1 group(s)"},
      {[&] { group_norm(cube, 3); }, "group_norm: the channels of float32[1, 4, 2] do not divide"},
      {[&] { batch_norm(cube, two, two); }, "batch_norm: the statistics int64[2] do not fit"},
  };
  for (const auto& [action, message] : cases)
    EXPECT_THAT(error_of(action), ::testing::HasSubstr(message));
}

TEST(NumPyOps, RefuseADeviceThatIsMovedFrom) {
  Device device = Device::open("cpu");
  const Device taker = std::move(device);
  // NOLINTBEGIN(bugprone-use-after-move)
  const std::vector<std::function<void()>> uses{[&] { zeros({1}, DType::F32, device); },
                                                [&] { Tensor(Array(), device).realize(); },
                                                [&] { device.info(); }, [&] { device.trim(); }};
  // NOLINTEND(bugprone-use-after-move)
  for (const auto& use : uses) EXPECT_EQ(error_of(use), "this Device is moved from");
}

}  // namespace
}  // namespace weft::testing
