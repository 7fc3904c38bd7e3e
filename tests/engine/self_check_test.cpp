#include "engine/native/self_check.h"

#include <gmock/gmock.h>
#include <weft/device.h>

#include <regex>

#include "engine/native/check_cases.h"
#include "engine/native/open.h"
#include "runtime/device/webgpu/backend.h"
#include "support/backends.h"
#include "support/environment.h"
#include "support/forwarding_device.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

/// A driver that Weft has not met, whose shader compiler replaces some text.
class MiscompilingDevice final : public ForwardingDevice {
 public:
  MiscompilingDevice(const std::string& name, const std::string& pattern, std::string replacement)
      : ForwardingDevice(device::webgpu::open({})),
        pattern_(pattern),
        replacement_(std::move(replacement)) {
    info_.name = name;
  }

  const DeviceInfo& info() const override { return info_; }

  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource> sources,
                                          const std::function<void(size_t)>& progress) override {
    std::vector<device::ProgramSource> changed(sources.begin(), sources.end());
    std::vector<std::string> codes(sources.size());
    for (size_t i = 0; i < sources.size(); ++i) {
      codes[i] = std::regex_replace(std::string(sources[i].code), pattern_, replacement_);
      changed[i].code = codes[i];
    }
    return ForwardingDevice::compile(changed, progress);
  }

 private:
  DeviceInfo info_ = ForwardingDevice::info();
  std::regex pattern_;
  std::string replacement_;
};

class SelfCheck : public ::testing::Test {
 protected:
  engine::DeviceOpener opener(const std::string& pattern, const std::string& replacement) {
    return [=, this] {
      ++devices_opened_;
      const char* name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
      return std::make_unique<MiscompilingDevice>(name, pattern, replacement);
    };
  }

  std::unique_ptr<engine::GpuEngine> open(const std::string& pattern,
                                          const std::string& replacement) {
    const DeviceOptions options{
        .on_warning = [this](std::string_view text) { warnings_.emplace_back(text); }};
    auto engine = std::make_unique<engine::GpuEngine>(opener(pattern, replacement)(), options);
    engine::keep_sound_fast_paths(*engine, opener(pattern, replacement));
    return engine;
  }

  ScratchFolder folder_;
  ScopedVariable cache_{"WEFT_CACHE_DIR", folder_.path("cache")};
  std::vector<std::string> warnings_;
  int devices_opened_ = 0;
};

TEST_F(SelfCheck, ASoundDriverKeepsEveryPathAndIsCheckedOnce) {
  const auto engine = open("nothing", "");
  EXPECT_EQ(engine->target(), engine->runtime()->device().target());
  EXPECT_EQ(devices_opened_, 2);
  open("nothing", "");
  EXPECT_EQ(devices_opened_, 3);
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(SelfCheck, APathWithWrongResultsIsLeftOut) {
  const auto engine = open("subgroupShuffleXor", "subgroupShuffleUp");
  EXPECT_EQ(engine->target().subgroup_size, 0);
  EXPECT_TRUE(engine->target().has_byte_dot);
  EXPECT_THAT(warnings_, ElementsAre(AllOf(HasSubstr("its subgroups"), HasSubstr("does without"))));
  EXPECT_EQ(engine::find_wrong_result(engine::fast_paths()[0].check, *engine), "");

  // The verdict is remembered, until a full test overturns it.
  EXPECT_EQ(open("nothing", "")->target().subgroup_size, 0);
  engine::test_device(opener("nothing", ""));
  EXPECT_GT(open("nothing", "")->target().subgroup_size, 0);
}

TEST_F(SelfCheck, ShufflesThatSpoilOnlyRunningSumsAreNoticed) {
  // Rotating within four lanes still gives each lane their total.
  const auto engine = open(R"(subgroupShuffleXor\((\w+), (\w+)\))",
                           "subgroupShuffle($1, (member & ~3u) | ((member + $2) & 3u))");
  EXPECT_EQ(engine->target().subgroup_size, 0);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("its subgroups")));
}

