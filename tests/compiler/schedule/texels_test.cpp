// Plans for a target that has only fragment shaders. None of this needs a device.
#include <gmock/gmock.h>

#include "base/text.h"
#include "graph/ops/composites.h"
#include "support/arguments.h"

namespace weft::schedule {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using ::testing::HasSubstr;

class Texels : public ::testing::Test {
 protected:
  plan::Plan plan_for(const Values& outputs) const {
    return compiler::compile({outputs}, target_, {.verify = true}).plan;
  }
  std::string kinds(const Values& outputs) const {
    return join(plan_for(outputs).dispatches, " ", [](const auto& draw) { return draw.kind; });
  }

  Target target_{.language = Language::Glsl,
                 .has_compute = false,
                 .max_planes = 8,
                 .max_workgroups_per_axis = INT32_MAX,
                 .max_storage_buffers = 16,
                 .compute_units = 2};
  testing::Arguments arguments_;
  Value square_ = arguments_.input({256, 256});
  Value other_ = arguments_.input({256, 256});
};

TEST_F(Texels, FuseAsFarAsOneOutputAllows) {
  const Value product = matmul(square_, other_);
  EXPECT_EQ(kinds({matmul(gelu(product), other_)}), "matmul matmul map");
  EXPECT_EQ(kinds({exp(product), relu(product)}), "matmul map map");
  EXPECT_EQ(kinds({softmax(square_, {1})}), "reduce reduce map");
  EXPECT_EQ(kinds({sqrt(reduce(Op::Add, exp(square_), {1}, false))}), "reduce");
}

TEST_F(Texels, AProductTakesAsManyPlanesAsThereAre) {
  for (const int planes : {1, 2, 4, 8}) {
    target_.max_planes = planes;
    const plan::Plan plan = plan_for({matmul(square_, other_)});
    const plan::Dispatch& draw = plan.dispatches.front();
    EXPECT_EQ(plan.slots[draw.writes.front().slot].format, (TexelFormat{4, planes}));
    EXPECT_EQ(draw.workgroups[0], 256 * 256 / (4 * planes));
    EXPECT_EQ(plan.slots[plan.outputs.front().slot].format, TexelFormat());
  }
}

TEST_F(Texels, ARowStatisticTakesOneChannel) {
  const plan::Plan plan = plan_for({softmax(square_, {1})});
  EXPECT_EQ(plan.slots[plan.dispatches.front().writes.front().slot].format, (TexelFormat{1, 1}));
}

TEST_F(Texels, NoThreadTakesALongLoop) {
  const Value list = arguments_.input({10'000'019});
  const Value deep = arguments_.input({8, 1'000'003});
  const plan::Plan plan =
      plan_for({reduce(Op::Add, list, {0}, false), ir::scan(Op::Add, list, 0),
                matmul(deep, swap_axes(arguments_.input({16, 1'000'003}), 0, 1))});
  for (const plan::Dispatch& draw : plan.dispatches) EXPECT_LE(draw.loop_steps.typical(), 10'000);
}

TEST_F(Texels, LongWorkIsSeveralDraws) {
  target_.max_submitted_work = 1'000'000;
  const plan::Dispatch draw = plan_for({matmul(square_, other_)}).dispatches.front();
  // Each draw can afford no more than a million of the 256^3 multiplications.
  EXPECT_GE(draw.workgroups[1].typical(), 16);
  EXPECT_GE((draw.workgroups[0] * draw.workgroups[1]).typical(), 256 * 256 / 32);
}

TEST_F(Texels, FusionKeepsToTheTextureUnits) {
  Value sum = square_;
  for (int i = 0; i < 40; ++i) sum = add(sum, arguments_.input({256, 256}));
  const plan::Plan plan = plan_for({sum});
  EXPECT_EQ(plan.dispatches.size(), 3);
  for (const plan::Dispatch& draw : plan.dispatches) EXPECT_LE(draw.bindings.size(), 16);
}

TEST_F(Texels, IndicesAreCheckedByAKernelOfTheirOwn) {
  const plan::Plan plan = plan_for({ir::gather(square_, arguments_.input({7}, DType::I64), 0)});
  EXPECT_EQ(plan.outputs.size(), 1);
  EXPECT_EQ(plan.fault_slot, plan.dispatches.back().writes.front().slot);
  EXPECT_THAT(plan.faults.at(0), HasSubstr("out of range"));
}

}  // namespace
}  // namespace weft::schedule
