#include <weft/device.h>

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "engine/native/tuning_cache.h"
#include "support/arrays.h"
#include "support/environment.h"

namespace weft::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class TuneTest : public CommandTest {
 protected:
  Arguments on_product(const std::string& command, Arguments flags) {
    const OnnxBuilder model = OnnxBuilder()
                                  .input("x", DType::F32, {24, 16})
                                  .initializer("w", random_array(DType::F32, {16, 16}, 1))
                                  .node("MatMul", {"x", "w"}, {"y"})
                                  .output("y");
    flags.insert(flags.begin(), {command, save(model), "--device", "webgpu"});
    return flags;
  }

  int tuned_decisions(Arguments flags = {}) {
    flags.insert(flags.end(), {"--json", "--iterations", "1"});
    return json::parse(output_of(on_product("bench", flags))).at("tuned_decisions");
  }

  ScopedVariable variable{"WEFT_CACHE_DIR", folder.path("cache")};
};

TEST_F(TuneTest, OtherCommandsTakeTheWinnersUntilTheyAreIgnoredOrForgotten) {
  const json report = json::parse(output_of(on_product("tune", {"--json", "--budget", "inf"})));
  EXPECT_EQ(report.at("complete"), true);
  EXPECT_LE(report.at("tuned_ms"), report.at("default_ms"));
  EXPECT_EQ(tuned_decisions(), report.at("changes").size());

  const json& trial = report.at("trials").back();
  EXPECT_GT(trial.at("rank"), 0);
  EXPECT_EQ(trial.at("dispatches"), 1);
  EXPECT_TRUE(trial.at("time_us").is_number());
  const std::string candidate = trial.at("candidate");
  engine::TuningCache(Device::open("webgpu").info()).update([&](TunedChoices& winners) {
    winners[trial.at("key").get<std::string>()] = candidate;
  });
  EXPECT_EQ(tuned_decisions(), 1);
  EXPECT_THAT(output_of(on_product("explain", {})), HasSubstr("tuned   " + candidate));
  EXPECT_EQ(tuned_decisions({"--untuned"}), 0);

  EXPECT_THAT(failure_of({"tune", "missing.onnx", "--forget", "--device", "webgpu"}),
              HasSubstr("missing.onnx"));
  EXPECT_EQ(tuned_decisions(), 1);
  EXPECT_THAT(weft({"tune", "--forget", "--device", "webgpu"}).err, HasSubstr("forgot"));
  EXPECT_THAT(output_of(on_product("explain", {})), Not(HasSubstr("tuned")));
}

TEST_F(TuneTest, SaysWhenTheBudgetEndsTheSearch) {
  const Outcome outcome = weft(on_product("tune", {"--budget", "0"}));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("Nothing that was tried is faster"));
  EXPECT_THAT(outcome.err, HasSubstr("a larger --budget"));
}

TEST_F(TuneTest, RefusesAWrongCommandLine) {
  EXPECT_EQ(weft({"tune"}).status, 2);
  EXPECT_THAT(failure_of({"tune"}), HasSubstr("MODEL is required"));
  EXPECT_THAT(failure_of(on_product("tune", {"--budget", "soon"})), HasSubstr("--budget"));
}

}  // namespace
}  // namespace weft::testing
