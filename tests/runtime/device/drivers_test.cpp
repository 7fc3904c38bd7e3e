#include "runtime/device/drivers.h"

#include <gtest/gtest.h>

#include "runtime/device/device.h"

namespace weft::device {
namespace {

TEST(AdapterTraits, FollowFromANameAlone) {
  EXPECT_EQ(traits_of({"NVIDIA H200/PCIe/SSE2"}).kind, DeviceKind::Discrete);
  EXPECT_EQ(traits_of({"AMD Radeon PRO W6800"}).kind, DeviceKind::Discrete);
  EXPECT_EQ(traits_of({"NVIDIA Tegra X1"}).kind, DeviceKind::Integrated);
  EXPECT_EQ(traits_of({"Mali-G52"}).kind, DeviceKind::Integrated);
  EXPECT_EQ(traits_of({"ANGLE (Google, Vulkan (SwiftShader Device))"}).kind, DeviceKind::Software);
  EXPECT_EQ(traits_of({"llvmpipe (LLVM 15.0.6, 256 bits)"}).max_loop_steps, 65535);
}

TEST(AdapterTraits, AreTheSameThroughEveryApi) {
  for (const AdapterIdentity& adapter :
       {AdapterIdentity{"GeForce RTX 3060"}, AdapterIdentity{"", DeviceKind::Discrete, 0x10de},
        AdapterIdentity{.vendor = "nvidia"}}) {
    EXPECT_EQ(traits_of(adapter).compute_units, 128);
    EXPECT_EQ(traits_of(adapter).max_subgroup_size, 32);
  }
}

TEST(AdapterTraits, KeepTheKindThatADriverReports) {
  const AdapterTraits traits = traits_of({"AMD Radeon Graphics", DeviceKind::Integrated, 0x1002});
  EXPECT_EQ(traits.kind, DeviceKind::Integrated);
  EXPECT_EQ(traits.compute_units, 16);
  EXPECT_EQ(traits.max_subgroup_size, 64);
}

TEST(AdapterTraits, TakeAnUnnamedSoftwareAdapterForMesas) {
  EXPECT_EQ(traits_of({"unnamed adapter", DeviceKind::Software}).max_loop_steps, 65535);
  EXPECT_EQ(traits_of({"SwiftShader", DeviceKind::Software}).max_loop_steps, INT64_MAX);
  EXPECT_EQ(traits_of({"unnamed adapter"}).max_loop_steps, INT64_MAX);
}

constexpr Target kGenerous{
    .max_workgroup_threads = 1024, .shared_memory_limit = 64 << 10, .max_storage_buffers = 31};

TEST(AdapterTraits, KeepWithinWhatEveryMetalPipelineCanHave) {
  for (const char* name : {"Apple M2", "AMD Radeon Pro 5500M", "NVIDIA GeForce GT 750M"}) {
    const Target target = with_traits(kGenerous, traits_of({.name = name, .may_be_metal = true}));
    EXPECT_EQ(target.max_workgroup_threads, 256) << name;
    EXPECT_LE(target.max_storage_buffers, 28) << name;
    EXPECT_EQ(target.infinities, Infinities::AssumedAbsent) << name;
  }
}

TEST(AdapterTraits, LeaveSharedMemoryForSeveralWorkgroups) {
  for (const auto& [name, kilobytes] : {std::pair("NVIDIA H100", 64),
                                        {"AMD Radeon RX 7900", 32},
                                        {"Intel(R) Iris(R) Xe", 32},
                                        {"Adreno (TM) 740", 16},
                                        {"Mali-G78", 16}}) {
    const Target target = with_traits(kGenerous, traits_of({name}));
    EXPECT_EQ(target.shared_memory_bytes, kilobytes << 10) << name;
    EXPECT_EQ(target.shared_memory_limit, kGenerous.shared_memory_limit) << name;
  }
}

TEST(AdapterTraits, GiveAFasterGpuLongerSubmissions) {
  const auto budget = [](const char* name, int reported_units) {
    return with_traits(kGenerous, traits_of({name}), reported_units).max_submitted_work;
  };
  EXPECT_LT(budget("Mali-G52", 0), budget("Intel UHD", 0));
  EXPECT_LT(budget("Intel UHD", 0), budget("Apple M2", 0));
  EXPECT_LT(budget("GeForce", 3), budget("GeForce", 0));
  EXPECT_LT(budget("GeForce", 0), budget("GeForce", 132));
  EXPECT_EQ(budget("llvmpipe", 0), INT64_MAX);
}

TEST(CooperativeMatrices, AreTrustedOnlyWhereTheyAreRealAndFast) {
  EXPECT_TRUE(has_fast_matrices({.vendor_id = 0x10de, .min_subgroup_size = 32}));
  EXPECT_TRUE(has_fast_matrices({.vendor_id = 0x1002, .is_radv = true}));
  EXPECT_TRUE(has_fast_matrices({.vendor_id = 0x1002, .has_mixed_byte_dot = true}));
  EXPECT_FALSE(has_fast_matrices({.vendor_id = 0x1002, .min_subgroup_size = 32}));
  EXPECT_TRUE(has_fast_matrices({.vendor_id = 0x8086, .min_subgroup_size = 16}));
  EXPECT_FALSE(has_fast_matrices({.vendor_id = 0x8086, .min_subgroup_size = 8}));
}

TEST(TestedDrivers, AreKnownByGpuAndVersion) {
  EXPECT_TRUE(is_tested({.name = "NVIDIA H200", .driver = "Vulkan 1.4, NVIDIA 580.95.05"}));
  EXPECT_FALSE(is_tested({.name = "NVIDIA H200", .driver = "Vulkan 1.4, NVIDIA 590.44.01"}));
  EXPECT_FALSE(is_tested({.name = "NVIDIA GeForce RTX 4090", .driver = "NVIDIA 580.95.05"}));
}

TEST(Timestamps, KeepEveryTickOfALargeCounterAndSurviveItsWrapping) {
  constexpr uint64_t kLate = uint64_t{1} << 61;
  std::array spans{TimeSpan{kLate + 1, kLate + 4}};
  ticks_to_nanoseconds(spans, 2);
  EXPECT_EQ(spans[0].end - spans[0].start, 6);
  spans = {TimeSpan{250, 4}};
  ticks_to_nanoseconds(spans, 1.5, 8);
  EXPECT_EQ(spans[0].end - spans[0].start, 15);
}

}  // namespace
}  // namespace weft::device
