#include <gmock/gmock.h>
#include <weft/verify.h>

#include <cmath>

#include "engine/gpu_engine.h"
#include "runtime/device/gl/backend.h"
#include "runtime/device/webgpu/backend.h"
#include "support/arrays.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/forwarding_device.h"
#include "support/onnx_builder.h"
#include "support/scratch_folder.h"
#include "tensor/context.h"
#include "tools/comparison.h"

namespace weft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::OnnxBuilder;
using testing::random_array;

using Messages = std::vector<std::string>;

Array scalar(float value) { return {{}, std::vector{value}}; }
Array floats(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

OnnxBuilder model_of(const Array& x) {
  return OnnxBuilder().input("x", x.dtype(), std::vector<OnnxBuilder::Axis>(x.shape().size(), ""));
}

VerifyResult verify_on(const Device& device, const OnnxBuilder& model, const Array& x,
                       Precision precision = Precision::F32) {
  const testing::ScratchFolder folder;
  model.save(folder.path("model.onnx"));
  return verify(folder.path("model.onnx"), {{"x", x}}, device, {.model = {.precision = precision}});
}

/// Each as "kind node".
Messages summary(const std::vector<Finding>& findings) {
  Messages lines;
  for (const Finding& finding : findings) {
    lines.emplace_back(name_of(finding.kind));
    for (const std::string& node : finding.nodes) lines.back() += " " + node;
  }
  return lines;
}

class Verify : public ::testing::TestWithParam<std::string> {
 protected:
  Device device = Device::open(GetParam());
};

TEST_P(Verify, ReadsEveryLayoutAndPassesARightModel) {
  const Array x = random_array(DType::F32, {2, 3, 7, 5}, 1);
  const OnnxBuilder model = OnnxBuilder()
                                .input("x", DType::F32, {"batch", 3, 7, 5})
                                .initializer("a", random_array(DType::F32, {16, 3, 3, 3}, 2))
                                .initializer("b", random_array(DType::F32, {8, 16, 1, 1}, 3))
                                .node("Conv", {"x", "a"}, {"first"})
                                .node("Relu", {"first"}, {"positive"})
                                .node("Conv", {"positive", "b"}, {"second"})
                                .node("Softmax", {"second"}, {"y"}, {{"axis", 1}})
                                .node("ArgMax", {"second"}, {"best"})
                                .output("y")
                                .output("best");
  for (const auto& [precision, limit] : {std::pair(Precision::F32, 1e-5), {Precision::F16, 1e-2}}) {
    const VerifyResult result = verify_on(device, model, x, precision);
    EXPECT_THAT(summary(result.findings), IsEmpty());
    const Explanation explanation =
        Model::load(model.bytes(), device, {.precision = precision}).explain({{"x", x.shape()}});
    EXPECT_EQ(result.kernels, explanation.kernels.size() + explanation.load_kernels.size());
    ASSERT_EQ(result.outputs.size(), 2);
    EXPECT_GT(result.outputs[0].relative_error, 0);
    EXPECT_LT(result.outputs[0].relative_error, limit);
  }
}

TEST_P(Verify, AllowsForCancellationAndForEdges) {
  // Each result is nothing but rounding error, or hangs on it.
  const Array x = random_array(DType::F32, {512}, 1);
  const OnnxBuilder model = model_of(x)
                                .node("Exp", {"x"}, {"e"})
                                .node("Log", {"e"}, {"again"})
                                .node("Sub", {"again", "x"}, {"error"})
                                .node("Less", {"again", "x"}, {"below"})
                                .output("error")
                                .output("below");
  EXPECT_THAT(summary(verify_on(device, model, x).findings), ElementsAre("drift"));
}

TEST_P(Verify, NamesTheNodeThatOverflowsFloat16) {
  const Array x({32, 16}, std::vector<float>(512, 100));
  const OnnxBuilder model = OnnxBuilder()
                                .input("x", DType::F32, {32, 16})
                                .initializer("w", Array({16, 16}, std::vector<float>(256, 50)))
                                .node("MatMul", {"x", "w"}, {"hidden"})
                                .node("Relu", {"hidden"}, {"large"})
                                .node("MatMul", {"large", "w"}, {"y"})
                                .output("y");
  EXPECT_TRUE(verify_on(device, model, x).passed());
  const VerifyResult result = verify_on(device, model, x, Precision::F16);
  if (GetParam() == "gl") {  // It keeps activations in float32.
    EXPECT_TRUE(result.passed());
    return;
  }
  ASSERT_THAT(summary(result.findings), ElementsAre("overflow large_node"));
  EXPECT_THAT(result.findings[0].message, HasSubstr("overflows float16 in 512 of 512 elements"));
  EXPECT_EQ(result.outputs.at(0).max_error, HUGE_VAL);
}

TEST_P(Verify, NamesTheNodeOfAFusedKernelThatMakesANanOrAnInfinity) {
  const OnnxBuilder model = model_of(floats({0}))
                                .node("Neg", {"x"}, {"minus"})
                                .node("Sqrt", {"minus"}, {"root"})
                                .node("Exp", {"root"}, {"power"})
                                .node("Abs", {"power"}, {"y"})
                                .output("y");
  const auto on = [&](const std::vector<float>& x) { return verify_on(device, model, floats(x)); };
  const VerifyResult result = on({-1, 2, -3});
  ASSERT_THAT(summary(result.findings), ElementsAre("nan root_node"));
  EXPECT_EQ(result.findings[0].count, 1);
  EXPECT_THAT(summary(on({-1, -1e6, -3}).findings), ElementsAre("overflow power_node"));
  EXPECT_THAT(summary(on({-1, NAN, -3}).findings), ElementsAre("nan"));
}

TEST_P(Verify, TakesMasksAndReplacedNansForNoFault) {
  const Array x({2, 2}, std::vector<float>{1, 0, 0, 0});
  const OnnxBuilder model = model_of(x)
                                .initializer("zero", scalar(0))
                                .node("Log", {"x"}, {"mask"})
                                .node("Softmax", {"mask"}, {"weights"})
                                .node("IsNaN", {"weights"}, {"undefined"})
                                .node("Where", {"undefined", "zero", "weights"}, {"y"})
                                .output("mask")
                                .output("y");
  const VerifyResult result = verify_on(device, model, x);
  EXPECT_THAT(summary(result.findings), IsEmpty());
  EXPECT_THAT(summary(result.absorbed), ElementsAre("nan weights_node"));
}

TEST_P(Verify, FollowsANanThroughTheStagesOfAModel) {
  const OnnxBuilder model = model_of(floats({0}))
                                .node("Sqrt", {"x"}, {"root"})
                                .node("Cast", {"x"}, {"wanted"}, {{"to", 9}})
                                .node("Compress", {"root", "wanted"}, {"chosen"})
                                .node("Exp", {"chosen"}, {"y"})
                                .output("y");
  const VerifyResult right = verify_on(device, model, floats({1, 0, 4}));
  EXPECT_TRUE(right.passed());
  EXPECT_LT(right.outputs.at(0).relative_error, 1e-6);
  EXPECT_THAT(summary(verify_on(device, model, floats({1, 0, -4})).findings),
              ElementsAre("nan root_node"));
}

INSTANTIATE_TEST_SUITE_P(On, Verify, ::testing::ValuesIn(testing::backends_under_test()));

/// Rounds up where a shader says to round down.
class CeilingDevice final : public testing::ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource> sources,
                                          const std::function<void(size_t)>& progress) override {
    std::vector<device::ProgramSource> changed(sources.begin(), sources.end());
    std::vector<std::string> texts(sources.size());
    for (size_t i = 0; i < sources.size(); ++i) {
      std::string& text = texts[i] = sources[i].code;
      for (size_t at = 0; (at = text.find("floor(")) != std::string::npos;) {
        text.replace(at, 5, "ceil");
      }
      changed[i].code = text;
    }
    return ForwardingDevice::compile(changed, progress);
  }
};

