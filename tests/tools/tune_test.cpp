#include <gmock/gmock.h>
#include <weft/weft.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "engine/gpu_engine.h"
#include "engine/native/tuning_cache.h"
#include "runtime/device/webgpu/backend.h"
#include "support/arrays.h"
#include "support/environment.h"
#include "support/forwarding_device.h"
#include "support/joining_thread.h"
#include "support/onnx_builder.h"
#include "support/scratch_folder.h"
#include "tensor/context.h"
#include "tools/comparison.h"

namespace weft::tools::tuning {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;
using weft::testing::arrays_close;
using weft::testing::random_array;

TEST(TunerAgreement, AllowsRoundingButNoOtherDifference) {
  const auto compare = [](const std::vector<float>& actual, DType rounding = DType::F32) {
    const Array expected({4}, std::vector<float>{1, 2, NAN, INFINITY});
    return disagreement(Array({4}, actual), expected, Tolerance::of(rounding, 1).reordering);
  };
  EXPECT_EQ(compare({1.00001F, 2, -NAN, INFINITY}), std::nullopt);
  EXPECT_EQ(compare({1.001F, 2, NAN, INFINITY}, DType::F16), std::nullopt);
  EXPECT_THAT(compare({1.001F, 2, NAN, INFINITY}), Optional(HasSubstr("relative error")));
  EXPECT_THAT(compare({NAN, 2, NAN, INFINITY}), Optional(HasSubstr("nan in place of 1")));
  EXPECT_THAT(compare({1, 2, 0, INFINITY}), Optional(HasSubstr("0 in place of nan")));
  EXPECT_THAT(compare({1, 2, NAN, -INFINITY}), Optional(HasSubstr("-inf in place of inf")));
}

TEST(TunerAgreement, SeesPastAMask) {
  const auto scores = [](float first) { return Array({3}, std::vector{first, 2.F, -3e38F}); };
  EXPECT_THAT(disagreement(scores(1.5F), scores(1), 1e-4), Optional(HasSubstr("error of 0.22")));
}

TEST(TunerAgreement, SeesOneWrongElementAmongManyAndAnyWrongInteger) {
  std::vector<float> values(100000, 1);
  const Array expected({100000}, values);
  values[7] = 1.01F;
  EXPECT_THAT(disagreement(Array({100000}, values), expected, 1e-4), Optional(HasSubstr("off by")));

  const auto integer = [](int64_t value) { return Array({1}, std::vector{value}); };
  EXPECT_EQ(disagreement(integer(1 << 30), integer(1 << 30), 1e-2), std::nullopt);
  EXPECT_NE(disagreement(integer((1 << 30) + 1), integer(1 << 30), 1e-2), std::nullopt);
}

class WithTuningFolder : public ::testing::Test {
 protected:
  static bool put(const DeviceInfo& device, const std::string& key, const std::string& name) {
    return engine::TuningCache(device).update([&](TunedChoices& winners) { winners[key] = name; });
  }

  weft::testing::ScratchFolder folder;
  weft::testing::ScopedVariable variable{"WEFT_CACHE_DIR", folder.path("cache")};
};

class TunerStore : public WithTuningFolder {
 protected:
  DeviceInfo card{.backend = "vulkan", .name = "card", .driver = "1.0", .limits = {{"size", 1}}};
};

TEST_F(TunerStore, BelongsToOneDeviceDriverLimitsAndKernelVersion) {
  ASSERT_TRUE(put(card, "matmul 8x8", "tile 4, split 2"));
  EXPECT_THAT(engine::TuningCache(card).load(), ElementsAre(Pair("matmul 8x8", "tile 4, split 2")));
  EXPECT_THAT(engine::TuningCache(card, engine::kKernelVersion + 1).load(), IsEmpty());

  std::vector<DeviceInfo> others(5, card);
  others[0].backend = "webgpu";
  others[1].name = "other card";
  others[2].driver = "1.1";
  others[3].limits["size"] = 2;
  others[4].features = {"subgroups"};
  for (const DeviceInfo& other : others) {
    EXPECT_THAT(engine::TuningCache(other).load(), IsEmpty());
    engine::TuningCache(other).clear();
  }
  EXPECT_THAT(engine::TuningCache(card).load(), SizeIs(1));
  engine::TuningCache(card).clear();
  EXPECT_THAT(engine::TuningCache(card).load(), IsEmpty());
}

TEST_F(TunerStore, MergesSimultaneousUpdates) {
  {
    std::vector<testing::JoiningThread> writers;
    for (const std::string writer : {"a", "b", "c", "d"}) {
      writers.emplace_back([&, writer] {
        for (int i = 0; i < 10; ++i) put(card, writer + std::to_string(i), "winner");
      });
    }
  }
  EXPECT_THAT(engine::TuningCache(card).load(), SizeIs(40));
}

TEST_F(TunerStore, IgnoresAndReplacesADamagedFile) {
  put(card, "old", "winner");
  for (const auto& file : std::filesystem::directory_iterator(folder.path("cache/tuning"))) {
    std::filesystem::resize_file(file, file.file_size() - 3);
  }
  EXPECT_THAT(engine::TuningCache(card).load(), IsEmpty());
  put(card, "new", "winner");
  EXPECT_THAT(engine::TuningCache(card).load(), ElementsAre(Pair("new", "winner")));
}

TEST_F(TunerStore, TellsWhenItCannotWrite) {
  for (const std::string& place : {std::string("off"), folder.write("a file", "")}) {
    const weft::testing::ScopedVariable elsewhere("WEFT_CACHE_DIR", place);
    EXPECT_FALSE(put(card, "key", "winner"));
  }
}

class WithProduct : public WithTuningFolder {
 protected:
  Model load(const Device& device) const {
    return Model::load(weft::testing::OnnxBuilder()
                           .input("x", DType::F32, {24, 128})
                           .initializer("w", w)
                           .node("MatMul", {"x", "w"}, {"y"})
                           .output("y")
                           .bytes(),
                       device);
  }