TEST_F(SelfCheck, APathThatDoesNotCompileIsLeftOut) {
  const auto engine = open("dot4I8Packed", "unheardOf");
  EXPECT_FALSE(engine->target().has_byte_dot);
  EXPECT_GT(engine->target().subgroup_size, 0);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("its int8 dot products")));
}

TEST_F(SelfCheck, ADriverWithWrongPlainKernelsIsRefused) {
  EXPECT_THAT([&] { open(R"(\bexp\()", "exp2("); },
              ThrowsMessage<Error>(HasSubstr("wrong results in plain kernels")));
}

TEST_F(SelfCheck, AutoPassesOverARefusedDriver) {
  const DeviceInfo real = device::webgpu::open({})->info();
  if (engine::open("auto", {})->info().backend != real.backend) GTEST_SKIP() << "not auto's choice";
  const auto judge = [&](const std::string& pattern) {
    engine::test_device(
        [&] { return std::make_unique<MiscompilingDevice>(real.name, pattern, "exp2("); });
  };
  judge(R"(\bexp\()");
  const auto warn = [this](std::string_view text) { warnings_.emplace_back(text); };
  EXPECT_NE(engine::open("auto", {.on_warning = warn})->info().backend, real.backend);
  EXPECT_THAT(warnings_, Contains(HasSubstr("not using webgpu, as the webgpu driver")));
  judge("nothing");
  EXPECT_EQ(engine::open("auto", {})->info().backend, real.backend);
}

TEST_F(SelfCheck, TheFullTestFindsAFaultThatNoPathExplains) {
  std::vector<std::string> failed;
  for (const DeviceCheck& check :
       engine::test_device(opener("unpack2x16float", "unpack2x16snorm"))) {
    if (!check.failure.empty() && !check.is_optional) failed.push_back(check.name);
  }
  EXPECT_THAT(failed, ElementsAre("float16 storage"));
}

TEST(DeviceTest, PassesOnEveryBackend) {
  for (const std::string& backend : backends_under_test()) {
    const std::vector<DeviceCheck> checks = Device::test(backend);
    EXPECT_GE(checks.size(), engine::kernel_checks().size());
    for (const DeviceCheck& check : checks)
      EXPECT_EQ(check.failure, "") << backend << ", " << check.name;
  }
}

// Software drivers lack some of the paths, but must agree with the reference without them.
TEST(FastPathChecks, AllPassOnEveryBackend) {
  for (const std::string& backend : backends_under_test()) {
    const auto engine = engine::open(backend, {});
    for (const engine::FastPath& path : engine::fast_paths()) {
      EXPECT_EQ(engine::find_wrong_result(path.check, *engine), "")
          << backend << ", " << path.check.name;
    }
  }
}

TEST(FastPathChecks, EachTakesItsPath) {
  constexpr RegisterLayout kRows{{0, 1, 2, 3, 4, 5, 6, 7}};
  Target with{.language = Language::SpirV,
              .subgroup_size = 32,
              .max_subgroup_size = 32,
              .matrix = MatrixShape{16, 16, 16},
              .matrix_registers = MatrixRegisters{kRows, {{4, 5, 6, 7, 0, 1, 2, 3}}, kRows},
              .byte_matrix = MatrixShape{16, 16, 32},
              .has_byte_dot = true,
              .rounds_to_half = true,
              .has_float64 = true};
  const std::span paths = engine::fast_paths();
  for (auto path = paths.rbegin(); path != paths.rend(); ++path) {
    const auto code_for = [&](const Target& target) {
      engine::CheckArguments arguments;
      std::string code;
      const plan::Plan plan = compiler::compile({path->check.build(arguments)}, target).plan;
      for (const plan::Program& program : plan.programs) code += program.source;
      return code;
    };
    const std::string fast = code_for(with);
    path->remove(with);
    EXPECT_TRUE(fast != code_for(with)) << path->check.name;
  }
}

}  // namespace
}  // namespace weft::testing
