#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "support/arrays.h"

namespace weft::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

/// Two matrix products, so two kernels. The first node's name is unfit for terminals and JSON.
OnnxBuilder two_layer_model() {
  const std::string hidden = "hidden\"\x1b\xff";
  return OnnxBuilder()
      .input("x", DType::F32, {"batch", 16})
      .initializer("w", random_array(DType::F32, {16, 16}, 1))
      .node("MatMul", {"x", "w"}, {hidden})
      .node("Relu", {hidden}, {"active"})
      .node("MatMul", {"active", "w"}, {"y"})
      .output("y");
}

class MeasureTest : public CommandTest {
 protected:
  Arguments on_gpu(const std::string& command, Arguments flags = {}) {
    flags.insert(flags.begin(),
                 {command, save(two_layer_model()), "--device", "webgpu", "--shape", "x=8x16"});
    return flags;
  }

  Arguments bench_on_cpu(const OnnxBuilder& model, Arguments flags) {
    flags.insert(flags.begin(), {"bench", save(model), "--device", "cpu", "--json"});
    return flags;
  }

  json json_of(const Arguments& arguments) { return json::parse(output_of(arguments)); }
};

TEST_F(MeasureTest, BenchReportsTimesCountsAndMemory) {
  const json report = json_of(on_gpu("bench", {"--json", "--iterations", "3", "--warmup", "0"}));
  EXPECT_TRUE(report.at("device").is_string());
  EXPECT_EQ(report.at("iterations"), 3);
  EXPECT_LE(report.at("min_ms"), report.at("median_ms"));
  EXPECT_LE(report.at("median_ms"), report.at("max_ms"));
  EXPECT_EQ(report.at("dispatches"), 2);
  for (const char* key : {"min_ms", "first_result_ms", "programs", "peak_bytes", "weight_bytes",
                          "live_activation_bytes"}) {
    EXPECT_GT(report.at(key), 0) << key;
  }
  EXPECT_THAT(output_of(on_gpu("bench", {"--default-limits", "--power", "low"})),
              AllOf(HasSubstr("median:"), HasSubstr("20 runs"), HasSubstr("peak memory:")));
}

TEST_F(MeasureTest, ExplainShowsVulkansShadersAsText) {
  EXPECT_THAT(output_of({"explain", save(two_layer_model()), "--device", "vulkan", "--shape",
                         "x=8x16", "--source"}),
              AllOf(HasSubstr("the same kernel as SPIR-V"), HasSubstr("@compute")));
}

TEST_F(MeasureTest, DynamicAxesFollowTheirNameOrDefaultAloud) {
  const json five = {{"a", {5, 2}}, {"b", {5, 2}}};
  EXPECT_EQ(json_of(bench_on_cpu(two_input_model(), {"--shape", "b=5x2"})).at("inputs"), five);
  const std::string file = save(random_array(DType::F32, {5, 2}, 1), "a");
  EXPECT_EQ(json_of(bench_on_cpu(two_input_model(), {"-i", "a=" + file})).at("inputs"), five);

  const Outcome outcome = weft(bench_on_cpu(two_input_model(), {}));
  EXPECT_EQ(json::parse(outcome.out).at("inputs").at("b"), json({1, 2}));
  EXPECT_THAT(outcome.err, HasSubstr("taking input 'a', float32[batch, 2], as [1, 2]"));
}

TEST_F(MeasureTest, RandomIntegersAreValidIndices) {
  const OnnxBuilder model = OnnxBuilder()
                                .input("ids", DType::I64, {"n"})
                                .initializer("table", random_array(DType::F32, {2, 3}, 1))
                                .node("Gather", {"table", "ids"}, {"y"})
                                .output("y");
  EXPECT_EQ(weft(bench_on_cpu(model, {"--shape", "500"})).status, 0);
}