  TuneResult tune_briefly(const Model& model) const {
    int steps = 0;
    return model.tune({{"x", x}},
                      {.budget_seconds = INFINITY, .should_stop = [&] { return ++steps > 2; }});
  }

  Array x = random_array(DType::F32, {24, 128}, 1);
  Array w = random_array(DType::F32, {128, 32}, 2);
};

class Tuning : public WithProduct, public ::testing::WithParamInterface<const char*> {
 protected:
  Device open(bool load_tuning = true) {
    return Device::open(GetParam(),
                        {.on_warning = [](std::string_view message) { ADD_FAILURE() << message; },
                         .load_tuning = load_tuning});
  }
};

TEST_P(Tuning, TimesCandidatesAndStoresWhatItReports) {
  const Device device = open();
  device.monitor().set_enabled(true);
  const Model model = load(device);
  const Array expected = model.run({{"x", x}}).at("y");
  device.monitor().clear();

  const TuneResult result = tune_briefly(model);
  EXPECT_FALSE(result.complete);
  ASSERT_THAT(result.trials, SizeIs(3));
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(result.trials[rank].rank, rank);
    EXPECT_EQ(result.trials[rank].dispatches, 1);
  }
  EXPECT_TRUE(device.monitor().enabled());
  EXPECT_THAT(device.monitor().history(), IsEmpty());

  TunedChoices reported;
  for (const TuneChange& change : result.changes)
    reported[change.after.key] = change.after.candidate;
  EXPECT_EQ(engine::TuningCache(device.info()).load(), reported);
  EXPECT_TRUE(arrays_close(model.run({{"x", x}}).at("y"), expected, 1e-4));
  EXPECT_EQ(model.statistics().tuned_decisions, std::ssize(reported));
}

TEST_P(Tuning, ModelsAndTensorsTakeStoredWinnersUntilTheyAreForgotten) {
  const Model untuned = load(open());
  const TuneTrial winner = tune_briefly(untuned).trials.back();
  put(untuned.device().info(), winner.key, winner.candidate);

  const Device device = open();
  const Model model = load(device);
  const Array y = model.run({{"x", x}}).at("y");
  EXPECT_TRUE(arrays_close(y, untuned.run({{"x", x}}).at("y"), 1e-4));
  EXPECT_EQ(model.statistics().tuned_decisions, 1);
  EXPECT_EQ(model.explain().kernels.front().tuned, winner.candidate);

  const Tensor product = matmul(Tensor(x, device), Tensor(w, device));
  const KernelInfo kernel = weft::explain({product}).kernels.front();
  EXPECT_EQ(kernel.tuned, winner.candidate);
  device.monitor().set_enabled(true);
  realize({product});
  EXPECT_EQ(device.monitor().history().at(0).workgroups, kernel.workgroups);

  EXPECT_EQ(load(open(/*load_tuning=*/false)).explain().kernels.front().tuned, "");
  device.forget_tuning();
  EXPECT_EQ(load(device).explain().kernels.front().tuned, "");
  EXPECT_THAT(engine::TuningCache(device.info()).load(), IsEmpty());
}

