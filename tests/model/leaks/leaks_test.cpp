// What a program that runs for months must not pile up.
#include <gmock/gmock.h>
#include <weft/weft.h>

#include "runtime/program_cache.h"
#include "support/backends.h"
#include "support/forwarding_device.h"
#include "support/holdings.h"
#include "support/sample_models.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

// The validation layer keeps records of its own, which grow.
[[maybe_unused]] const int kWithoutValidation =
    setenv("WEFT_VULKAN_VALIDATE", "0", /*overwrite=*/1);
// Whenever its threads lag further than ever, Mesa's rasteriser adds a scene of 64 KB to a pool.
[[maybe_unused]] const int kWithoutRasteriserThreads =
    setenv("LP_NUM_THREADS", "0", /*overwrite=*/1);

/// Calls `cycle` with each number below `warm + count`. The first `warm` may fill caches.
void expect_flat(int warm, int count, int64_t heap_slack, const std::function<void(int)>& cycle) {
  for (int i = 0; i < warm; ++i) cycle(i);
  const Holdings before;
  for (int i = warm; i < warm + count; ++i) cycle(i);
  const Holdings after;
  EXPECT_LE(after.heap_bytes - before.heap_bytes, heap_slack);
  EXPECT_LE(after.mappings - before.mappings, 8);  // The allocator's arenas, and threads' stacks.
  EXPECT_LE(after.files, before.files);
  EXPECT_LE(after.threads, before.threads);
}

class Growth : public ::testing::TestWithParam<std::string> {
 protected:
  // Less than the smallest allocation for each of a thousand cycles. wgpu adds a command pool of
  // about 100 KB whenever more submissions than ever happen to be under way.
  const int64_t slack_ = GetParam() == "webgpu" ? 320 << 10 : 24 << 10;
};

TEST_P(Growth, IsNoneOverAThousandModels) {
  const Device device = Device::open(GetParam());
  const ScratchFolder folder;
  const std::string path = folder.path("model.onnx");
  constexpr int kWarm = 48;
  int64_t warm_bytes = 0;
  // On Mesa, `gl` takes ten times as long.
  expect_flat(kWarm, GetParam() == "gl" ? 100 : 1000, slack_, [&](int i) {
    embedding_model("n", 4 + 4 * (i % 2), /*seed=*/i).save(path);
    Model::load(path, device).run(embedding_inputs(2 + i % 3));
    if (i < kWarm) warm_bytes = std::max(warm_bytes, device.memory().current_bytes());
    ASSERT_LE(device.memory().current_bytes(), warm_bytes);
  });
  device.trim();
  EXPECT_EQ(device.memory().current_bytes(), 0);
}

TEST_P(Growth, IsNoneOverEverNewSizes) {
  const Device device = Device::open(GetParam());
  const Model model = Model::load(embedding_model("n").bytes(), device);
  // The warm runs sample the whole range, from the largest down, and so meet every class of sizes.
  constexpr int kWarm = 200;
  expect_flat(kWarm, 2 * kWarm, slack_,
              [&](int i) { model.run(embedding_inputs(8000 - 4 * (i % kWarm * 3 + i / kWarm))); });
}

TEST_P(Growth, IsNoneOverManyDevices) {
  expect_flat(4, 12, slack_, [&](int i) {
    const Device device = Device::open(GetParam());
    const Array array = random_array(DType::F32, {100}, i);
    EXPECT_TRUE(arrays_close((Tensor(array, device) * 1.F).to_array(), array));
    const Model model = Model::load(embedding_model(3).bytes(), device);
    for (int run = 0; run < 4; ++run) {
      device.monitor().set_enabled(run == 3);
      model.run(embedding_inputs(3));
    }
  });
}

/// Its programs are nothing but objects to be counted.
class CountingCompiler final : public ForwardingDevice {
 public:
  CountingCompiler() : ForwardingDevice(nullptr) {}

  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource> sources,
                                          const std::function<void(size_t)>&) override {
    std::vector<device::ProgramPtr> programs(sources.size());
    for (auto& program : programs) made.push_back(program = std::make_shared<device::Program>());
    return programs;
  }

  std::vector<std::weak_ptr<device::Program>> made;
};

TEST(GrowthOfPrograms, EndsWithThoseUsedLastAndThoseInUse) {
  CountingCompiler device;
  runtime::ProgramCache cache(device);
  const auto compile = [&](int number) {
    const plan::Plan plan{.programs = {{.source = std::to_string(number)}}};
    cache.compile(std::array{&plan});
    return cache.get(plan.programs.front());
  };
  const device::ProgramPtr in_use = compile(0);
  for (int i = 1; i < 1000; ++i) {
    compile(i);
    compile(1);
  }
  EXPECT_EQ(compile(0), in_use);
  EXPECT_EQ(device.made.size(), 1000);
  EXPECT_LE(std::ranges::count(device.made, false, &std::weak_ptr<device::Program>::expired),
            runtime::ProgramCache::kMaxIdle + 2);
}

INSTANTIATE_TEST_SUITE_P(On, Growth, ::testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft::testing
