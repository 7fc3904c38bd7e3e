#include <gmock/gmock.h>
#include <weft/weft.h>

#include <cstdio>

#include "support/environment.h"
#include "support/errors.h"
#include "support/joining_thread.h"
#include "support/onnx_builder.h"

namespace weft {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;
using weft::testing::error_of;
using weft::testing::OnnxBuilder;

/// y = relu(x * w) for x of shape [rows, 2], where w swaps the columns and doubles them.
OnnxBuilder dense(const OnnxBuilder::Axis& rows = "rows") {
  return OnnxBuilder()
      .input("x", DType::F32, {rows, 2})
      .initializer("w", Array({2, 2}, std::vector<float>{0, 2, 2, 0}))
      .node("MatMul", {"x", "w"}, {"product"})
      .node("Relu", {"product"}, {"y"})
      .output("y", DType::F32, {rows, 2});
}

OnnxBuilder embedding() {
  return OnnxBuilder()
      .input("ids", DType::I64, {"count"})
      .initializer("table", Array({3}, std::vector<float>{10, 20, 30}))
      .node("Gather", {"table", "ids"}, {"y"})
      .output("y");
}

Array ones(int64_t rows) { return {{rows, 2}, std::vector<float>(2 * rows, 1)}; }
Array integers(const std::vector<int64_t>& values) { return {{std::ssize(values)}, values}; }
std::vector<float> y_of(const NamedArrays& outputs) { return outputs.at("y").to_vector<float>(); }

class ModelTest : public ::testing::TestWithParam<const char*> {
 protected:
  Model load(const OnnxBuilder& builder) { return Model::load(builder.bytes(), device_); }

  Device device_ = Device::open(GetParam());
};

TEST_P(ModelTest, RunsAtAnyLength) {
  const Model model = load(dense());
  const Array x({2, 2}, std::vector<float>{1, 2, -3, 4});
  EXPECT_THAT(y_of(model.run({{"x", x}})), ElementsAre(4, 2, 8, 0));
  for (const int rows : {0, 1, 7, 300, 8}) {
    EXPECT_EQ(y_of(model.run({{"x", ones(rows)}})), std::vector<float>(2 * rows, 2));
  }
}

TEST_P(ModelTest, KeepsResultsOnTheDevice) {
  const Model model = load(dense());
  const Tensor first = model.run({{"x", Tensor(ones(3), device_) + 1}}).at("y");
  const Tensor second = model.run({{"x", first}}).at("y");
  EXPECT_THAT(second.to_vector<float>(), Each(8));
  EXPECT_THAT(first.to_vector<float>(), Each(4));
}

TEST_P(ModelTest, ConvertsArraysWithOneWarning) {
  std::vector<std::string> warnings;
  const auto note = [&](std::string_view message) { warnings.emplace_back(message); };
  const Model model = Model::load(dense().bytes(), Device::open(GetParam(), {.on_warning = note}));
  for (const int64_t rows : {1, 2}) {
    EXPECT_THAT(model.run({{"x", ones(rows).astype(DType::F64)}}).at("y").to_vector<float>(),
                Each(2));
  }
  EXPECT_THAT(warnings, ElementsAre("converted from float64 to float32 for input 'x'"));
}

TEST_P(ModelTest, ChecksItsInputs) {
  const Model model = load(dense());
  const auto error_for = [&](const NamedArrays& inputs) {
    return error_of([&] { model.run(inputs); });
  };
  EXPECT_EQ(error_for({}), "input 'x', float32[rows, 2], is missing");
  EXPECT_EQ(error_for({{"z", ones(1)}}), "the model has no input 'z'; it takes 'x'");
  EXPECT_THAT(error_for({{"x", Array({1, 2}, std::vector{1, 16777217})}}),
              HasSubstr("'x' takes float32, which cannot hold the int32 value 16777217 at [0, 1]"));
  EXPECT_EQ(error_for({{"x", Array({1}, std::vector{1})}}),
            "input 'x' must be float32[rows, 2], but is int32[1]");
  EXPECT_EQ(error_for({{"x", Array()}}), "input 'x' must be float32[rows, 2], but is float32[0]");

  const NamedTensors elsewhere = {{"x", Tensor(ones(1), Device::open("cpu"))}};
  EXPECT_EQ(error_of([&] { model.run(elsewhere); }), "input 'x' is not on the model's device");
}

TEST_P(ModelTest, ReportsAnIndexOutOfRangeAndGoesOn) {
  const Model model = load(embedding());
  EXPECT_THAT(error_of([&] { model.run({{"ids", integers({0, 3})}}); }), HasSubstr("y_node"));
  const NamedTensors bad = {{"ids", Tensor(integers({0, 3}), device_)}};
  EXPECT_THAT(error_of([&] { model.run(bad).at("y").to_vector<float>(); }), HasSubstr("y_node"));
  EXPECT_THAT(y_of(model.run({{"ids", integers({0, -1})}})), ElementsAre(10, 30));
}

TEST_P(ModelTest, NamesTheFirstOfSeveralIndicesOutOfRange) {
  const Model model = load(OnnxBuilder()
                               .input("ids", DType::I64, {2})
                               .input("table", DType::F32, {3, 2})
                               .node("Gather", {"table", "ids"}, {"first"})
                               .node("Softmax", {"first"}, {"rows"})
                               .node("Gather", {"rows", "ids"}, {"second"})
                               .output("second"));
  const auto error_for = [&](int64_t id) {
    return error_of([&] { model.run({{"ids", integers({0, id})}, {"table", ones(3)}}); });
  };
  EXPECT_THAT(error_for(3), HasSubstr("first_node"));
  EXPECT_THAT(error_for(2), HasSubstr("second_node"));
}

TEST_P(ModelTest, FollowsAnInputThatIsAShape) {
  const Model model = load(OnnxBuilder()
                               .input("x", DType::F32, {3, 2})
                               .input("shape", DType::I64, {2})
                               .node("Reshape", {"x", "shape"}, {"y"})
                               .output("y"));
  for (const Shape& shape : {Shape{1, 6}, Shape{2, 3}}) {
    EXPECT_EQ(model.run({{"x", ones(3)}, {"shape", integers(shape)}}).at("y").shape(), shape);
  }
  EXPECT_THAT(error_of([&] { model.explain(); }), HasSubstr("values of input 'shape'"));
}

TEST_P(ModelTest, RunsFromSeveralThreads) {
  const Model model = load(dense());
  std::vector<testing::JoiningThread> threads;
  for (const int rows : {1, 5, 6}) {
    threads.emplace_back([&, rows] {
      for (int i = 0; i < 10; ++i) {
        EXPECT_EQ(y_of(model.run({{"x", ones(rows)}})), std::vector<float>(2 * rows, 2));
      }
    });
  }
}

TEST_P(ModelTest, OutlivesItsDeviceHandleAndItsResultsOutliveIt) {
  const Tensor y = [] {
    const Model model = Model::load(dense().bytes(), Device::open(GetParam()));
    return model.run({{"x", Tensor(ones(1), model.device())}}).at("y");
  }();
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 2));
}

