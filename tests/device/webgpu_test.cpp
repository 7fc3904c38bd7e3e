#include <gmock/gmock.h>

#include <numeric>

#include "device/adapters.h"
#include "device/webgpu/backend.h"
#include "support/errors.h"

namespace weft::device {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using weft::testing::error_of;

constexpr std::string_view kAddUniform = R"(
@group(0) @binding(0) var<storage, read> source: array<i32>;
@group(0) @binding(1) var<storage, read_write> result: array<i32>;
@group(0) @binding(2) var<uniform> amount: vec4<i32>;
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) { result[id.x] = source[id.x] + amount.x; }
)";

class WebGpuDevice : public ::testing::Test {
 protected:
  BufferPtr upload(const std::vector<int32_t>& values, Usage usage = kStorage) {
    BufferPtr buffer = device_->allocate(std::ssize(values) * 4, usage);
    device_->write(buffer, 0, std::as_bytes(std::span(values)));
    return buffer;
  }

  void start_read(const BufferPtr& buffer, std::vector<int32_t>& values) {
    values.resize(buffer->size() / 4);
    device_->read(buffer, 0, std::as_writable_bytes(std::span(values)),
                  [](const std::optional<Error>& error) { EXPECT_FALSE(error); });
  }

  std::vector<int32_t> download(const BufferPtr& buffer) {
    std::vector<int32_t> values;
    start_read(buffer, values);
    device_->poll(true);
    return values;
  }

  static Range whole(const BufferPtr& buffer) { return {buffer.get(), 0, buffer->size()}; }

  Dispatch add_ten(const BufferPtr& source, const BufferPtr& result) {
    const std::vector<ProgramSource> sources = {{"add_uniform", kAddUniform, {false, true}, true}};
    if (!program_) program_ = device_->compile(sources, {}).front();
    const std::vector<Range> ranges = {whole(source), whole(result), whole(ten_)};
    return {device_->bind(program_, ranges), {static_cast<uint32_t>(source->size() / 4), 1, 1}};
  }

  std::unique_ptr<Device> device_ = webgpu::open();
  BufferPtr ten_ = upload({10, 0, 0, 0}, kUniforms);
  ProgramPtr program_;
};

TEST_F(WebGpuDevice, SubmitsOneBatchManyTimesAndMakesNothingNew) {
  const BufferPtr a = upload({1, 2, 3});
  const BufferPtr b = upload({0, 0, 0});
  const BatchPtr batch = device_->record({add_ten(a, b), add_ten(b, a)});
  device_->submit(batch);
  EXPECT_THAT(download(a), ElementsAre(21, 22, 23));

  const Counters warm = device_->counters();
  for (int i = 0; i < 200; ++i) device_->submit(batch);
  EXPECT_THAT(download(a), ElementsAre(4021, 4022, 4023));
  EXPECT_EQ(device_->counters(), warm);
}

TEST_F(WebGpuDevice, KeepsWritesSubmissionsAndReadsInOrder) {
  const BufferPtr a = upload({0});
  const BufferPtr b = upload({0});
  const BatchPtr batch = device_->record({add_ten(a, b)});
  std::vector<std::vector<int32_t>> results(50);
  for (int32_t i = 0; i < 50; ++i) {
    device_->write(a, 0, std::as_bytes(std::span(&i, 1)));
    device_->submit(batch);
    start_read(b, results[i]);
  }
  device_->poll(true);
  for (int i = 0; i < 50; ++i) EXPECT_THAT(results[i], ElementsAre(i + 10));
}

TEST_F(WebGpuDevice, CopiesAndClears) {
  const BufferPtr a = upload({1, 2, 3});
  const BufferPtr b = upload({7, 7, 7});
  device_->submit(
      device_->record({Copy{{a.get(), 4, 8}, {b.get(), 0, 8}}, Clear{{b.get(), 8, 4}}}));
  EXPECT_THAT(download(b), ElementsAre(2, 3, 0));
}

