#include <gmock/gmock.h>
#include <weft/io.h>

#include <cmath>

#include "formats/data_file.h"
#include "support/arrays.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::StartsWith;

/// Pixels from 0 to 255, as Pillow lays them out.
Array load_pixels(const std::string& name, ImageOptions options) {
  options.scale = 1;
  options.channels_last = true;
  return load_image(data_file(name), options);
}

void expect_as_pillow(const Array& actual, const std::string& name, float tolerance = 1e-3) {
  const Array expected = load_arrays(data_file("pictures.npz")).at(name);
  EXPECT_EQ(actual.shape(), expected.shape()) << name;
  EXPECT_THAT(actual.to_vector<float>(),
              Pointwise(FloatNear(tolerance), expected.to_vector<float>()))
      << name;
}

TEST(Pictures, DecodesEveryKindOfPng) {
  for (const char* name : {"rgba.png", "grey_alpha.png", "palette.png", "one_bit.png"}) {
    expect_as_pillow(load_pixels(name, {.channels = 4}), name);
  }
}

TEST(Pictures, KeepsSixteenBits) {
  EXPECT_TRUE(arrays_close(load_image(data_file("grey16.png"), {.channels = 1}),
                           Array({1, 1, 3}, std::vector{0.0F, 128.0F / 65535, 1.0F}), 1e-7));
}

TEST(Pictures, TurnsColourIntoGrey) {
  constexpr float kPillowsRounding = 0.51F;
  expect_as_pillow(load_pixels("rgb.png", {.channels = 1}), "grey", kPillowsRounding);
}

TEST(Pictures, LaysTransparentOnesOverTheBackground) {
  std::vector<std::string> warnings;
  const auto on_warning = [&](std::string_view message) { warnings.emplace_back(message); };
  for (const char* name : {"rgba.png", "grey_alpha.png", "palette.png"}) {
    const auto rgba = load_arrays(data_file("pictures.npz")).at(name).to_vector<float>();
    for (const std::vector<float>& background : {std::vector<float>{}, {0}, {10, 20, 200}}) {
      std::vector<float> rgb;
      std::vector<float> grey;
      for (size_t pixel = 0; pixel < rgba.size(); pixel += 4) {
        const float alpha = rgba[pixel + 3] / 255;
        for (size_t i = 0; i < 3; ++i) {
          const float behind = background.empty() ? 255 : background[i % background.size()];
          rgb.push_back(alpha * rgba[pixel + i] + (1 - alpha) * behind);
        }
        grey.push_back(0.299F * rgb.end()[-3] + 0.587F * rgb.end()[-2] + 0.114F * rgb.back());
      }
      for (const int channels : {1, 3}) {
        const Array pixels = load_pixels(
            name, {.channels = channels, .background = background, .on_warning = on_warning});
        EXPECT_THAT(pixels.to_vector<float>(),
                    Pointwise(FloatNear(1e-3), channels == 1 ? grey : rgb))
            << name;
      }
    }
  }
  ASSERT_EQ(warnings.size(), 18);
  EXPECT_THAT(warnings.front(), AllOf(HasSubstr("rgba.png: "), HasSubstr("laid over white")));
  load_pixels("rgb.png", {.on_warning = on_warning});
  load_pixels("rgba.png", {.channels = 4, .on_warning = on_warning});
  EXPECT_EQ(warnings.size(), 18);
}

TEST(Pictures, FollowsEveryExifOrientation) {
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string name = "orientation" + std::to_string(orientation) + ".png";
    expect_as_pillow(load_pixels(name, {.channels = 4}), name);
  }
}

TEST(Pictures, DecodesEveryKindOfJpegUpright) {
  constexpr float kDecodersRounding = 2;
  EXPECT_EQ(detect_format(data_file("turned.jpg")), FileFormat::Jpeg);
  for (const char* name : {"turned.jpg", "grey.jpg", "cmyk.jpg", "progressive.jpg"}) {
    expect_as_pillow(load_pixels(name, {.channels = 4}), name, kDecodersRounding);
  }
}

TEST(Pictures, ResizesAsPillowDoes) {
  expect_as_pillow(load_pixels("rgb.png", {.height = 9, .width = 4}), "stretched");
  expect_as_pillow(load_pixels("rgb.png", {.height = 3, .width = 3, .shorter_side = 4}), "cropped");
  EXPECT_EQ(load_pixels("rgba.png", {.shorter_side = 12}).shape(), (Shape{12, 22, 3}));
}

TEST(Pictures, NormalisesEachChannel) {
  const ImageOptions options{.scale = 2, .mean = {0, 10, 20}, .stddev = {1, 2, 4}};
  EXPECT_TRUE(arrays_close(
      load_image(data_file("grey16.png"), options),
      Array({3, 1, 3}, std::vector<float>{0, 0.9961, 510, -5, -4.502, 250, -5, -4.751, 122.5}),
      1e-4));
}

TEST(Pictures, RefusesBadOptions) {
  const std::pair<ImageOptions, std::string> cases[] = {
      {{.channels = 2}, "1, 3 or 4 channels, not 2"},
      {{.height = -1}, "-1 is not a valid size"},
      {{.height = 100000, .width = 100000}, "cannot resize to 100000x100000"},
      {{.height = 8, .width = 8, .shorter_side = 4}, "cannot crop 8x8 pixels from"},
      {{.mean = {1, 2}}, "the mean has 2 values"},
      {{.mean = {NAN}}, "must be finite"},
      {{.stddev = {0}}, "must not be zero"},
      {{.background = {1, 2}}, "one grey level, or red, green and blue"},
      {{.background = {256}}, "from 0 to 255"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { load_image(data_file("rgba.png"), entry.first); }),
                HasSubstr(entry.second));
  }
}

TEST(Pictures, RefusesBadFiles) {
  const ScratchFolder folder;
  for (const char* name : {"rgba.png", "turned.jpg", "progressive.jpg"}) {
    const std::string whole = read_file(data_file(name));
    for (size_t size = 8; size < whole.size() - 4; size += 11) {
      const std::string path = folder.write(name + std::to_string(size), whole.substr(0, size));
      EXPECT_THAT(error_of([&] { load_image(path); }),
                  AllOf(StartsWith(path), HasSubstr("truncated")));
    }
  }
  std::string damaged = read_file(data_file("palette.png"));
  damaged[damaged.find("PLTE") + 4] ^= 1;
  EXPECT_THAT(error_of([&] { load_image(folder.write("damaged", damaged)); }),
              HasSubstr("corrupt"));
  EXPECT_THAT(error_of([] { load_image(data_file("stored.npz")); }),
              HasSubstr("not a PNG or JPEG"));
}

}  // namespace
}  // namespace weft::testing
