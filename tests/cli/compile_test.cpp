#include "cli/command.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;

class CompileTest : public CommandTest {
 protected:
  Arguments compile(const std::string& range) {
    const OnnxBuilder model =
        OnnxBuilder().input("x", DType::F32, {"n"}).node("Relu", {"x"}, {"y"}).output("y");
    return {"compile", save(model), "--device", "vulkan", "--range", range};
  }
};

TEST_F(CompileTest, CompilesForARange) {
  EXPECT_THAT(output_of(compile("n=4..16:4")), HasSubstr("compiled: 1 program "));
  EXPECT_THAT(output_of(compile("x[0]=7")), HasSubstr("compiled: 1 program "));
}

TEST_F(CompileTest, RefusesABadRange) {
  EXPECT_THAT(failure_of(compile("n=1...5")), HasSubstr("'n=1...5' is not a range such as"));
  EXPECT_THAT(failure_of(compile("n=5..1")), HasSubstr("needs 0 <= min <= max"));
  EXPECT_THAT(failure_of(compile("m=1..5")), HasSubstr("needs a size range for 'n'"));
}

}  // namespace
}  // namespace weft::testing
