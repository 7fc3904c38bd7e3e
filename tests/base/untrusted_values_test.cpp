#include <gmock/gmock.h>
#include <weft/error.h>

#include <cmath>

#include "base/conversion.h"
#include "base/printable.h"
#include "support/arrays.h"
#include "support/errors.h"

namespace weft {
namespace {

TEST(Printable, EscapesWhatCouldDriveATerminalAndNothingElse) {
  using namespace std::string_literals;
  const std::pair<std::string, std::string> cases[] = {
      {"née/层\\x00 😀", "née/层\\x00 😀"},
      {"\0\n\r\t\x1b[2J\x7f"s, R"(\x00\x0a\x0d\x09\x1b[2J\x7f)"},
      {"\xc2\x9b", R"(\xc2\x9b)"},                                  // The C1 form of an escape.
      {"\xe2\x80\xae\xe2\x80\xac", R"(\xe2\x80\xae\xe2\x80\xac)"},  // Right to left, and its end.
      {"\xe2\x80\xa8", R"(\xe2\x80\xa8)"},                          // A line separator.
      {"\xc0\x8a", R"(\xc0\x8a)"},                                  // An overlong newline.
      {"\xed\xa0\x80", R"(\xed\xa0\x80)"},                          // A surrogate.
      {"\xff\xe5\xb1", R"(\xff\xe5\xb1)"},
  };
  for (const auto& [name, shown] : cases) {
    EXPECT_EQ(printable(name), shown);
    EXPECT_EQ(printable(shown), shown);
    EXPECT_EQ(Error(ErrorKind::InvalidFile, name).what(), shown);
  }
}

template <typename T>
Array single(T value) {
  return {{1}, std::vector{value}};
}

TEST(InputConversion, KeepsValuesOrRoundsFloats) {
  const std::pair<Array, Array> cases[] = {
      {single(0.1), single(0.1F)},
      {single(HUGE_VAL), single(HUGE_VALF)},
      {single(std::nan("")), single(std::nanf(""))},
      {single(-7), single(int64_t{-7})},
      {single(-0.0F), single(0)},
      {single(1), single(true)},
      {single(INT64_MAX), single(uint64_t{INT64_MAX})},
      {single(INT64_MIN), single(-0x1p63F)},
  };
  for (const auto& [given, taken] : cases) {
    EXPECT_TRUE(testing::arrays_close(convert_input(given, taken.dtype(), "x"), taken));
  }
}

TEST(InputConversion, RefusesAnyOtherChange) {
  const std::pair<Array, DType> cases[] = {
      {single(1e39), DType::F32},
      {single(1.5F), DType::I64},
      {single(std::nanf("")), DType::I32},
      {single(0x1p63), DType::I64},
      {single(2), DType::Bool},
      {single(-1), DType::U64},
      {single((1 << 24) + 1), DType::F32},
      {single((int64_t{1} << 53) + 1), DType::F64},
      {single(INT64_MAX), DType::F64},
      {single(UINT64_MAX), DType::I64},
      {single(int64_t{1} << 32), DType::I32},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(testing::error_of([&] { convert_input(entry.first, entry.second, "x"); }),
                ::testing::HasSubstr("cannot hold"));
  }
}

}  // namespace
}  // namespace weft
