#include "cli/command.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

using GeneralTest = CommandTest;

TEST_F(GeneralTest, HelpCoversEveryCommand) {
  const std::string help = output_of({"--help"});
  for (const std::string name :
       {"run", "bench", "profile", "explain", "check", "devices", "info"}) {
    EXPECT_THAT(help, HasSubstr("\n  " + name + " "));
    EXPECT_THAT(output_of({name, "--help"}), HasSubstr("Usage: weft " + name));
  }
  EXPECT_THAT(output_of({"--version"}), ::testing::StartsWith("weft "));
  EXPECT_EQ(weft({}).status, 2);
}

TEST_F(GeneralTest, BadUsageGetsOneLine) {
  const std::pair<Arguments, std::string> cases[] = {
      {{"walk"}, "walk; see `weft --help`"},
      {{"run"}, "MODEL is required; see `weft run --help`"},
      {{"run", "m", "--device", "cuda"}, "cuda"},
      {{"bench", "m", "--iterations", "0"}, "'0' is not a number of at least 1"},
      {{"check", "d", "--rtol", "nan"}, "'nan' is not a number of at least 0"},
  };
  for (const auto& [arguments, cause] : cases) {
    EXPECT_THAT(failure_of(arguments), HasSubstr(cause));
    EXPECT_EQ(weft(arguments).status, 2);
  }
}

TEST_F(GeneralTest, ABadModelOrAdapterIsNamed) {
  EXPECT_THAT(failure_of({"info", folder.path("absent.onnx")}), HasSubstr("absent.onnx"));
  EXPECT_THAT(failure_of({"run", folder.write("page.onnx", "<html>"), "--device", "cpu"}),
              HasSubstr("page.onnx"));
  EXPECT_THAT(
      failure_of({"bench", save(two_input_model()), "--device", "webgpu", "--adapter", "99"}),
      HasSubstr("99"));
}

TEST_F(GeneralTest, DevicesListsAdaptersWithTheirLimits) {
  EXPECT_THAT(output_of({"devices"}),
              AllOf(HasSubstr("--device webgpu --adapter 0"), HasSubstr("--device cpu"),
                    HasSubstr("maxStorageBufferBindingSize")));
}

TEST_F(GeneralTest, InfoShowsInputsOutputsAndOps) {
  EXPECT_THAT(output_of({"info", save(two_input_model())}),
              AllOf(HasSubstr("inputs:\n  a  float32[batch, 2]\n  b  float32[batch, 2]\n"),
                    HasSubstr("outputs:\n  sum      float32[batch, 2]\n"), HasSubstr("  Add  1\n"),
                    HasSubstr("unsupported: none\n")));
}

TEST_F(GeneralTest, AllUnsupportedOpsAreListed) {
  const std::string model = save(OnnxBuilder()
                                     .input("x", DType::F32, {1})
                                     .node("Imaginary", {"x"}, {"h"})
                                     .node("com.example.Private", {"h"}, {"y"})
                                     .output("y"));
  EXPECT_THAT(output_of({"info", model}), HasSubstr("unsupported: Imaginary, com.example.Private"));
  EXPECT_THAT(failure_of({"run", model, "--device", "cpu"}),
              AllOf(HasSubstr("Imaginary"), HasSubstr("com.example.Private")));
}

}  // namespace
}  // namespace weft::testing
