// Faults at each call of the Device interface.
#include <gmock/gmock.h>

#include "runtime/faults/faulty_device.h"
#include "runtime/faults/scenarios.h"
#include "support/backends.h"
#include "support/sample_models.h"

namespace weft::testing {
namespace {

using Case = std::tuple<std::string, Scenario>;

/// What lies above the interface differs only for fragment shaders, so each scenario needs no more
/// than one device with compute shaders, and `gl`.
std::vector<Case> cases() {
  const std::vector<std::string> backends = backends_under_test();
  std::vector<Case> all;
  for (const Scenario& scenario : scenarios()) {
    if (scenario.is_long && !is_thorough()) continue;
    const std::string compute = scenario.name == "kernel" ? "webgpu" : "vulkan";
    for (const std::string& backend : backends) {
      if (backend == compute || (backend == "gl" && !scenario.is_long)) {
        all.emplace_back(backend, scenario);
      }
    }
  }
  return all;
}

class DeviceFaults : public ::testing::TestWithParam<Case> {};

TEST_P(DeviceFaults, AtEachCallGiveATypedErrorOrTheRightResults) {
  const auto& [backend, scenario] = GetParam();
  FaultyDevices devices(backend);
  std::vector faults{Fault::BriefShortage, Fault::Shortage, Fault::Loss};
  if (scenario.can_be_cancelled) faults.push_back(Fault::Cancellation);
  for (const Fault fault : faults) {
    sweep(scenario, fault, [&] { return devices.open(); },
          {.expect_nothing_alive = [&] { EXPECT_EQ(devices.live_objects(), 0); }});
  }
}

INSTANTIATE_TEST_SUITE_P(, DeviceFaults, ::testing::ValuesIn(cases()), [](const auto& info) {
  return std::get<0>(info.param) + "_" + std::get<1>(info.param).name;
});
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(DeviceFaults);

TEST(Shortage, FirstFreesWhatIsKeptOnlyForReuse) {
  FaultyDevices devices(backends_under_test().front());
  const Device device = devices.open();
  const auto bytes_of = [&](std::string_view label) {
    const std::vector<MemoryUsage> usage = device.memory().usage();
    const auto found = std::ranges::find(usage, label, &MemoryUsage::label);
    return found == usage.end() ? 0 : found->current_bytes;
  };
  const Model idle = Model::load(embedding_model(1000).bytes(), device);
  const Array expected = idle.run(embedding_inputs(1000)).at("y");
  Tensor(random_array(DType::F32, {1000}, 0), device).to_array();
  for (const char* label : {"activations", "pool", "staging"}) ASSERT_GT(bytes_of(label), 0);
  const int64_t staging = bytes_of("staging");

  injector.arm(Fault::BriefShortage, 0);
  const Tensor wanted(random_array(DType::F32, {4}, 0), device);
  EXPECT_TRUE(injector.has_struck());
  EXPECT_EQ(bytes_of("activations"), 0);
  EXPECT_EQ(bytes_of("pool"), 0);
  EXPECT_LT(bytes_of("staging"), staging);
  EXPECT_TRUE(arrays_close(idle.run(embedding_inputs(1000)).at("y"), expected));
}

}  // namespace
}  // namespace weft::testing