TEST(VerifyFaultyDevice, BlamesOnlyTheNodeThatIsMiscomputed) {
  const Array x = random_array(DType::F32, {8, 16}, 1);
  const auto model = [](const char* floored) {
    return OnnxBuilder()
        .input("x", DType::F32, {8, 16})
        .initializer("w", random_array(DType::F32, {16, 16}, 2))
        .node("MatMul", {"x", "w"}, {"product"})
        .node("Floor", {floored}, {"whole"})
        .node("Neg", {"whole"}, {"minus"})
        .node("MatMul",
              {floored == std::string("w") ? "product" : "minus",
               floored == std::string("w") ? "minus" : "w"},
              {"y"})
        .output("y");
  };
  for (const auto open : {device::webgpu::open, device::gl::open}) {
    const Device faulty = detail::TensorContext::make_device(
        std::make_shared<engine::GpuEngine>(std::make_unique<CeilingDevice>(open({}))));
    const VerifyResult result = verify_on(faulty, model("product"), x);
    ASSERT_THAT(summary(result.findings), ElementsAre("divergence whole_node"));
    EXPECT_EQ(result.findings[0].max_error, 1);
    EXPECT_GT(result.outputs.at(0).relative_error, 0.1);
    // Here the fault is in a kernel that runs at load.
    EXPECT_THAT(summary(verify_on(faulty, model("w"), x).findings),
                ElementsAre("divergence whole_node"));
  }
}

TEST(VerifyComparison, LeavesMasksOutOfTheRelativeError) {
  const auto error = [](const std::vector<float>& actual, const std::vector<float>& expected) {
    return tools::Comparison(Array({2}, actual), Array({2}, expected)).relative_error();
  };
  EXPECT_EQ(error({3, -1e9}, {2, -1e9}), 0.5);
  EXPECT_NEAR(error({2, 2}, {2, -1e9}), 1, 1e-6);
  EXPECT_EQ(error({-3e4, -3e4}, {-2e4, -2e4}), 0.5);  // These dwarf nothing.
}

TEST(VerifyArguments, NeedAGpuDevice) {
  const testing::ScratchFolder folder;
  const std::string path = folder.path("model.onnx");
  OnnxBuilder().input("x", DType::F32, {1}).output("x").save(path);
  EXPECT_THAT(testing::error_of([&] { verify(path, {}, Device::open("cpu")); }),
              HasSubstr("choose vulkan, webgpu or gl"));
}

}  // namespace
}  // namespace weft
