#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "runtime/device/programs.h"
#include "runtime/device/vulkan/backend.h"
#include "runtime/device/vulkan/free_list.h"
#include "runtime/device/vulkan/hazards.h"
#include "runtime/device/vulkan/library.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::device::vulkan {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Access reads(uint64_t buffer, int64_t offset = 0) { return {buffer, offset, 16, false}; }
Access writes(uint64_t buffer, int64_t offset = 0) { return {buffer, offset, 16, true}; }

/// The commands that have a barrier before them.
std::vector<size_t> barriers_in(const std::vector<std::vector<Access>>& commands) {
  Hazards hazards;
  std::vector<size_t> barriers;
  for (size_t i = 0; i < commands.size(); ++i) {
    if (hazards.needs_barrier(commands[i])) barriers.push_back(i);
  }
  return barriers;
}

TEST(Hazards, LetKernelsThatShareOnlyAFlagOverlap) {
  const Access flag{1, 0, 16, true, /*sets_flag=*/true};
  EXPECT_THAT(barriers_in({{writes(1)}, {flag}, {flag}, {reads(1)}}), ElementsAre(1, 3));
}

TEST(Hazards, SeparateAWriteFromAnyOtherUseOfItsBytes) {
  EXPECT_THAT(barriers_in({{writes(1)}, {reads(1)}}), ElementsAre(1));
  EXPECT_THAT(barriers_in({{reads(1)}, {writes(1)}}), ElementsAre(1));
  EXPECT_THAT(barriers_in({{writes(1)}, {writes(1, 12)}}), ElementsAre(1));
  EXPECT_THAT(barriers_in({{writes(1)}, {writes(2)}, {reads(1)}}), ElementsAre(2));
}

TEST(Hazards, LetIndependentCommandsOverlap) {
  EXPECT_THAT(barriers_in({{reads(1), writes(2)}, {reads(1), writes(3)}}), IsEmpty());
  EXPECT_THAT(barriers_in({{writes(1, 16)}, {writes(1)}, {reads(1, 32)}}), IsEmpty());
  EXPECT_THAT(barriers_in({{reads(1), writes(1)}}), IsEmpty());
}

TEST(Hazards, CountOneBarrierForAllThatCameBefore) {
  EXPECT_THAT(
      barriers_in({{writes(1)}, {writes(2)}, {reads(1), writes(3)}, {reads(2)}, {reads(3)}}),
      ElementsAre(2, 4));
}

TEST(FreeList, TakesTheSmallestGapThatFitsOnceAligned) {
  FreeList list(100);
  EXPECT_EQ(list.take(50, 1), 0);
  EXPECT_EQ(list.take(10, 16), 64);
  list.give_back(0, 20);
  EXPECT_EQ(list.take(14, 1), 50);
  EXPECT_EQ(list.take(21, 8), std::nullopt);
  EXPECT_EQ(list.take(21, 1), 74);
}

TEST(FreeList, NeverOverlapsAndJoinsWhatComesBack) {
  constexpr int64_t kSize = 4096;
  FreeList list(kSize);
  std::mt19937 random(1);
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (int step = 0; step < 2000; ++step) {
    const int64_t size = 1 + random() % 200;
    if (const auto offset = list.take(size, 8)) {
      ASSERT_TRUE(*offset % 8 == 0 && *offset + size <= kSize);
      for (const auto& [start, length] : taken) {
        ASSERT_TRUE(*offset + size <= start || start + length <= *offset);
      }
      taken.emplace_back(*offset, size);
    } else {
      std::swap(taken[random() % taken.size()], taken.back());
      list.give_back(taken.back().first, taken.back().second);
      taken.pop_back();
    }
  }
  for (const auto& [offset, size] : taken) list.give_back(offset, size);
  EXPECT_TRUE(list.is_unused());
  EXPECT_EQ(list.take(kSize, 1), 0);
}

