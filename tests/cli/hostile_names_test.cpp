#include <weft/io.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/os/platform.h"
#include "base/printable.h"
#include "cli/command.h"
#include "support/arrays.h"
#include "support/backends.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// It tries to end a comment, a string and a line; to drive a terminal; and to be a format.
std::string hostile(const std::string& role) {
  // A command line on Windows is UTF-16, and so holds no invalid UTF-8.
  const char* invalid = kSystem == System::Windows ? "" : "\xff";
  return role + "*/\"\\\nFORGED\r#error\x1b]0;x\a\xc2\x9b\xe2\x80\xae\xe2\x80\xac" + invalid +
         "{}%s%n/";
}

/// The same with NUL, which cannot be on a command line or in an archive.
std::string hostile_inside(const std::string& role) { return hostile(role) + '\0' + "x"; }

void expect_text(const std::string& output) {
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_EQ(line, printable(line));
    EXPECT_THAT(line, Not(StartsWith("FORGED")));
  }
}

class HostileNamesTest : public CommandTest {
 protected:
  /// Its nodes are named after their outputs.
  std::string model_calling(const std::string& op) const {
    const std::string product = hostile_inside("product");
    const std::string weights = hostile_inside("weights");
    const OnnxBuilder body = OnnxBuilder().node("Relu", {x}, {y});
    const std::string path = save(OnnxBuilder()
                                      .input(x, DType::F32, {axis.c_str(), 2})
                                      .initializer(weights, Array({2}, std::vector{2.0F, -1.0F}))
                                      .node("Mul", {x, weights}, {product})
                                      .function(function, {x}, {y}, body)
                                      .node(op, {product}, {y})
                                      .output(y, DType::F32, {axis.c_str(), 2}));
    const std::string producer = hostile_inside("producer");
    return folder.write("case/model.onnx",
                        read_file(path) + '\x12' + static_cast<char>(producer.size()) + producer);
  }

  /// What it prints on both streams, all of which must be text.
  std::string text_of(const Arguments& arguments, int status = 0) const {
    const Outcome outcome = weft(arguments);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    expect_text(outcome.out + outcome.err);
    return outcome.out + outcome.err;
  }

  const std::string x = hostile("x");
  const std::string y = "../" + hostile("y");
  const std::string axis = hostile("axis");
  const std::string function = hostile("domain") + "." + hostile("op");
  const std::string model = model_calling(function);
  const Array values{{3, 2}, std::vector<float>{1, 2, 3, -4, -5, 6}};
  const Array expected{{3, 2}, std::vector<float>{2, 0, 6, 4, 0, 0}};
  const std::string input = x + "=" + save(values.astype(DType::F64), "x.npy");
};

TEST_F(HostileNamesTest, StayTextInEveryCommandOnEveryDevice) {
  folder.write("case/test_data_set_0/input_0.pb", tensor_proto(x, values));
  folder.write("case/test_data_set_0/output_0.pb", tensor_proto(y, expected));
  const std::string out = folder.path("out");
  std::vector<std::string> devices = backends_under_test();
  devices.emplace_back("cpu");
  for (const std::string& device : devices) {
    SCOPED_TRACE(device);
    const auto on_device = [&](Arguments arguments) {
      arguments.insert(arguments.end(), {"--device", device});
      return text_of(arguments);
    };
    EXPECT_THAT(on_device({"run", model, "-i", input, "-o", out}), HasSubstr(printable(y)));
    EXPECT_TRUE(arrays_close(load_arrays(out).at(y), expected));
    EXPECT_THAT(on_device({"bench", model, "--iterations", "1"}), HasSubstr(printable(axis)));
    EXPECT_THAT(on_device({"check", folder.path("case")}), HasSubstr("1 passed"));
    EXPECT_THAT(on_device({"explain", model, "--shape", "3x2", "--passes", "--source"}),
                HasSubstr(printable(hostile_inside("product"))));
    if (device == "cpu") continue;
    EXPECT_THAT(on_device({"verify", model, "-i", input}), HasSubstr(printable(y)));
    on_device({"tune", model, "-i", input, "--budget", "0"});
    on_device({"profile", model, "-i", input, "--iterations", "1", "--trace", out});
    EXPECT_THAT(nlohmann::json::parse(read_file(out)).at("traceEvents").dump(),
                HasSubstr("FORGED"));
  }
  EXPECT_THAT(text_of({"info", model}), HasSubstr(printable(hostile_inside("producer"))));
}

TEST_F(HostileNamesTest, StayTextInJsonAndOutOfShaders) {
  for (const std::string command : {"bench", "profile", "verify"}) {
    const std::string json = output_of({command, model, "-i", input, "--json"});
    expect_text(json);
    EXPECT_THAT(nlohmann::json::parse(json).dump(), HasSubstr("\\nFORGED")) << command;
  }
  for (const std::string& device : backends_under_test()) {
    const auto explanation = nlohmann::json::parse(
        output_of({"explain", model, "--shape", "3x2", "--source", "--json", "--device", device}));
    const std::string shader = explanation.at("kernels").at(0).at("shader");
    expect_text(shader);
    EXPECT_THAT(shader, Not(HasSubstr("#error")));
  }
}

TEST_F(HostileNamesTest, StayTextInErrors) {
  const auto error_of = [&](Arguments flags) {
    flags.insert(flags.begin(), {"run", model, "--device", "cpu"});
    const std::string cause = failure_of(flags);
    expect_text(cause);
    return cause;
  };
  EXPECT_THAT(error_of({}), HasSubstr(printable(axis)));
  if (kSystem != System::Windows) {
    EXPECT_THAT(error_of({"-i", input, "-o", folder.path("y.safetensors")}), HasSubstr("UTF-8"));
  }
  model_calling("Concat");
  EXPECT_THAT(error_of({"-i", input}), HasSubstr(printable(y)));
  model_calling(hostile("elsewhere") + "." + hostile("unknown"));
  EXPECT_THAT(error_of({}), HasSubstr(printable(hostile("unknown"))));
  EXPECT_THAT(text_of({"info", model}), HasSubstr(printable(hostile("elsewhere"))));
  EXPECT_THAT(text_of({"check", folder.path("case"), "--device", "cpu"}, 1), HasSubstr("FAIL"));
}

}  // namespace
}  // namespace weft::testing
