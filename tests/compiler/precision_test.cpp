// What is stored in 16 bits, and what never is. Nothing here needs a device.
#include <gmock/gmock.h>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "support/arguments.h"

namespace weft::compiler {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

const Target kFragments{.language = Language::Glsl, .has_compute = false};

plan::Plan halved(const Value& output, const Target& target = {}) {
  return compile({{output}}, target, {.verify = true, .precision = Precision::F16}).plan;
}

/// For each kernel, the bits of what it writes.
std::vector<int64_t> written_bits(const plan::Plan& plan) {
  std::vector<int64_t> bits;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    for (const plan::Operand& write : dispatch.writes) bits.push_back(8 * size_of(write.dtype));
  }
  return bits;
}

std::vector<int64_t> constant_bytes(const plan::Plan& plan) {
  std::vector<int64_t> bytes;
  for (const plan::Slot& slot : plan.slots) {
    if (slot.kind == plan::Slot::Kind::Weight || slot.kind == plan::Slot::Kind::Folded) {
      bytes.push_back(slot.sizes.front().typical());
    }
  }
  return bytes;
}

class HalfPrecision : public ::testing::Test {
 protected:
  Value input(const Dims& shape, DType dtype = DType::F32) {
    return arguments_.input(shape, dtype);
  }
  Value weight(const Dims& shape, DType dtype = DType::F32) {
    return arguments_.weight(shape, dtype);
  }
  Value dense(const Value& x, const Dim& width) {
    return matmul(x, weight({x->dim(-1), width}, x->dtype()));
  }

  testing::Arguments arguments_;
};

TEST_F(HalfPrecision, HalvesWhatProductsRead) {
  const Value y = dense(relu(add(dense(input({4096, 64}), 128), weight({128}))), 64);
  for (const Target& target : {Target{}, kFragments}) {
    const plan::Plan plan = halved(y, target);
    // A fragment shader could not report an overflow.
    EXPECT_EQ(written_bits(plan).front(), target.has_compute ? 16 : 32);
    EXPECT_EQ(plan.outputs.front().dtype, DType::F32);
    EXPECT_THAT(constant_bytes(plan), UnorderedElementsAre(64 * 128 * 2, 128 * 4, 128 * 64 * 2));
  }
  const plan::Plan exact = compile({{y}}, {}).plan;
  EXPECT_THAT(written_bits(exact), Each(32));
  EXPECT_LT(halved(y).dispatches[1].bytes.typical(), exact.dispatches[1].bytes.typical());
}

TEST_F(HalfPrecision, HalvesTheShortcutOfAResidualBlock) {
  const auto layer = [&](const Value& x) { return add(dense(x, 64), weight({64})); };
  const Value y = dense(relu(add(layer(input({4096, 32})), layer(input({4096, 16})))), 64);
  EXPECT_THAT(written_bits(halved(y)), ElementsAre(16, 16, 32));
}

TEST_F(HalfPrecision, KeepsSumsBeforeANorm) {
  const Value sum = dense(input({4096, 64}), 64);
  EXPECT_THAT(written_bits(halved(dense(normalise(sum, {-1}, 1e-5), 64))), ElementsAre(32, 16, 32));
}

TEST_F(HalfPrecision, KeepsRowsThatAreNotWholeVectors) {
  EXPECT_THAT(written_bits(halved(dense(dense(input({4096, 64}), 66), 64))), Each(32));
}

TEST_F(HalfPrecision, SeesProductsThatBecameSums) {
  EXPECT_THAT(constant_bytes(halved(dense(input({1, 256}), 64))), ElementsAre(256 * 64 * 2));
  const Value expanded = conv(input({8, 16, 56, 56}), weight({32, 16, 1, 1}), {}, 1);
  const plan::Plan plan = halved(conv(expanded, weight({32, 1, 3, 3}), {}, 32));
  EXPECT_THAT(written_bits(plan), ElementsAre(16, 32));
  EXPECT_THAT(constant_bytes(plan), UnorderedElementsAre(32 * 16 * 2, 32 * 9 * 2));
}

TEST_F(HalfPrecision, RoundsBeforeAMaxPoolOnlyIfItDoesAfter) {
  const Value features = conv(input({8, 16, 56, 56}), weight({32, 16, 1, 1}), {}, 1);
  const Value pooled = pool(Op::Max, features, {3, 3}, {.strides = {2, 2}});
  EXPECT_THAT(written_bits(halved(pooled)), Each(32));
  EXPECT_THAT(written_bits(halved(conv(pooled, weight({32, 32, 1, 1}), {}, 1))),
              ElementsAre(16, 16, 32));
}

TEST_F(HalfPrecision, LeavesCoordinatesAndAnglesAlone) {
  const Value positions = input({512, 1});
  EXPECT_THAT(constant_bytes(halved(dense(positions, 32))), ElementsAre(32 * 4));
  EXPECT_THAT(written_bits(halved(dense(dense(input({4096, 4}), 4), 4))), Each(32));
  const Value rows = ir::gather(weight({512, 32}), input({8}, DType::I32), 0);
  EXPECT_THAT(constant_bytes(halved(rows)), ElementsAre(512 * 32 * 2));
  EXPECT_THAT(constant_bytes(halved(ops::apply(Op::Sin, {rows}))), ElementsAre(512 * 32 * 4));
}

TEST_F(HalfPrecision, LeavesMasksAlone) {
  const Value x = input({2, 64, 32});
  const Value mask = ir::gather(weight({128, 64}), input({64}, DType::I32), 0);
  const Value y = attention({.queries = x, .keys = x, .values = x, .bias = mask});
  for (const Target& target : {Target{}, kFragments}) {
    EXPECT_THAT(constant_bytes(halved(y, target)), ElementsAre(128 * 64 * 4));
  }
}

TEST_F(HalfPrecision, KeepsATiedEmbeddingOnce) {
  const Value table = weight({1024, 64});
  const Value logits =
      matmul(ir::gather(table, input({32}, DType::I32), 0), swap_axes(table, 0, 1));
  EXPECT_THAT(constant_bytes(halved(logits)), ElementsAre(1024 * 64 * 2));
}

TEST_F(HalfPrecision, NeverStoresAWidenedCopy) {
  const Value wide = dense(input({65536, 1024}), 1024);
  EXPECT_EQ(halved(wide, {.max_binding_bytes = 1 << 30}).dispatches.size(), 1);
  const Value widened = ir::cast(dense(input({4096, 64}, DType::F16), 64), DType::F32);
  EXPECT_THAT(written_bits(compile({{softmax(widened, {-1})}}, {}).plan), ElementsAre(16, 32));
}

}  // namespace
}  // namespace weft::compiler
