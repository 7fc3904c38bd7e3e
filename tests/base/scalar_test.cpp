#include "base/scalar.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace weft {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Scalar from_bits(DType dtype, int bits) {
  return Scalar::load(dtype, reinterpret_cast<const std::byte*>(&bits));
}

int bits_of(double value, DType dtype) {
  int bits = 0;
  Scalar(value).to(dtype).store(reinterpret_cast<std::byte*>(&bits));
  return bits;
}

TEST(Scalar, WideIntegersAreRoundedToFloat32Once) {
  constexpr int64_t kHalfway = (int64_t{1} << 62) + (int64_t{1} << 38);
  EXPECT_EQ(Scalar(kHalfway).to(DType::F32), Scalar(0x1p62F));
  EXPECT_EQ(Scalar(kHalfway + 1).to(DType::F32), Scalar(0x1.000002p62F));
  EXPECT_EQ(Scalar(-kHalfway - 1).to(DType::F32), Scalar(-0x1.000002p62F));
  EXPECT_EQ(Scalar(2 * uint64_t{kHalfway} + 1).to(DType::F32), Scalar(0x1.000002p63F));
}

TEST(Scalar, ShortFloatsRoundTripAndTiesGoToEven) {
  for (const auto& [dtype, infinity] : {std::pair(DType::F16, 0x7c00), {DType::BF16, 0x7f80}}) {
    for (int bits = 0; bits <= 0xffff; ++bits) {
      const double value = from_bits(dtype, bits).as_double();
      const int magnitude = bits & 0x7fff;
      ASSERT_EQ(std::isnan(value), magnitude > infinity) << bits;
      if (magnitude > infinity) continue;
      ASSERT_EQ(bits_of(value, dtype), bits);
      if (magnitude + 1 >= infinity) continue;
      const double next = from_bits(dtype, bits + 1).as_double();
      const double middle = (value + next) / 2;
      ASSERT_EQ(bits_of(middle, dtype), bits + bits % 2);
      ASSERT_EQ(bits_of(std::nextafter(middle, value), dtype), bits);
      ASSERT_EQ(bits_of(std::nextafter(middle, next), dtype), bits + 1);
    }
  }
}

TEST(Scalar, Converts) {
  struct Case {
    Scalar from;
    DType to;
    double expected;
  };
  const std::vector<Case> cases{
      {0.1, DType::F16, 0.0999755859375},
      {0.1, DType::BF16, 0.10009765625},
      {65519.0, DType::F16, 65504},
      {65520.0, DType::F16, kInfinity},
      {-1e300, DType::BF16, -kInfinity},
      {0x1p-24, DType::F16, 0x1p-24},
      {0x1p-25, DType::F16, 0},
      {16777217, DType::F32, 16777216},
      {-2.9, DType::I32, -2},
      {1e10, DType::I32, 2147483647},
      {-5.0, DType::U32, 0},
      {300.0, DType::U8, 44},
      {std::nan(""), DType::I64, 0},
      {1e19, DType::U64, 1e19},
      {-1, DType::U16, 65535},
      {200, DType::I8, -56},
      {uint64_t{1} << 63, DType::F64, 0x1p63},
      {256, DType::Bool, 1},
      {-0.0, DType::Bool, 0},
      {std::nan(""), DType::Bool, 1},
  };
  for (const auto& [from, to, expected] : cases) {
    EXPECT_EQ(from.to(to).as_double(), expected) << from.to_string() << " as " << name_of(to);
    EXPECT_EQ(from.to(to).dtype(), to);
  }
}

TEST(Scalar, ComparesBits) {
  EXPECT_TRUE(Scalar(std::nan("")) == Scalar(std::nan("")));
  EXPECT_FALSE(Scalar(0.0) == Scalar(-0.0));
  EXPECT_FALSE(Scalar(1) == Scalar(1U));
}

}  // namespace
}  // namespace weft