TEST(VulkanAdapters, KeepToWebGpusDefaultLimitsOnRequest) {
  const auto device = open({.full_limits = false});
  EXPECT_EQ(device->target(), (Target{.language = Language::SpirV,
                                      .max_submitted_work = device->target().max_submitted_work,
                                      .has_many_registers = device->target().has_many_registers,
                                      .max_loop_steps = device->target().max_loop_steps,
                                      .infinities = device->target().infinities,
                                      .compute_units = device->target().compute_units}));
  EXPECT_THAT(device->info().features, IsEmpty());
}

TEST(VulkanAdapters, EnableThePortabilitySubsetOfALayeredDriver) {
  static constexpr std::string_view kSubset = "VK_KHR_portability_subset";
  auto& library = const_cast<Library&>(vk());
  static const Library kReal = library;
  list_adapters();
  library.EnumerateDeviceExtensionProperties = [](auto, auto, uint32_t* count,
                                                  VkExtensionProperties* out) {
    *count = 1;
    if (out != nullptr) kSubset.copy(static_cast<char*>(out->extensionName), kSubset.size());
    return VK_SUCCESS;
  };
  library.CreateDevice = [](auto adapter, const VkDeviceCreateInfo* given, auto allocator,
                            auto made) {
    VkDeviceCreateInfo info = *given;
    EXPECT_THAT(std::vector<std::string>(info.ppEnabledExtensionNames,
                                         info.ppEnabledExtensionNames + info.enabledExtensionCount),
                ::testing::ElementsAre(kSubset));
    info.enabledExtensionCount = 0;
    return kReal.CreateDevice(adapter, &info, allocator, made);
  };
  for (const bool full_limits : {true, false}) open({.full_limits = full_limits});
  library = kReal;
}

TEST(VulkanAdapters, OpenWithTheirFullLimits) {
  EXPECT_EQ(open({.adapter = 0})->info().limits, list_adapters().at(0).limits);
  EXPECT_THAT(weft::testing::error_of([] { open({.adapter = 99}); }),
              HasSubstr("there is no Vulkan adapter 99"));
}

TEST(VulkanPipelines, AreWrittenOnceAndAgainIfDamaged) {
  const weft::testing::ScratchFolder folder;
  const weft::testing::ScopedVariable variable("WEFT_CACHE_DIR", folder.path("cache"));
  const std::string code = weft::testing::add_uniform_shader(Language::SpirV);
  const auto compile_and_find_file = [&] {
    open()->compile(std::vector<ProgramSource>{{"add", code, {false, true}, true}}, {});
    const std::filesystem::directory_iterator files(folder.path("cache/pipelines"));
    const std::vector<std::filesystem::path> paths(begin(files), end(files));
    EXPECT_EQ(paths.size(), 1);
    return paths.at(0);
  };
  const std::filesystem::path file = compile_and_find_file();
  const std::filesystem::path witness = folder.path("witness");
  std::filesystem::create_hard_link(file, witness);
  EXPECT_TRUE(equivalent(compile_and_find_file(), witness));

  const uintmax_t size = file_size(file);
  resize_file(file, size - 1);
  EXPECT_EQ(file_size(compile_and_find_file()), size);
}

// The drivers start once, so this needs a new process.
void report_reason_without_drivers() {
  setenv("VK_ICD_FILENAMES", "absent.json", 1);
  setenv("VK_DRIVER_FILES", "absent.json", 1);
  std::fputs(weft::testing::error_of([] { open(); }).c_str(), stderr);
  std::_Exit(static_cast<int>(list_adapters().size()));
}

TEST(VulkanDeathTest, SaysWhenThereIsNoDriver) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(report_reason_without_drivers(), ::testing::ExitedWithCode(0),
              "Vulkan is not available: no Vulkan 1.1 driver was found");
}

// A copy onto itself is not allowed. This shows that the other tests would notice a fault.
void copy_onto_itself() {
  setenv("WEFT_VULKAN_VALIDATE", "1", 1);
  const auto device = open();
  const BufferPtr buffer = device->allocate(16, kStorage, Hint::None);
  device->record({Copy{{buffer.get(), 0, 8}, {buffer.get(), 4, 8}}});
}

TEST(VulkanDeathTest, StopsWhenTheValidationLayerComplains) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(copy_onto_itself(), "Vulkan validation: .*vkCmdCopyBuffer");
}

}  // namespace
}  // namespace weft::device::vulkan
