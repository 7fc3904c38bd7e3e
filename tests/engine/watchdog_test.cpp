// Work that is too long for a GPU's watchdog, on devices that are told of a very short one.
#include <gmock/gmock.h>

#include "engine/gpu_engine.h"
#include "engine/native/check_cases.h"
#include "graph/ops/composites.h"
#include "graph/reference/evaluate.h"
#include "runtime/device/vulkan/backend.h"
#include "runtime/device/vulkan/library.h"
#include "runtime/device/webgpu/backend.h"
#include "support/arrays.h"
#include "support/backends.h"

namespace weft::testing {
namespace {

constexpr int64_t kBudget = 200'000;

class Watchdog : public ::testing::TestWithParam<std::string> {
 protected:
  Watchdog() {
    Target target = engine_.target();
    target.max_submitted_work = kBudget;
    engine_.runtime()->set_target(target);
  }

  engine::GpuEngine engine_{GetParam() == "vulkan" ? device::vulkan::open({})
                                                   : device::webgpu::open({})};
  const Dim rows_ = Dim::size("rows", {1, 2000});
  const ir::Value x_ = ir::input(0, DType::F32, {rows_, 64});
  const ir::Values outputs_{ops::softmax(
      ops::matmul(x_, ops::swap_axes(ir::weight(0, DType::F32, {96, 64}), 0, 1)), {1})};
  const std::vector<Array> weights_{random_array(DType::F32, {96, 64}, 1)};
};

TEST_P(Watchdog, EveryKindOfKernelIsRightInSlices) {
  for (const engine::CheckCase& check : engine::kernel_checks()) {
    EXPECT_EQ(engine::find_wrong_result(check, engine_), "") << check.name;
  }
}

TEST_P(Watchdog, TheSlicesFollowTheSizesAndAreTimedOneByOne) {
  const auto module = engine_.make_module();
  const auto executable = module->prepare({outputs_}, weights_);
  std::map<int64_t, int64_t> dispatches;
  for (const int64_t rows : {1, 700, 1, 90, 1500, 700}) {
    engine_.monitor().set_enabled(rows == 90);
    const std::vector inputs{random_array(DType::F32, {rows, 64}, 2)};
    const Array result = engine_.wait(executable->run(inputs, {{"rows", rows}}))[0];
    EXPECT_TRUE(arrays_close(
        result, reference::evaluate(outputs_, inputs, weights_, {{"rows", rows}})[0], 1e-4))
        << rows;
    dispatches[rows] = executable->last_run().dispatches;
  }
  EXPECT_GT(dispatches[90], dispatches[1]);
  EXPECT_GT(dispatches[1500], dispatches[700]);
  EXPECT_EQ(engine_.monitor().history().size(), dispatches[90]);
}

TEST_P(Watchdog, NoSubmissionExceedsTheBudget) {
  Target target = engine_.target();
  target.max_submitted_work = 20 * kBudget;
  const plan::Plan plan = compiler::compile({outputs_}, target).plan;
  const SymbolValues sizes{{"rows", 2000}};
  const runtime::Layout layout = runtime::LayoutFormula(plan).evaluate(sizes, target);
  std::vector<double> submissions(1);
  for (const runtime::Layout::Launch& launch : layout.launches) {
    const plan::Dispatch& dispatch = plan.dispatches[launch.dispatch];
    const auto [x, y, z] = launch.workgroups;
    if (launch.starts_submission) submissions.push_back(0);
    submissions.back() += static_cast<double>(dispatch.work.evaluate(sizes)) * x * y * z /
                          static_cast<double>(product(dispatch.workgroups).evaluate(sizes));
  }
  EXPECT_THAT(submissions, ::testing::Each(::testing::Le(target.max_submitted_work)));
  EXPECT_THAT(submissions,
              ::testing::SizeIs(::testing::AllOf(::testing::Gt(10), ::testing::Lt(40))));
}

TEST_P(Watchdog, ShortWorkKeepsItsKernels) {
  Target target = engine_.target();
  const auto source_with = [&](int64_t budget) {
    target.max_submitted_work = budget;
    return compiler::compile({outputs_}, target).plan.programs.at(0).source;
  };
  EXPECT_EQ(source_with(1'000'000'000), source_with(INT64_MAX));
  EXPECT_NE(source_with(kBudget), source_with(INT64_MAX));
}

std::vector<std::string> compute_backends() {
  std::vector<std::string> backends = backends_under_test();
  std::erase(backends, "gl");
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Devices, Watchdog, ::testing::ValuesIn(compute_backends()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Watchdog);

TEST(VulkanWatchdog, GetsEachSubmissionInACallOfItsOwn) {
  engine::GpuEngine engine(device::vulkan::open({}));
  Target target = engine.target();
  target.max_submitted_work = kBudget;
  engine.runtime()->set_target(target);
  const auto module = engine.make_module();
  const auto executable = module->prepare({{ops::exp(ir::input(0, DType::F32, {1 << 16}))}});

  auto& library = const_cast<device::vulkan::Library&>(device::vulkan::vk());
  static const PFN_vkQueueSubmit kReal = library.QueueSubmit;
  static int64_t calls;
  library.QueueSubmit = [](auto... arguments) { return ++calls, kReal(arguments...); };
  engine.wait(executable->run(std::vector{random_array(DType::F32, {1 << 16}, 1)}, {}));
  library.QueueSubmit = kReal;
  EXPECT_GE(calls, 40);
}

}  // namespace
}  // namespace weft::testing