TEST_F(MeasureTest, BadShapesNameTheCause) {
  const std::pair<Arguments, std::string> cases[] = {
      {{"--shape", "c=1x2"}, "the model has no input 'c'"},
      {{"--shape", "1x2"}, "say which input"},
      {{"--shape", "a=1,2"}, "'1,2' is not a list of sizes"},
      {{"--shape", "a=-1x2"}, "'-1x2' is not a list of sizes"},
      {{"--shape", "a=1x"}, "'1x' is not a list of sizes"},
      {{"--shape", "a=1x3"}, "float32[batch, 2], which the shape [1, 3] does not fit"},
      {{"--shape", "a=1x2", "--shape", "a=2x2"}, "both as [1, 2] and as [2, 2]"},
      {{"--shape", "a=9000000000000000000x2"}, "is too large"},
  };
  for (const auto& [flags, cause] : cases) {
    EXPECT_THAT(failure_of(bench_on_cpu(two_input_model(), flags)), HasSubstr(cause));
  }
}

TEST_F(MeasureTest, ProfileListsEachDispatchInOrderAndWritesATrace) {
  const std::string trace = folder.path("trace.json");
  const json report = json_of(on_gpu("profile", {"--json", "--iterations", "3", "--trace", trace}));
  const json& kernels = report.at("kernels");
  ASSERT_EQ(kernels.size(), 2);
  for (const json& kernel : kernels) {
    for (const char* key : {"name", "kind", "mean_ms", "gflops", "gbps", "workgroups"}) {
      EXPECT_TRUE(kernel.contains(key)) << key;
    }
    EXPECT_GT(kernel.at("roofline_share").get<double>(), 0);
  }
  EXPECT_THAT(kernels[0].at("sources").dump(), HasSubstr(R"(hidden\"\u001b)"));
  EXPECT_THAT(kernels[1].at("sources").dump(), HasSubstr("y_node"));
  EXPECT_FALSE(report.at("memory").empty());

  const json events = json::parse(read_file(trace)).at("traceEvents");
  ASSERT_EQ(events.size(), 6);
  EXPECT_EQ(events[5].at("name"), kernels[1].at("name"));
  EXPECT_EQ(events[5].at("ph"), "X");
}

TEST_F(MeasureTest, ProfilePrintsKernelsAndMemory) {
  EXPECT_THAT(output_of(on_gpu("profile")),
              AllOf(HasSubstr("in 2 kernels"), HasSubstr("GFLOP/s"), HasSubstr("y_node"),
                    HasSubstr("memory: "), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(failure_of({"profile", save(two_layer_model()), "--device", "cpu"}),
              HasSubstr("use --device webgpu"));
}

TEST_F(MeasureTest, ExplainTellsWhatEachKernelReadsAndWrites) {
  const json kernels = json_of(on_gpu("explain", {"--json"})).at("kernels");
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_EQ(kernels[1].at("kind"), "matmul");
  EXPECT_EQ(kernels[1].at("inputs").size(), 2);
  EXPECT_EQ(kernels[1].at("outputs").at(0).at("shape"), json({8, 16}));
  EXPECT_THAT(kernels[1].at("sources").dump(), HasSubstr("y_node"));
  EXPECT_FALSE(kernels[1].contains("shader"));
}

TEST_F(MeasureTest, ExplainShowsPassesAndShadersOnRequest) {
  EXPECT_THAT(output_of(on_gpu("explain")),
              AllOf(HasSubstr("2 kernels in each run"), HasSubstr("reads"),
                    Not(HasSubstr("@compute")), Not(HasSubstr("== after"))));
  EXPECT_THAT(output_of(on_gpu("explain", {"--passes", "--source"})),
              AllOf(HasSubstr("== after"), HasSubstr("@compute"), Not(HasSubstr("\x1b"))));
  const json report = json_of(on_gpu("explain", {"--passes", "--source", "--json"}));
  EXPECT_FALSE(report.at("passes").empty());
  EXPECT_THAT(report.at("kernels").at(0).at("shader").dump(), HasSubstr("@compute"));
}

}  // namespace
}  // namespace weft::testing
