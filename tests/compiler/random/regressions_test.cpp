// What random graphs have found, in its shrunk form.
#include "graph/ops/ops.h"
#include "support/arguments.h"

namespace weft::testing {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

TEST(Regressions, DecompositionsMayGatherFromAnAxisThatIsEmptyAtTimes) {
  Arguments a;
  const Dim z = a.size("z", {0, 6}, 0);
  const Value v0 = a.input({3}, DType::Bool, {Spread::Coarse, 759U});
  const Value v1 = a.input({z}, DType::Bool, {Spread::Extreme, 413U});
  const Value v2 = a.input({1}, DType::I32, {Spread::Coarse, 1U});
  const Value v3 = Node::make(Op::Update, DType::Bool, {3}, {v0, v1, v2}, {.axes = {0}});
  EXPECT_TRUE(a.device_agrees({{v3}}));
}

// The second kernel binds an input that it never reads, and once had the same SPIR-V as the first.
TEST(Regressions, ProgramsThatBindDifferentlyAreNotShared) {
  Arguments a;
  const Value x = a.input({3});
  const Value unread = a.input({2});
  const Value joined = Node::make(Op::Concat, DType::F32, {5}, {x, unread}, {.axes = {0}});
  const Value front =
      Node::make(Op::Slice, DType::F32, {3}, {joined}, {.offsets = {0}, .steps = {1}});
  for (const Value& operand : {x, front}) {
    EXPECT_TRUE(a.device_agrees({{Node::make(Op::Neg, DType::F32, {3}, {operand})}}));
  }
}

TEST(Regressions, WideIntegersAreRoundedToFloatsOnce) {
  Arguments a;
  ir::Values floats;
  for (const DType dtype : {DType::I64, DType::U64}) {
    const Value any = a.input({4001}, dtype, {Spread::Extreme});
    const Value count = ops::apply(Op::And, {ir::iota({4001}, 0, dtype), 63});
    const Value shifted = ops::apply(Op::ShiftRight, {any, count});
    // Halfway between two float32s, and between two bfloat16s, and a little to either side.
    const Value nearby = ir::iota({9}, 0, dtype);
    const auto around = [&](int half_bit) {
      return ops::apply(Op::Add, {nearby, (int64_t{1} << 62) + (int64_t{1} << half_bit) - 4});
    };
    for (const Value& integers : {shifted, around(38), around(54)}) {
      for (const DType to : {DType::F32, DType::BF16}) floats.push_back(ir::cast(integers, to));
    }
  }
  EXPECT_TRUE(a.device_agrees({floats}, {}, 0));
}

// Mesa's software drivers allow a thread 65,535 steps, and these ops take 32 or 64 for an element.
TEST(Regressions, OpsThatLoopMayBeFoldedOverLongRows) {
  for (const auto& [op, dtype] : {std::pair(Op::Div, DType::I64), std::pair(Op::Rem, DType::I64),
                                  std::pair(Op::Rem, DType::F32), std::pair(Op::Pow, DType::I64)}) {
    Arguments a;
    const Value x = a.input({257, 4093}, dtype);
    const Value looped = ops::apply(op, {x, a.input({1, 4093}, dtype)});
    EXPECT_TRUE(a.device_agrees({{ops::reduce(Op::Max, looped, {1}, false)}}));
  }
}

}  // namespace
}  // namespace weft::testing
