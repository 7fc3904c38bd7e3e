// Each limit of base/limits.h, at it and beyond it.
#include "base/limits.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "engine/native/open.h"
#include "model/run.h"
#include "running.h"
#include "support/errors.h"
#include "support/onnx_samples.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kAccepted = "(no error)";

std::string with_ones(const std::string& head, int count, const std::string& tail) {
  std::string line = head + "1";
  for (int i = 1; i < count; ++i) line += ",1";
  return line + tail;
}

TEST(Limits, Axes) {
  for (const auto& [head, tail] : {std::pair("Relu f32[", "]"), {"Reshape f32[1] i64{", "}"}}) {
    EXPECT_EQ(import_error(one_node(with_ones(head, kMaxAxes, tail))), kAccepted);
    EXPECT_THAT(import_error(one_node(with_ones(head, kMaxAxes + 1, tail))),
                HasSubstr("a tensor may have at most 64 axes, not 65"));
  }
  EXPECT_THAT(import_error(OnnxBuilder().initializer("w", counting(Shape(kMaxAxes + 1, 1)))),
              HasSubstr("tensor 'w': a tensor may have at most 64 axes"));
}

TEST(Limits, Elements) {
  EXPECT_EQ(import_error(one_node("ConstantOfShape i64{16777216,16777216}")), kAccepted);
  for (const char* line : {
           "ConstantOfShape i64{16777216,16777217}",
           "ConstantOfShape i64{0,4294967296,4294967296}",
           "Expand f32[1] i64{300000000000000}",
           "Tile f32[2] i64{200000000000000}",
           "Range i64(0) i64(300000000000000) i64(1)",
           "Range f32(0) f32(1e30) f32(0.5)",
           "Pad f32[2] i64{0,300000000000000}",
           "Resize f32[1] - - i64{300000000000000}",
           "Einsum f32[99999] f32[99999] f32[99999] equation=i,j,k",
           "RandomUniform shape=[4294967296,4294967296,0]",
       }) {
    EXPECT_THAT(import_error(one_node(line)),
                ::testing::AnyOf(HasSubstr("at most 281474976710656 elements"),
                                 HasSubstr("overflows 64 bits")))
        << line;
  }
}

TEST(Limits, ElementsOnTheCpuDevice) {
  EXPECT_THAT(error_of([] { run(one_node("ConstantOfShape i64{1073741825}")); }),
              HasSubstr("the cpu device computes at most 1073741824 elements"));
}

TEST(Limits, Tables) {
  const OnnxBuilder stretch = one_node("Resize f32[3] - - i64{100}");
  EXPECT_EQ(import_error(stretch, {.host_elements = 1000}), kAccepted);
  EXPECT_THAT(import_error(stretch, {.host_elements = 99}), HasSubstr("at most 99 entries"));
  for (const char* line : {
           "Resize f32[3] - - i64{40000000}",
           "DFT f32[1,4,1] i64(40000000)",
           "MelWeightMatrix i64(9223372036854775807) i64(8) i64(800) f32(0) f32(400)",
       }) {
    EXPECT_THAT(import_error(one_node(line)), HasSubstr("at most 33554432 entries")) << line;
  }
}

/// The largest of `count` ones, as the size of the result.
OnnxBuilder folding(int count) {
  return one_node(fmt::format("Expand i64(1) i64{{{}}}", count))
      .node("ReduceMax", {"y"}, {"size"})
      .node("ConstantOfShape", {"size"}, {"z"})
      .output("z");
}

TEST(Limits, FoldingLeavesWhatIsLargeToTheDevice) {
  const auto is_staged = [](int count, const onnx::Limits& limits) {
    const auto model = load(folding(count));
    model->limits() = limits;
    return import(*model, {}).next.has_value();
  };
  EXPECT_FALSE(is_staged(1000, {}));
  EXPECT_TRUE(is_staged(1000, {.host_elements = 1000}));
  EXPECT_TRUE(is_staged(kMaxRequired + 1, {}));
  EXPECT_THAT(import_error(one_node("ConstantOfShape i64[262145]")),
              HasSubstr("too large to be a parameter, which has at most 262144 elements"));
}

TEST(Limits, FoldingALongChainKeepsTheStackShallow) {
  OnnxBuilder model;
  model.input("x", DType::F32, {1}).node("Sum", OnnxBuilder::Names(30000, "x"), {"y"}).output("y");
  EXPECT_EQ(import_error(model), kAccepted);
}

OnnxBuilder nested_branches(int depth) {
  OnnxBuilder graph = OnnxBuilder().node("Not", {"c"}, {"y"}).output("y");
  for (int i = 0; i < depth; ++i) {
    graph = OnnxBuilder().node("If", {"c"}, {"y"}, {{"then_branch", graph.graph()}}).output("y");
  }
  return graph.initializer("c", Array({}, std::vector{true}));
}

