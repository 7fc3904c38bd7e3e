#include <cmath>

#include "cli/command.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

Array floats(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

class CheckTest : public CommandTest {
 protected:
  /// A case whose model hands `input` back.
  std::string add_case(const std::string& name, const Array& input, const Array& expected,
                       int data_set = 0) {
    save(identity_model(input.dtype(), {"n"}), name + "/model.onnx");
    const std::string prefix = name + "/test_data_set_" + std::to_string(data_set);
    folder.write(prefix + "/input_0.pb", tensor_proto("", input));
    folder.write(prefix + "/output_0.pb", tensor_proto("", expected));
    return folder.path(name);
  }

  Outcome check(Arguments arguments) {
    arguments.insert(arguments.begin(), {"check", "--device", "cpu"});
    return weft(arguments);
  }
};

TEST_F(CheckTest, PassesWithinTheDefaultTolerances) {
  const std::string path =
      add_case("a", floats({1000, 0, NAN, INFINITY}), floats({1000.9, 9e-8, NAN, INFINITY}));
  const Outcome outcome = check({path});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "PASS " + path + "\n1 passed, 0 failed\n");
}

TEST_F(CheckTest, FailsOnAnyDifference) {
  const auto integer = [](int64_t value) { return Array({1}, std::vector{value}); };
  const std::tuple<Array, Array, std::string> cases[] = {
      {floats({1, 2, 3}), floats({1, 2.5, 3.01}),
       "2 of 3 values differ; at [1] got 2, expected 2.5"},
      {floats({NAN}), floats({1}), "got nan, expected 1"},
      {floats({1}), floats({NAN}), "got 1, expected nan"},
      {floats({1}), floats({INFINITY}), "got 1, expected inf"},
      {floats({1}), floats({1, 1}), "got float32[1], expected float32[2]"},
      {floats({1}), integer(1), "got float32[1], expected int64[1]"},
      {integer(int64_t{1} << 60), integer((int64_t{1} << 60) + 1), "1 of 1 values differ"},
  };
  for (const auto& [input, expected, cause] : cases) {
    const Outcome outcome = check({add_case("a", input, expected)});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("test_data_set_0: output 'y': "), HasSubstr(cause),
                                   EndsWith("0 passed, 1 failed\n")));
  }
}

TEST_F(CheckTest, FlagsOverrideTheTolerancesOfDataJson) {
  const std::string path = add_case("a", floats({1}), floats({1.05}));
  EXPECT_EQ(check({path}).status, 1);
  EXPECT_EQ(check({path, "--atol", "0.1"}).status, 0);
  folder.write("a/data.json", R"({"rtol": 0.1, "atol": 0})");
  EXPECT_EQ(check({path}).status, 0);
  EXPECT_EQ(check({path, "--rtol", "0"}).status, 1);
  folder.write("a/data.json", R"({"rtol": "loose"})");
  EXPECT_THAT(check({path}).out, HasSubstr("\"rtol\" must be a number"));
}

TEST_F(CheckTest, RunsEveryDataSetInNumericOrder) {
  add_case("a", floats({1}), floats({1}), 0);
  add_case("a", floats({1}), floats({2}), 10);
  EXPECT_THAT(check({add_case("a", floats({1, 2}), floats({1, 3}), 2)}).out,
              HasSubstr("test_data_set_2: "));
}

TEST_F(CheckTest, GoesOnAfterRefusalsInAFolderOfCases) {
  add_case("all/a", floats({1}), floats({1}));
  save(OnnxBuilder().input("x", DType::F32, {1}).node("Imaginary", {"x"}, {"y"}).output("y"),
       "all/a/model.onnx");
  save(identity_model(DType::F32, {1}), "all/b/model.onnx");
  folder.write("all/c/test_data_set_0/input_0.pb", "");
  add_case("all/d", floats({1}), floats({1}));
  folder.write("all/d/test_data_set_0/output_1.pb", "");
  add_case("all/e", floats({1}), floats({1}));
  folder.write("all/README", "");

  const Outcome outcome = check({folder.path("all"), folder.path("absent"), folder.path("empty/")});
  EXPECT_EQ(outcome.status, 1);
  for (const char* text :
       {"Imaginary", "b: it holds no test_data_set_N", "c/model.onnx: No such",
        "it has 2 output files, but the model has 1 output", "all/e\n", "absent: no such folder",
        "holds a model.onnx", "1 passed, 6 failed\n"}) {
    EXPECT_THAT(outcome.out, HasSubstr(text));
  }
}

}  // namespace
}  // namespace weft::testing
