#include <gmock/gmock.h>

#include "runtime/device/adapters.h"
#include "runtime/device/programs.h"
#include "runtime/device/webgpu/backend.h"
#include "support/errors.h"

namespace weft::device {
namespace {

using ::testing::HasSubstr;
using weft::testing::error_of;

TEST(WebGpuDevice, NamesTheKernelThatBindsABufferForReadingAndWriting) {
  const auto device = webgpu::open();
  const std::string code = weft::testing::add_uniform_shader(Language::Wgsl);
  const std::vector<ProgramSource> sources = {{"add_uniform", code, {false, true}, true}};
  const BufferPtr data = device->allocate(16, kStorage, Hint::None);
  const BufferPtr amount = device->allocate(16, kUniforms, Hint::None);
  const std::vector<Range> ranges = {
      {data.get(), 0, 16}, {data.get(), 0, 16}, {amount.get(), 0, 16}};
  const Dispatch dispatch{device->bind(device->compile(sources, {}).front(), ranges), {1, 1, 1}};
  std::vector<Command> commands(100, Clear{{data.get(), 0, 16}});
  commands.emplace_back(dispatch);
  const int32_t seven = 7;
  device->write(data, 0, std::as_bytes(std::span(&seven, 1)));
  EXPECT_THAT(error_of([&] { device->submit(device->record(commands)); }),
              HasSubstr("kernel add_uniform"));

  // None of the batch has run, and the write before it is not lost.
  int32_t found = 0;
  device->read(data, 0, std::as_writable_bytes(std::span(&found, 1)), [](const auto&) {});
  device->poll(true);
  EXPECT_EQ(found, seven);
}

TEST(WebGpuAdapters, KeepToTheDefaultLimitsOnRequest) {
  const auto device = webgpu::open({.full_limits = false});
  Target expected;
  expected.compute_units = device->target().compute_units;
  expected.max_loop_steps = device->target().max_loop_steps;
  expected.max_submitted_work = device->target().max_submitted_work;
  expected.has_many_registers = device->target().has_many_registers;
  expected.infinities = device->target().infinities;

  EXPECT_EQ(device->target(), expected);
  EXPECT_TRUE(device->info().features.empty());
}

TEST(WebGpuAdapters, OpenWithTheirFullLimits) {
  EXPECT_EQ(webgpu::open({.adapter = 0})->info().limits, webgpu::list_adapters().at(0).limits);
}

TEST(WebGpuAdapters, AreChosenByPowerOrIndex) {
  const std::vector<DeviceInfo> all = {{.kind = DeviceKind::Software},
                                       {.kind = DeviceKind::Integrated},
                                       {.kind = DeviceKind::Discrete},
                                       {.kind = DeviceKind::Discrete}};
  EXPECT_EQ(choose_adapter("WebGPU", all, {}), 2);
  EXPECT_EQ(choose_adapter("WebGPU", all, {.power = PowerPreference::LowPower}), 1);
  EXPECT_EQ(choose_adapter("WebGPU", std::span(all).first(2), {}), 1);
  EXPECT_EQ(choose_adapter("WebGPU", all, {.adapter = 0}), 0);
  EXPECT_EQ(error_of([&] { choose_adapter("WebGPU", all, {.adapter = 4}); }),
            "there is no WebGPU adapter 4; they are numbered 0 to 3");
}

// The library is loaded once, so each case needs a new process.
void report_reason_with(const char* library) {
  setenv("WEFT_WGPU_LIBRARY", library, 1);
  std::fputs(error_of([] { webgpu::open(); }).c_str(), stderr);
  std::_Exit(static_cast<int>(webgpu::list_adapters().size()));
}

TEST(WebGpuLibraryDeathTest, IsRefusedIfMissingOrNotWgpu) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(report_reason_with("./absent.so"), ::testing::ExitedWithCode(0),
              "cannot load WEFT_WGPU_LIBRARY: ./absent.so");
  EXPECT_EXIT(report_reason_with("libm.so.6"), ::testing::ExitedWithCode(0),
              "libm.so.6 is not wgpu-native 29");
}

TEST(SizeClass, WastesAtMostASixteenthOfALargeSize) {
  EXPECT_EQ(size_class(1), 256);
  EXPECT_EQ(size_class(1025), 2048);
  for (int64_t bytes = 16385; bytes < int64_t{1} << 34; bytes += bytes / 37) {
    EXPECT_GE(size_class(bytes), bytes);
    EXPECT_LE(size_class(bytes), bytes + bytes / 16);
    EXPECT_EQ(size_class(size_class(bytes)), size_class(bytes));
  }
}

}  // namespace
}  // namespace weft::device