TEST_P(Tuning, PassesOverAStoredWinnerThatIsNoCandidate) {
  const Model untuned = load(open());
  const TuneTrial trial = tune_briefly(untuned).trials.back();
  for (const std::string& name : {trial.candidate + "0", std::string("*/ \xff\t"), std::string()}) {
    put(untuned.device().info(), trial.key, name);
    const KernelInfo kernel = load(open()).explain().kernels.front();
    EXPECT_EQ(kernel.tuned, "");
    EXPECT_EQ(kernel.shader, load(open(/*load_tuning=*/false)).explain().kernels.front().shader);
  }
}

TEST_P(Tuning, RefusesBadArguments) {
  const Model model = load(open());
  EXPECT_THAT([&] { model.tune({}); }, ThrowsMessage<Error>(HasSubstr("'x'")));
  const auto without_budget = [&] { model.tune({{"x", x}}, {.budget_seconds = NAN}); };
  EXPECT_THAT(without_budget, ThrowsMessage<Error>(HasSubstr("budget")));
  EXPECT_THAT([&] { tune_briefly(load(Device::open("cpu"))); },
              ThrowsMessage<Error>(HasSubstr("no kernels to tune")));
}

INSTANTIATE_TEST_SUITE_P(Devices, Tuning, ::testing::Values("webgpu", "vulkan"),
                         [](const auto& each) { return std::string(each.param); });

struct Flaws {
  bool lacks_timestamps = false;
  bool skips_new_programs = false;  ///< Those that are compiled while it is set then do nothing.
  std::vector<size_t> writes;       ///< The size of each.
};

class FlawedDevice final : public weft::testing::ForwardingDevice {
 public:
  explicit FlawedDevice(Flaws& flaws) : ForwardingDevice(device::webgpu::open({})), flaws_(flaws) {}

  bool has_timestamps() const override { return !flaws_.lacks_timestamps; }

  void write(const device::BufferPtr& buffer, int64_t offset,
             std::span<const std::byte> bytes) override {
    flaws_.writes.push_back(bytes.size());
    ForwardingDevice::write(buffer, offset, bytes);
  }
  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource> sources,
                                          const std::function<void(size_t)>& progress) override {
    std::vector<device::ProgramPtr> programs = ForwardingDevice::compile(sources, progress);
    if (flaws_.skips_new_programs) skipped_.insert(programs.begin(), programs.end());
    return programs;
  }
  device::BindingPtr bind(const device::ProgramPtr& program,
                          std::span<const device::Range> ranges) override {
    device::BindingPtr binding = ForwardingDevice::bind(program, ranges);
    if (skipped_.contains(program)) skipped_.insert(binding);
    return binding;
  }
  device::BatchPtr record(std::vector<device::Command> commands) override {
    for (device::Command& command : commands) {
      auto* dispatch = std::get_if<device::Dispatch>(&command);
      if (dispatch != nullptr && skipped_.contains(dispatch->binding)) dispatch->workgroups = {};
    }
    return ForwardingDevice::record(std::move(commands));
  }

 private:
  Flaws& flaws_;
  std::set<std::shared_ptr<device::Object>> skipped_;
};

class TuningAFlawedDevice : public WithProduct {
 protected:
  Flaws flaws;
  std::vector<std::string> warnings;
  Model model = load(detail::TensorContext::make_device(std::make_shared<engine::GpuEngine>(
      std::make_unique<FlawedDevice>(flaws),
      DeviceOptions{
          .on_warning = [this](std::string_view message) { warnings.emplace_back(message); }})));
};

TEST_F(TuningAFlawedDevice, RejectsKernelsThatLeaveTheLastRunsOutputsInPlace) {
  flaws.skips_new_programs = true;
  EXPECT_THAT(tune_briefly(model).trials, SizeIs(1));
  const auto rejection = ::testing::ContainsRegex("rejects '.+' for matmul.*: output 0 has");
  EXPECT_THAT(warnings, ElementsAre(rejection, rejection));
  EXPECT_THAT(engine::TuningCache(model.device().info()).load(), IsEmpty());
}

TEST_F(TuningAFlawedDevice, TimesWholeRunsWithoutTimestampsAndUploadsNoWeightAgain) {
  flaws.lacks_timestamps = true;
  EXPECT_THAT(tune_briefly(model).trials, SizeIs(3));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no timestamp queries")));
  EXPECT_EQ(std::ranges::count(flaws.writes, w.bytes().size()), 1);
}

}  // namespace
}  // namespace weft::tools::tuning
