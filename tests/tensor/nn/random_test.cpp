#include <gtest/gtest.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>

#include "support/arrays.h"
#include "support/backends.h"
#include "support/errors.h"

namespace weft::testing {
namespace {

std::vector<Tensor> one_of_each_draw(const Device& device) {
  Generator generator(7, device);
  return {generator.uniform({3, 5}, -2, 3),
          generator.normal({9}, 1, 2),
          generator.integers({7}, -5, int64_t{1} << 40),
          generator.bernoulli({16}, 0.3),
          generator.categorical(zeros({6, 4}, DType::F32, device)),
          generator.permutation(10)};
}

TEST(Generator, EveryDeviceDrawsTheSame) {
  const std::vector<Tensor> expected = one_of_each_draw(Device::open("cpu"));
  for (const std::string& backend : backends_under_test()) {
    const std::vector<Tensor> actual = one_of_each_draw(Device::open(backend));
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_TRUE(arrays_close(actual[i].to_array(), expected[i].to_array(), 1e-5)) << backend << i;
    }
  }
}

TEST(Generator, DrawsHaveTheirDistributions) {
  constexpr int64_t kCount = 2000;
  Generator generator(0, Device::open("cpu"));
  const auto expect_moments = [&](const Tensor& x, double expected_mean, double deviation) {
    const double tolerance = 4 * deviation / std::sqrt(kCount);
    EXPECT_NEAR(mean(x).item<double>(), expected_mean, tolerance);
    EXPECT_NEAR(stddev(x).item<double>(), deviation, tolerance);
  };
  expect_moments(generator.uniform({kCount}, 2, 8), 5, std::sqrt(3));
  expect_moments(generator.normal({kCount}, -1, 3), -1, 3);
  expect_moments(generator.integers({kCount}, -1, 2, DType::I8), 0, std::sqrt(2.0 / 3));
  expect_moments(generator.bernoulli({kCount}, 0.2), 0.2, 0.4);
  const Tensor chances({3, 1}, std::vector{0.2F, 0.F, 0.8F}, generator.device());
  expect_moments(generator.categorical(tile(log(chances), {kCount}), 0), 1.6, 0.8);

  const Tensor order = generator.permutation(50);
  const Tensor plain = arange(50, DType::I64, generator.device());
  EXPECT_TRUE(all(sort(order) == plain).item<bool>());
  EXPECT_LT(sum(order == plain).item<int>(), 8);
}

TEST(Generator, TheStateAloneDecidesADraw) {
  Generator generator(5, Device::open("cpu"));
  const Tensor first = generator.uniform({4});
  const Tensor saved(generator.state().to_array(), generator.device());
  const Tensor second = Generator(generator).uniform({4});
  const Tensor third = generator.uniform({4});
  EXPECT_FALSE(any((first == second) | (second == third)).item<bool>());

  generator.state().assign(saved);
  EXPECT_EQ(error_of([&] { generator.integers({4}, 0, 300, DType::U8); }),
            "integers: 299 is out of range for uint8");
  EXPECT_TRUE(all(generator.uniform({4}) == second).item<bool>());
  generator.state().assign(5);
  EXPECT_TRUE(all(generator.uniform({4}) == first).item<bool>());
  EXPECT_FALSE(any(Generator(6, generator.device()).uniform({4}) == first).item<bool>());
}

}  // namespace
}  // namespace weft::testing