TEST_F(WebGpuDevice, PadsAWriteToAWholeWord) {
  const BufferPtr buffer = upload({-1, -1});
  const std::byte five{5};
  device_->write(buffer, 0, {&five, 1});
  EXPECT_THAT(download(buffer), ElementsAre(5, -1));
}

TEST_F(WebGpuDevice, MovesALargeBufferThroughBoundedStaging) {
  int64_t staging = 0;
  int64_t peak = 0;
  device_->poll(true);
  device_->trim();
  device_->observe_staging([&](int64_t bytes) { peak = std::max(peak, staging += bytes); });
  std::vector<int32_t> values((25 << 20) + 1);
  std::iota(values.begin(), values.end(), 0);
  const BufferPtr buffer = upload(values);
  EXPECT_LE(peak, 64 << 20);
  EXPECT_TRUE(download(buffer) == values);
  device_->trim();
  EXPECT_EQ(staging, 0);
}

TEST_F(WebGpuDevice, LetsABufferGoWhileWorkStillUsesIt) {
  BufferPtr source = upload({1});
  const BufferPtr result = upload({0});
  const BatchPtr batch = device_->record({add_ten(source, result)});
  device_->submit(batch);
  device_->flush();
  source.reset();
  EXPECT_THAT(download(result), ElementsAre(11));
}

TEST_F(WebGpuDevice, TimesEachDispatch) {
  const BufferPtr a = upload({0});
  const BufferPtr b = upload({0});
  // More than one query set holds.
  std::vector<Command> commands = {Clear{whole(a)}};
  const Dispatch there = add_ten(a, b);
  const Dispatch back = add_ten(b, a);
  for (int i = 0; i < 1100; ++i) commands.insert(commands.end(), {there, back});
  std::vector<TimeSpan> times;
  device_->submit_timed(device_->record(commands), [&](std::span<const TimeSpan> part) {
    times.insert(times.end(), part.begin(), part.end());
  });
  EXPECT_THAT(download(a), ElementsAre(22000));
  ASSERT_EQ(times.size(), 2200);
  EXPECT_THAT(times, Each(::testing::Truly([](TimeSpan t) { return t.start <= t.end; })));
  EXPECT_LT(times.front().start, times.back().end);
}

TEST_F(WebGpuDevice, CompilesManyProgramsAndReportsProgress) {
  const std::vector<ProgramSource> sources(9, {"add_uniform", kAddUniform, {false, true}, true});
  std::vector<size_t> reports;
  const auto programs = device_->compile(sources, [&](size_t done) { reports.push_back(done); });
  EXPECT_THAT(programs, AllOf(::testing::SizeIs(9), Each(::testing::NotNull())));
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.back(), 9);
}

TEST_F(WebGpuDevice, NamesTheKernelInAnErrorAndGoesOn) {
  const std::vector<ProgramSource> sources = {{"good", kAddUniform, {false, true}, true},
                                              {"broken", "fn main( {", {}, false}};
  EXPECT_THAT(error_of([&] { device_->compile(sources, {}); }),
              AllOf(HasSubstr("kernel broken"), Not(HasSubstr("\n"))));

  const BufferPtr a = upload({1});
  EXPECT_THAT(error_of([&] { device_->record({add_ten(a, a)}); }), HasSubstr("kernel add_uniform"));
  EXPECT_THAT(error_of([&] { device_->allocate(int64_t{1} << 60, kStorage); }),
              HasSubstr("cannot allocate"));
  EXPECT_THAT(download(a), ElementsAre(1));
}

TEST(WebGpuAdapters, KeepToTheDefaultLimitsOnRequest) {
  const auto device = webgpu::open({.full_limits = false});
  Target expected;
  expected.compute_units = device->target().compute_units;
  expected.max_loop_steps = device->target().max_loop_steps;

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
