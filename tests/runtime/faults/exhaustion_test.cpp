// Fills a real card. It takes all the memory from every other program, so it runs only on request:
//
//     test_faults --gtest_also_run_disabled_tests --gtest_filter='*Exhaustion*'
#include <gmock/gmock.h>
#include <weft/weft.h>

#include <fstream>

#include "support/sample_models.h"

namespace weft::testing {
namespace {

int64_t available_host_kibibytes() {
  std::ifstream file("/proc/meminfo");
  std::string word;
  while (file >> word && word != "MemAvailable:") continue;
  int64_t kibibytes = 0;
  file >> kibibytes;
  return kibibytes;
}

/// Adds ever smaller tensors to `held`, until the device has no room for the smallest.
void fill(const Device& device, std::vector<Tensor>& held) {
  const int64_t available = available_host_kibibytes();
  for (int64_t elements = 1 << 26; elements >= 1 << 18;) {
    ASSERT_GT(available_host_kibibytes(), available / 2) << "the driver spills into the host";
    try {
      const Tensor tensor = arange(elements, DType::I32, device);
      tensor.realize();
      device.synchronize();
      held.push_back(tensor);
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::OutOfMemory) << error.what();
      elements /= 4;
    }
  }
}

class Exhaustion : public ::testing::TestWithParam<const char*> {};

TEST_P(Exhaustion, DISABLED_IsAnErrorThatTheDeviceRecoversFrom) {
  const Device device = Device::open(GetParam());
  ASSERT_EQ(device.info().kind, DeviceKind::Discrete) << "it would fill the host's memory";
  constexpr int kWidth = 1 << 12;
  const Model model = Model::load(embedding_model("n", kWidth).bytes(), device);
  const Array small = model.run(embedding_inputs(3)).at("y");
  const NamedArrays large = embedding_inputs(1 << 14);  // For 256 MiB of results.

  std::vector<Tensor> held;
  ASSERT_NO_FATAL_FAILURE(fill(device, held));
  std::cout << device.memory().report();
  EXPECT_THAT([&] { model.run(large); },
              ::testing::Throws<Error>(::testing::Property(&Error::kind, ErrorKind::OutOfMemory)));

  const Tensor first = held.front();
  held.clear();
  EXPECT_EQ(model.run(large).at("y").shape(), (Shape{1 << 14, kWidth}));
  EXPECT_TRUE(arrays_close(model.run(embedding_inputs(3)).at("y"), small));
  EXPECT_EQ(max(first).item<int32_t>(), first.size() - 1);
}

// GL's drivers turn to the host's memory instead.
INSTANTIATE_TEST_SUITE_P(On, Exhaustion, ::testing::Values("vulkan", "webgpu"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft::testing
