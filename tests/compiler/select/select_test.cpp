// Every candidate that the tuner can take must give the reference's result.
#include <gmock/gmock.h>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/quantised.h"
#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "support/arguments.h"

namespace weft::selection {
namespace {

using ir::Op;
using ir::Value;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::StartsWith;

std::vector<Decision> decisions_of(const Value& y, const TunedChoices& winners = {}) {
  std::vector<Decision> all;
  const plan::Plan plan = compiler::compile({{y}}, {}, {.tuning = {.winners = winners}}).plan;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    all.insert(all.end(), dispatch.decisions.begin(), dispatch.decisions.end());
  }
  return all;
}

class Selection : public ::testing::Test {
 protected:
  Value input(const Dims& shape, DType dtype = DType::F32) {
    return arguments_.input(shape, dtype, {testing::Spread::Coarse});
  }

  /// Runs `y` with each candidate but the default of the first decision whose key starts so.
  void check_alternatives(const Value& y, std::string_view work, size_t first = 1) {
    const std::vector<Decision> decisions = decisions_of(y);
    const auto decision = std::ranges::find_if(
        decisions, [&](const Decision& each) { return each.key.starts_with(work); });
    ASSERT_NE(decision, decisions.end()) << work;
    for (size_t i = std::min(first, decision->candidates.size() - 1);
         i < decision->candidates.size(); ++i) {
      const TunedChoices winners{{decision->key, decision->candidates[i]}};
      EXPECT_THAT(decisions_of(y, winners), Contains(Field(&Decision::taken, i)));
      EXPECT_TRUE(arguments_.device_agrees({{y}}, {.tuning = {.winners = winners}}, 1e-4))
          << decision->key << ": " << decision->candidates[i];
    }
  }

  testing::Arguments arguments_;
};

TEST_F(Selection, OfReductions) {
  check_alternatives(ops::softmax(input({17, 4099}), {1}), "reduce rows");
  check_alternatives(ir::reduce(Op::Max, input({2052, 36}), {0}), "reduce columns");
}

TEST_F(Selection, OfMatrixVectorProducts) {
  const Value weights = ops::dequantise_blocks(
      arguments_.weight({128, 256}, DType::U8),
      arguments_.weight({128, 16}, DType::F32, {testing::Spread::Coarse}), nullptr, 4, 32, 512);
  check_alternatives(ops::matmul(input({1, 512}), ops::swap_axes(weights, 0, 1)), "dot q4 ");
}

TEST_F(Selection, OfConvolutions) {
  const Value y = ops::conv(input({1, 3, 9, 9}), arguments_.weight({8, 3, 3, 3}), {});
  EXPECT_THAT(decisions_of(y), ElementsAre(Field(&Decision::key, StartsWith("conv")),
                                           Field(&Decision::key, StartsWith("matmul"))));
  check_alternatives(y, "conv");
}

TEST_F(Selection, OfAttentionEndsWithTheUnfusedOne) {
  const Value y = ops::attention({.queries = input({4, 5, 8}),
                                  .keys = input({2, 19, 8}),
                                  .values = input({2, 19, 8}),
                                  .softcap = 0.5,
                                  .has_grouped_heads = true});
  EXPECT_EQ(decisions_of(y).at(0).candidates.back(), "unfused");
  check_alternatives(y, "attention", SIZE_MAX);
}

TEST_F(Selection, OfScansAndScatters) {
  check_alternatives(ir::scan(Op::Add, input({2, 9000}), 1), "scan");
  const Value rows = ops::apply(Op::Rem, {input({1, 70}, DType::U32), 3});
  check_alternatives(ops::scatter_rows(input({1, 5, 4}), rows, input({1, 70, 4}), Op::Add),
                     "scatter");
}

TEST_F(Selection, HappensOnceForASplitMatmul) {
  const Value y = ops::matmul(input({32, 16384}), input({16384, 32}));
  const std::vector<Decision> decisions = decisions_of(y);
  ASSERT_FALSE(decisions.empty());
  EXPECT_EQ(decisions.front().key, "matmul f32 1x32x32x16384");
  EXPECT_FALSE(decisions.front().candidates.front().ends_with("split 1"));
}

}  // namespace
}  // namespace weft::selection
