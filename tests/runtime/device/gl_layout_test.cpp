#include <gmock/gmock.h>

#include <numeric>

#include "runtime/device/gl/texture_layout.h"
#include "support/errors.h"

namespace weft::device::gl {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<int64_t> texels_in(const TextureLayout& layout, const Rectangle& rectangle) {
  EXPECT_LE(rectangle.x + rectangle.width, layout.width);
  EXPECT_LE(rectangle.y + rectangle.height, layout.height);
  std::vector<int64_t> texels;
  for (int y = rectangle.y; y < rectangle.y + rectangle.height; ++y) {
    for (int x = 0; x < rectangle.width; ++x) texels.push_back(y * layout.width + rectangle.x + x);
  }
  return texels;
}

void append_to(std::vector<int64_t>& all, const std::vector<int64_t>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

std::vector<int64_t> counting(int64_t first, int64_t count) {
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(TextureLayout, HoldsEverySizeUpToTheCapacityWithLessThanARowToSpare) {
  constexpr int kSide = 32;
  for (const TexelFormat format : {TexelFormat{1, 1}, {2, 1}, {4, 1}, {4, 3}}) {
    for (int64_t words = 1; words <= kSide * kSide * format.words(); ++words) {
      const TextureLayout layout = TextureLayout::of(words * 4, format, kSide);
      ASSERT_EQ(layout.width, 1 << layout.width_bits());
      ASSERT_LE(layout.width, kSide);
      ASSERT_LE(layout.height, layout.width);
      ASSERT_GE(layout.height * 4, layout.width);
      ASSERT_GE(layout.texels() * format.words(), words);
      ASSERT_LT((layout.texels() - layout.width) * format.words(), words);
    }
  }
}

TEST(TextureLayout, RefusesMoreThanTheCapacity) {
  EXPECT_EQ(weft::testing::error_of([] { TextureLayout::of(4100, {.channels = 1}, 32); }),
            "cannot allocate 4100 bytes on the device: its largest texture holds 4096 at 4 bytes a "
            "texel");
}

TEST(TextureLayout, CoversARangeWithAtMostThreeRectangles) {
  const TextureLayout layout{8, 5};
  EXPECT_EQ(layout.texels_of(28, 8), (TexelRange{1, 2}));
  EXPECT_THAT(layout.cover({6, 21}),
              ElementsAre(Rectangle{6, 0, 2, 1}, Rectangle{0, 1, 8, 2}, Rectangle{0, 3, 3, 1}));
  EXPECT_THAT(layout.cover({0, 40}), ElementsAre(Rectangle{0, 0, 8, 5}));
  EXPECT_THAT(layout.cover({3, 0}), IsEmpty());
}

TEST(TextureLayout, DrawsEachTexelOnceInBandsNoLongerThanARun) {
  const TextureLayout layout{8, 7};
  for (int64_t run = 0; run < 70; ++run) {
    for (int64_t runs = 0; runs < 20; ++runs) {
      const int64_t total = std::min(run * runs, layout.texels());
      std::vector<int64_t> drawn;
      for (const Rectangle& band : layout.bands(run, runs)) {
        std::vector<int64_t> texels = texels_in(layout, band);
        std::erase_if(texels, [&](int64_t texel) { return texel >= total; });
        ASSERT_LE(std::ssize(texels), run);
        ASSERT_FALSE(texels.empty());
        append_to(drawn, texels);
      }
      ASSERT_EQ(drawn, counting(0, total));
    }
  }
  EXPECT_THAT(layout.bands(19, 1), ElementsAre(Rectangle{0, 0, 8, 3}));
}

TEST(TextureLayout, CopiesBetweenAnyWidthsAndOffsets) {
  const TextureLayout from{8, 8};
  for (const TextureLayout to : {TextureLayout{4, 16}, {8, 8}, {16, 4}}) {
    for (int64_t first = 0; first < 10; ++first) {
      for (int64_t to_first = 0; to_first < 10; ++to_first) {
        std::vector<int64_t> sources;
        std::vector<int64_t> targets;
        for (const auto& [source, x, y] : plan_copy(from, {first, 45}, to, to_first)) {
          append_to(sources, texels_in(from, source));
          append_to(targets, texels_in(to, {x, y, source.width, source.height}));
        }
        ASSERT_EQ(sources, counting(first, 45));
        ASSERT_EQ(targets, counting(to_first, 45));
      }
    }
  }
}

}  // namespace
}  // namespace weft::device::gl
