// The kernels that other makers' GPUs get, run on the devices at hand.
#include <gmock/gmock.h>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/winograd.h"
#include "runtime/device/drivers.h"
#include "support/arguments.h"
#include "support/arrays.h"
#include "support/test_device.h"

namespace weft::testing {
namespace {

class Families : public ::testing::Test {
 protected:
  void check(const char* family, const ir::Value& output) const {
    const TestDevice& device = TestDevice::all().front();
    if (!device.target().has_compute) GTEST_SKIP() << "families differ only in compute shaders";
    device::AdapterTraits traits = device::traits_of({family});
    traits.max_loop_steps = device.target().max_loop_steps;
    const Target target = device::with_traits(device.target(), traits, /*compute_units=*/2);
    const compiler::Options options{.verify = true};
    EXPECT_TRUE(
        arrays_close(arguments_.run(device, compiler::compile({{output}}, target, options)).at(0),
                     arguments_.evaluate({output}).at(0), 1e-4))
        << family;
  }

  Arguments arguments_;
};

TEST_F(Families, AttentionInFewRegisters) {
  for (const auto& [family, size] :
       {std::pair("Radeon RX", 64), {"Radeon RX", 160}, {"Mali-G78", 128}}) {
    const auto heads = [&, size = size] { return arguments_.input({2, 70, size}); };
    check(family, ops::attention({.queries = heads(),
                                  .keys = heads(),
                                  .values = heads(),
                                  .keep = ops::causal_mask(70, 70),
                                  .scale = 0.1}));
  }
}

TEST_F(Families, WinogradInFewRegisters) {
  ir::Value image = arguments_.input({1, 12, 9, 10});
  for (int layer = 0; layer < 2; ++layer) {
    const ir::Value filters = arguments_.weight({12, 12, 3, 3});
    image = ops::relu(ops::winograd_conv(
        *ops::conv(image, filters, {.pad_before = {1, 1}, .pad_after = {1, 1}})));
  }
  const ir::Value mixed = ops::conv(image, arguments_.weight({8, 12, 1, 1}), {});
  check("Intel Iris", mixed);
}

}  // namespace
}  // namespace weft::testing
