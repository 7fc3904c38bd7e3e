#include <nlohmann/json.hpp>

#include "cli/command.h"

namespace weft::testing {
namespace {

using VerifyTest = CommandTest;

TEST_F(VerifyTest, EndsWithStatusOneAndNamesTheNode) {
  const std::string model =
      save(OnnxBuilder().input("x", DType::F32, {2}).node("Sqrt", {"x"}, {"y"}).output("y"));
  const auto on = [&](float value, Arguments flags) {
    const std::string input = save(Array({2}, std::vector{4.F, value}), "x.npy");
    flags.insert(flags.begin(), {"verify", model, "--input", input, "--device", "webgpu"});
    return weft(flags);
  };
  const Outcome right = on(1, {});
  EXPECT_EQ(right.status, 0);
  EXPECT_THAT(right.out, ::testing::HasSubstr("checked:  1 kernel\n"));
  EXPECT_THAT(on(-1, {}).out, ::testing::HasSubstr("nan: node 'y_node' makes a NaN"));

  const Outcome wrong = on(-1, {"--json"});
  EXPECT_EQ(wrong.status, 1);
  const auto report = nlohmann::json::parse(wrong.out);
  EXPECT_EQ(report.at("passed"), false);
  EXPECT_EQ(report.at("findings").at(0).at("nodes").at(0), "y_node");
  EXPECT_EQ(report.at("outputs").at(0).at("relative_error"), 0);
}

}  // namespace
}  // namespace weft::testing