/// Functions that each call the one before `calls` times.
OnnxBuilder nested_calls(int depth, int calls) {
  OnnxBuilder model;
  std::string op = "Neg";
  for (int i = 0; i < depth; ++i) {
    OnnxBuilder body;
    for (int k = 0; k < calls; ++k) body.node(op, {std::to_string(k)}, {std::to_string(k + 1)});
    op = fmt::format("local.F{}", i);
    model.function(op, {"0"}, {std::to_string(calls)}, body);
  }
  return model.input("x", DType::F32, {1}).node(op, {"x"}, {"y"}).output("y");
}

TEST(Limits, Nesting) {
  EXPECT_EQ(import_error(nested_branches(kDeepestNesting)), kAccepted);
  EXPECT_EQ(import_error(nested_calls(kDeepestNesting, 1)), kAccepted);
  for (const OnnxBuilder& model :
       {nested_branches(kDeepestNesting + 1), nested_calls(kDeepestNesting + 1, 1)}) {
    EXPECT_EQ(error_of([&] { load(model); }),
              "m.onnx: subgraphs and function calls may nest at most 64 deep");
  }
}

/// Loops within each other that negate "x". With `condition`, none is sure to run to its end.
OnnxBuilder nested_loops(const std::vector<int64_t>& trips, const std::string& condition = "") {
  OnnxBuilder graph = OnnxBuilder().node("Neg", {"x"}, {"y"});
  for (const int64_t count : trips) {
    graph.input("i", DType::I64, {}).input("go", DType::Bool, {}).input("x", DType::F32, {});
    const auto body = graph.output("go").output("y").graph();
    graph = OnnxBuilder().integers("n", {count});
    graph.node("Loop", {"n", condition, "x"}, {"y"}, {{"body", body}});
  }
  graph.initializer("yes", Array({}, std::vector{true}));
  return graph.input("x", DType::F32, {}).output("y");
}

TEST(Limits, Nodes) {
  // 1 + 999 + 999 * 1000 is the limit.
  OnnxBuilder inner;
  OnnxBuilder outer;
  for (int i = 0; i < 1000; ++i) inner.node("Neg", {"a"}, {std::to_string(i)});
  for (int i = 0; i < 999; ++i) outer.node("local.Inner", {"a"}, {std::to_string(i)});
  OnnxBuilder model = one_node("local.Outer f32[1]");
  model.function("local.Inner", {"a"}, {"0"}, inner).function("local.Outer", {"a"}, {"0"}, outer);
  const auto too_many = HasSubstr("a model may have at most 1000000 nodes");
  EXPECT_EQ(error_of([&] { load(model); }), kAccepted);
  EXPECT_THAT(error_of([&] { load(model.node("Neg", {"y"}, {"z"})); }), too_many);
  EXPECT_THAT(error_of([] { load(nested_calls(60, 2)); }), too_many);
  // However steep a filter is, its taps are not nodes.
  EXPECT_EQ(import_error(one_node("Resize f32[4000000] - - i64{1} mode=linear antialias=1")),
            kAccepted);

  EXPECT_EQ(import_error(nested_loops({10}), {.nodes = 21}), kAccepted);
  EXPECT_THAT(import_error(nested_loops({10}), {.nodes = 20}), HasSubstr("at most 20 nodes"));
  EXPECT_THAT(import_error(nested_loops({64, 64, 64, 64, 64, 64}, "yes"), {.nodes = 500}),
              HasSubstr("at most 500 nodes"));
}

TEST(Limits, Trips) {
  EXPECT_EQ(import_error(nested_loops({kMaxTrips})), kAccepted);
  EXPECT_EQ(import_error(nested_loops({1000, 1000})), kAccepted);
  for (const auto& trips : {Shape{kMaxTrips + 1}, {1001, 1000}, {INT64_MAX}, {64, 64, 64, 64}}) {
    EXPECT_THAT(import_error(nested_loops(trips)),
                HasSubstr("(Loop): a loop may take at most 1000000 trips"));
  }
}

TEST(Limits, Stages) {
  const auto error_with = [](int64_t stages) {
    auto file = load(nested_loops({100}, "yes"));
    file->limits().stages = stages;
    const auto engine = engine::make_cpu_engine({});
    model::Runner runner(std::move(file), *engine, {});
    return error_of(
        [&] { model::Run(runner, {counting({})}, {}, model::Placement::Host, {}).wait(); });
  };
  EXPECT_EQ(error_with(101), kAccepted);
  EXPECT_THAT(error_with(99), HasSubstr("m.onnx: node 'y_node' (Loop): a run may take at most 99"));
}

TEST(Limits, UnrolledSteps) {
  // At the limit, it is the nodes of the steps that are counted.
  EXPECT_THAT(import_error(one_node("Det f32[1024,1024]"), {.nodes = 99}), HasSubstr("99 nodes"));
  EXPECT_THAT(import_error(one_node("Det f32[1025,1025]")), HasSubstr("more than 1024 steps"));
}

}  // namespace
}  // namespace weft::testing
