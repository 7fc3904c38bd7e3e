#include "base/parallel.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace weft {
namespace {

// Loops this short mostly end before their helper threads have started.
TEST(Parallel, ShortLoopsVisitEachIndexOnce) {
  for (size_t round = 0; round < 500; ++round) {
    std::vector<int> visits(round % 5);
    parallel_for(visits.size(), [&](size_t i) { ++visits[i]; });
    ASSERT_THAT(visits, ::testing::Each(1));
  }
}

TEST(Parallel, AnExceptionReachesTheCaller) {
  const auto work = [](size_t i) {
    if (i == 7) throw std::out_of_range("seven");
  };
  EXPECT_THROW(parallel_for(100, work), std::out_of_range);
}

TEST(Parallel, ACopyReportsOnlyWhatHasArrived) {
  std::vector<int> from((3 << 20) + 5);
  std::iota(from.begin(), from.end(), 1);
  std::vector<int> to(from.size());
  copy_bytes(
      std::as_bytes(std::span(from)), std::as_writable_bytes(std::span(to)).data(),
      [&](size_t copied) {
        const size_t count = copied / sizeof(int);
        EXPECT_TRUE(std::ranges::equal(std::span(from).first(count), std::span(to).first(count)));
      });
  EXPECT_EQ(to, from);
}

}  // namespace
}  // namespace weft
