// What every device with compute shaders must do.
#include <gmock/gmock.h>

#include <numeric>

#include "runtime/device/programs.h"
#include "runtime/device/vulkan/backend.h"
#include "runtime/device/webgpu/backend.h"
#include "support/errors.h"

namespace weft::device {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using weft::testing::error_of;

struct Opener {
  const char* name;
  std::unique_ptr<Device> (*open)();
};

void PrintTo(const Opener& opener, std::ostream* out) { *out << opener.name; }

class ComputeDevice : public ::testing::TestWithParam<Opener> {
 protected:
  BufferPtr upload(const std::vector<int32_t>& values, Usage usage = kStorage,
                   Hint hint = Hint::None) {
    BufferPtr buffer = device_->allocate(std::ssize(values) * 4, usage, hint);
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
    const std::vector<ProgramSource> sources = {{"add_uniform", add_uniform_, {false, true}, true}};
    if (!program_) program_ = device_->compile(sources, {}).front();
    const std::vector<Range> ranges = {whole(source), whole(result), whole(ten_)};
    return {device_->bind(program_, ranges), {static_cast<uint32_t>(source->size() / 4), 1, 1}};
  }

  std::unique_ptr<Device> device_ = GetParam().open();
  std::string add_uniform_ = weft::testing::add_uniform_shader(device_->target().language);
  BufferPtr ten_ = upload({10, 0, 0, 0}, kUniforms);
  ProgramPtr program_;
};

class TimingDevice : public ComputeDevice {};

TEST_P(ComputeDevice, KernelsReadAndWriteBuffersWhateverTheirHints) {
  const BufferPtr a = upload({1, 2, 3}, kStorage, Hint::RarelyRead);
  const BufferPtr b = upload({0, 0, 0}, kStorage, Hint::Growing);
  device_->submit(device_->record({add_ten(a, b), add_ten(b, a)}));
  EXPECT_THAT(download(a), ElementsAre(21, 22, 23));
}

TEST_P(ComputeDevice, SubmitsOneBatchManyTimesAndMakesNothingNew) {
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

TEST_P(ComputeDevice, RunsEveryCommandOfALongBatchOnce) {
  const BufferPtr a = upload({0});
  const BufferPtr b = upload({0});
  std::vector<Command> commands;
  for (int i = 0; i < 100; ++i) commands.insert(commands.end(), {add_ten(a, b), add_ten(b, a)});
  const BatchPtr batch = device_->record(commands);
  for (int32_t run = 0; run < 3; ++run) {
    device_->write(a, 0, std::as_bytes(std::span(&run, 1)));
    device_->submit(batch);
    EXPECT_THAT(download(a), ElementsAre(2000 + run));
  }
}

TEST_P(ComputeDevice, KeepsWritesSubmissionsAndReadsInOrder) {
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

TEST_P(ComputeDevice, CopiesAndClears) {
  const BufferPtr a = upload({1, 2, 3});
  const BufferPtr b = upload({7, 7, 7});
  device_->submit(
      device_->record({Copy{{a.get(), 4, 8}, {b.get(), 0, 8}}, Clear{{b.get(), 8, 4}}}));
  EXPECT_THAT(download(b), ElementsAre(2, 3, 0));
}

TEST_P(ComputeDevice, PadsAWriteToAWholeWord) {
  const BufferPtr buffer = upload({-1, -1});
  const std::byte five{5};
  device_->write(buffer, 0, {&five, 1});
  EXPECT_THAT(download(buffer), ElementsAre(5, -1));
}

TEST_P(ComputeDevice, MovesALargeBufferThroughBoundedStaging) {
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

TEST_P(ComputeDevice, LetsABufferGoWhileWorkStillUsesIt) {
  BufferPtr source = upload({1});
  const BufferPtr result = upload({0});
  const BatchPtr batch = device_->record({add_ten(source, result)});
  device_->submit(batch);
  device_->flush();
  source.reset();
  EXPECT_THAT(download(result), ElementsAre(11));
}

TEST_P(TimingDevice, TimesEachDispatch) {
  const BufferPtr a = upload({0});
  const BufferPtr b = upload({0});
  // More than one of WebGPU's query sets holds.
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

TEST_P(ComputeDevice, CompilesManyProgramsAndReportsProgress) {
  const std::vector<ProgramSource> sources(9, {"add_uniform", add_uniform_, {false, true}, true});
  std::vector<size_t> reports;
  const auto programs = device_->compile(sources, [&](size_t done) { reports.push_back(done); });
  EXPECT_THAT(programs, AllOf(::testing::SizeIs(9), Each(::testing::NotNull())));
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.back(), 9);
}

TEST_P(ComputeDevice, NamesTheKernelInAnErrorAndGoesOn) {
  const std::vector<ProgramSource> sources = {{"good", add_uniform_, {false, true}, true},
                                              {"broken", "fn main( {", {}, false}};
  EXPECT_THAT(error_of([&] { device_->compile(sources, {}); }),
              AllOf(HasSubstr("kernel broken"), Not(HasSubstr("\n"))));

  const BufferPtr a = upload({1});
  EXPECT_THAT(error_of([&] { device_->allocate(int64_t{1} << 60, kStorage, Hint::None); }),
              HasSubstr("cannot allocate"));
  EXPECT_THAT(download(a), ElementsAre(1));
}

TEST_P(ComputeDevice, HoldsMoreBuffersAndBindingsThanADriverHasAllocations) {
  std::vector<BufferPtr> chain = {upload({0})};
  std::vector<Command> commands;
  for (int i = 0; i < 4200; ++i) {
    chain.push_back(device_->allocate(4, kStorage, Hint::None));
    commands.emplace_back(add_ten(chain[i], chain[i + 1]));
  }
  device_->submit(device_->record(commands));
  EXPECT_THAT(download(chain.back()), ElementsAre(42000));
}

TEST_P(ComputeDevice, GivesANewBufferNoMemoryThatWorkStillUses) {
  const BufferPtr result = upload({0});
  {
    const BufferPtr source = upload({1});
    const Dispatch dispatch = add_ten(source, result);
    device_->submit(device_->record(std::vector<Command>(500, dispatch)));
    device_->flush();
  }
  const BufferPtr newer = upload({2});
  EXPECT_THAT(download(result), ElementsAre(11));
}

const Opener kWebGpu{"webgpu", [] { return webgpu::open(); }};
const Opener kVulkan{"vulkan", [] { return vulkan::open(); }};
// This takes a discrete card's way even where memory is unified.
const Opener kStagedVulkan{"vulkan_staged", [] { return vulkan::open({.full_limits = false}); }};

INSTANTIATE_TEST_SUITE_P(, ComputeDevice, ::testing::Values(kWebGpu, kVulkan, kStagedVulkan),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, TimingDevice, ::testing::Values(kWebGpu, kVulkan),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::device
