#include "runtime/device/drivers.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace weft::device
