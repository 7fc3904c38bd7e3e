#include <gmock/gmock.h>

#include "graph/ops/random.h"
#include "graph/reference/evaluate.h"

namespace weft::ops {
namespace {

// The known answers that Random123 publishes for threefry2x32 of 20 rounds.
TEST(Threefry, GivesTheKnownAnswers) {
  struct Known {
    std::array<uint32_t, 2> key, counter, result;
  };
  const auto words = [](const std::array<uint32_t, 2>& pair) {
    return WordPair{ir::full({}, Scalar(pair[0])), ir::full({}, Scalar(pair[1]))};
  };
  for (const auto& [key, counter, result] : {
           Known{{0, 0}, {0, 0}, {0x6b200159, 0x99ba4efe}},
           Known{{~0U, ~0U}, {~0U, ~0U}, {0x1cb996fc, 0xbb002be7}},
           Known{{0x13198a2e, 0x03707344}, {0x243f6a88, 0x85a308d3}, {0xc4923a9c, 0x483df7a0}},
       }) {
    const auto [a, b] = threefry(words(key), words(counter));
    const std::vector<Array> got = reference::evaluate({a, b}, {}, {}, {}, {});
    EXPECT_EQ(got[0].to_vector<uint32_t>()[0], result[0]);
    EXPECT_EQ(got[1].to_vector<uint32_t>()[0], result[1]);
  }
}

}  // namespace
}  // namespace weft::ops