TEST_P(ModelTest, ExplainsAnUnfusedModelAsItRuns) {
  const Model model = Model::load(dense(5).bytes(), device_, {.fuse = false});
  model.run({{"x", ones(5)}});
  const int64_t kernels = std::ssize(model.explain().kernels);
  EXPECT_GT(kernels, 1);
  EXPECT_EQ(model.statistics().dispatches, device_.info().backend == "cpu" ? 0 : kernels);
}

TEST_P(ModelTest, ExplainsWithoutUploading) {
  const Model model = Model::load(dense(5).bytes(), device_, {.prepare = false});
  const int64_t peak = device_.memory().peak_bytes();  // Opening a device may probe it.
  const Explanation explanation = model.explain({}, {.passes = true});
  ASSERT_THAT(explanation.kernels, SizeIs(1));
  const KernelInfo& kernel = explanation.kernels[0];
  EXPECT_THAT(kernel.sources, Contains("product_node"));
  EXPECT_THAT(kernel.reads, Contains(Field(&OperandInfo::buffer, "input0")));
  EXPECT_THAT(kernel.writes, ElementsAre(Field(&OperandInfo::shape, ElementsAre(5, 2))));
  EXPECT_THAT(kernel.shader, HasSubstr("fn main"));
  EXPECT_THAT(explanation.passes, Not(IsEmpty()));
  EXPECT_EQ(device_.memory().peak_bytes(), peak);

  EXPECT_THAT(error_of([&] { load(dense()).explain(); }), HasSubstr("'x', float32[rows, 2]"));
}

INSTANTIATE_TEST_SUITE_P(Devices, ModelTest, ::testing::Values("cpu", "vulkan", "webgpu"));

TEST(GpuModelTest, PreparesAStaticModelWhileLoading) {
  std::vector<std::string> stages;
  const auto note = [&](const Progress& progress) { stages.emplace_back(progress.stage); };
  const Model model = Model::load(dense(5).bytes(), Device::open("webgpu"), {.on_progress = note});
  EXPECT_THAT(stages, Contains("compiling shaders"));

  stages.clear();
  model.run({{"x", ones(5)}});
  EXPECT_THAT(stages, IsEmpty());
  const ModelStatistics statistics = model.statistics();
  EXPECT_EQ(statistics.dispatches, 1);
  EXPECT_GE(statistics.weight_bytes, 16);
  EXPECT_GE(statistics.live_activation_bytes, 80);
  EXPECT_GE(statistics.peak_bytes, statistics.weight_bytes + statistics.live_activation_bytes);
}

TEST(GpuModelTest, CompilesNothingForANearbyLength) {
  const Model model = Model::load(dense().bytes(), Device::open("webgpu"));
  model.run({{"x", ones(101)}});
  const int64_t programs = model.statistics().programs;
  EXPECT_GT(programs, 0);
  model.run({{"x", ones(103)}});
  EXPECT_EQ(model.statistics().programs, programs);
}

TEST(GpuModelTest, GivesItsMemoryBack) {
  const Device device = Device::open("webgpu");
  Model::load(dense().bytes(), device).run({{"x", ones(100)}});
  device.trim();
  EXPECT_GT(device.memory().peak_bytes(), 0);
  EXPECT_EQ(device.memory().current_bytes(), 0);
}

TEST(ModelInfoTest, ListsWhatIsUnsupportedWhereLoadingRefuses) {
  const std::string path = ::testing::TempDir() + "weft_unsupported.onnx";
  constexpr int kString = 8;
  dense().input("text", kString, {""}).node("com.example.Odd", {"y"}, {"z"}).output("z").save(path);

  const ModelInfo info = Model::inspect(path);
  EXPECT_THAT(info.unsupported, ElementsAre("com.example.Odd", "type string"));
  EXPECT_EQ(info.inputs.at(0).type(), "float32[rows, 2]");
  EXPECT_EQ(info.inputs.at(1).type(), "string[?]");
  EXPECT_THAT(info.op_counts, Contains(Pair("MatMul", 1)));
  EXPECT_THAT(error_of([&] { Model::load(path, Device::open("cpu")); }), HasSubstr("example.Odd"));
  std::remove(path.c_str());
}

TEST(DeviceTest, AutoPrefersAnAdapterToTheCpu) {
  EXPECT_TRUE(Device::is_available("webgpu"));
  const DeviceInfo chosen = Device::open("auto").info();
  EXPECT_EQ(chosen.backend, chosen.is_hardware() ? "vulkan" : "webgpu");
  EXPECT_EQ(Device::list().back().kind, DeviceKind::Reference);
  EXPECT_EQ(error_of([] { Device::open("cuda"); }),
            "there is no device 'cuda'; choose auto, vulkan, webgpu, gl or cpu");
}

#if WEFT_WITH_EGL
// The libraries are loaded once, so these need a new process.
void expect_auto_without_wgpu(std::string_view backend) {
  testing::set_variable("WEFT_WGPU_LIBRARY", "./absent.so");
  std::_Exit(Device::open("auto").info().backend == backend ? 0 : 1);
}

void expect_auto_without_vulkan_drivers(std::string_view backend) {
  testing::set_variable("VK_DRIVER_FILES", "./absent.json");
  testing::set_variable("VK_ICD_FILENAMES", "./absent.json");
  expect_auto_without_wgpu(backend);
}

void expect_cpu_without_drivers() {
  testing::set_variable("__EGL_VENDOR_LIBRARY_FILENAMES", "./absent.json");
  expect_auto_without_vulkan_drivers("cpu");
}

TEST(DeviceDeathTest, AutoTakesWhatIsLeft) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(expect_auto_without_wgpu("vulkan"), ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(expect_auto_without_vulkan_drivers("gl"), ::testing::ExitedWithCode(0), "");
}

TEST(DeviceDeathTest, AutoSaysWhyItFallsBackToTheCpu) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(expect_cpu_without_drivers(), ::testing::ExitedWithCode(0),
              "cpu device.*no Vulkan 1.1 driver.*absent.so.*no EGL driver");
}
#endif

}  // namespace
}  // namespace weft
