// The plans that whole graphs compile to. Nothing here needs a device.
#include <gmock/gmock.h>

#include "base/text.h"
#include "compiler/schedule/schedule.h"
#include "graph/ir/print.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "support/arguments.h"

namespace weft::compiler {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using SlotKind = plan::Slot::Kind;

plan::Plan plan_of(const Values& outputs, const Target& target = {}) {
  return compile({outputs}, target, {.verify = true}).plan;
}

std::string kinds(const plan::Plan& plan) {
  return join(plan.dispatches, " ", [](const plan::Dispatch& dispatch) { return dispatch.kind; });
}

int64_t count_slots(const plan::Plan& plan, SlotKind kind) {
  return std::ranges::count(plan.slots, kind, &plan::Slot::kind);
}

std::string sources(const plan::Plan& plan) {
  return join(plan.programs, "\n", [](const plan::Program& program) { return program.source; });
}

class Compiling : public ::testing::Test {
 protected:
  Value input(const Dims& shape) { return arguments_.input(shape); }
  Value weight(const Dims& shape) { return arguments_.weight(shape); }

  /// A 3x3 convolution, a batch norm and a ReLU.
  Value conv_layer(const Value& x, const Dim& channels, int64_t groups = 1) {
    const Value y = conv(x, weight({channels, x->dim(1) / groups, 3, 3}),
                         {.pad_before = {1, 1}, .pad_after = {1, 1}}, groups);
    const Value scaled = mul(y, weight({channels, 1, 1}));
    return relu(add(scaled, weight({channels, 1, 1})));
  }

  testing::Arguments arguments_;
  Dim length_ = Dim::size("length", {2, 512});
};

TEST_F(Compiling, ALayerIsOneKernel) {
  const Value tokens = input({8, length_, 64});
  const Value image = input({8, 8, 56, 56});
  const Value scores = matmul(tokens, swap_axes(input({8, length_, 64}), -1, -2));
  const Value masked = where(causal_mask(length_, length_), mul(scores, 0.125), -1e9);
  const Value powers = exp(sub(masked, reduce(Op::Max, masked, {-1}, true)));
  const std::vector<std::pair<Value, std::string>> cases{
      {softmax(mul(tokens, 2), {-1}), "reduce"},
      {softmax(tokens, {1}), "reduce"},
      {log_softmax(tokens, {-1}), "reduce"},
      {add(mul(normalise(add(tokens, 1), {-1}, 1e-5), weight({64})), weight({64})), "reduce"},
      {arg_extremum(Op::Max, tokens, -1, false), "reduce"},
      {gelu(add(matmul(tokens, weight({64, 1024})), weight({1024}))), "matmul"},
      {add(conv_layer(sub(image, 0.5), 64), input({8, 64, 56, 56})), "matmul"},
      {conv_layer(image, 8, 8), "reduce"},
      {pool(Op::Max, relu(image), {3, 3}, {.strides = {2, 2}}), "reduce"},
      {matmul(softmax(masked, {-1}), tokens), "attention"},
      {matmul(div(powers, reduce(Op::Add, powers, {-1}, true)), tokens), "attention"},
  };
  for (const auto& [output, expected] : cases) {
    EXPECT_EQ(kinds(plan_of({output})), expected) << ir::to_string({{output}});
  }
}

TEST_F(Compiling, ChoosesAMatmulProgramByShape) {
  const auto program = [&](int64_t rows, int64_t depth, int64_t columns) {
    return plan_of({matmul(input({rows, depth}), input({depth, columns}))}).programs.at(0).name;
  };
  EXPECT_THAT(program(2048, 2048, 2048), StartsWith("matmul_packed"));
  EXPECT_THAT(program(64, 65536, 64), StartsWith("matmul_split_k"));
  EXPECT_THAT(program(32, 128, 64), StartsWith("matmul_small_output"));
  EXPECT_THAT(program(1, 1024, 1024), StartsWith("reduce"));
}

TEST_F(Compiling, ChecksNoEdgesWhereTilesFitEvenly) {
  const auto shader = [&](int64_t size) {
    return sources(plan_of({matmul(input({size, size}), input({size, size}))}));
  };
  const auto stores = [](const std::string& text) { return text.substr(text.rfind("Barrier")); };
  EXPECT_THAT(shader(2048), Not(HasSubstr("select(")));
  EXPECT_THAT(stores(shader(2048)), Not(HasSubstr("if ")));
  EXPECT_THAT(shader(2047), HasSubstr("select("));
  EXPECT_THAT(stores(shader(2047)), HasSubstr("if "));
}

TEST_F(Compiling, ConvolutionsPassChannelsLast) {
  std::string listing;
  const auto keep_schedule = [&](const ir::Graph& graph, const schedule::Schedule& schedule) {
    if (listing.empty()) listing = to_string(schedule, graph);
  };
  const Value y = conv_layer(conv_layer(input({8, 3, 56, 56}), 16), 64);
  compile({{y}}, {}, {.on_schedule = keep_schedule});
  EXPECT_THAT(listing, HasSubstr("in order [0, 2, 3, 1]\nmatmul"));
}

TEST_F(Compiling, WorkOnWeightsRunsOnceAtLoad) {
  const Compilation compilation = compile({{conv_layer(input({8, 8, 56, 56}), 64)}}, {});
  ASSERT_EQ(compilation.constants.size(), 1);
  EXPECT_EQ(count_slots(compilation.constants[0].plan, SlotKind::Weight), 2);
  EXPECT_EQ(count_slots(compilation.plan, SlotKind::Folded), 1);
  EXPECT_EQ(count_slots(compilation.plan, SlotKind::Weight), 1);

  const Value outer = mul(weight({4096, 1}), weight({4096}));
  EXPECT_TRUE(compile({{add(outer, input({4096}))}}, {}).constants.empty());
}

TEST_F(Compiling, LayersShareProgramsAndBuffers) {
  Value x = input({2048, 256});
  for (int layer = 0; layer < 6; ++layer) x = relu(matmul(x, weight({256, 256})));
  const plan::Plan plan = plan_of({x});
  EXPECT_EQ(plan.dispatches.size(), 6);
  EXPECT_EQ(plan.programs.size(), 1);
  EXPECT_EQ(count_slots(plan, SlotKind::Scratch), 2);
  EXPECT_TRUE(plan.live_bytes == Dims(6, 2 * 2048 * 256 * 4));
}

TEST_F(Compiling, AMatrixThatIsMostOfTheWeightsIsNotCopied) {
  const auto folded_count = [&](int64_t outputs) {
    const Value matrix = swap_axes(ir::weight(0, DType::F32, {outputs, 4096}), 0, 1);
    return compile({{matmul(input({1, 4096}), matrix)}}, {}).constants.size();
  };
  EXPECT_EQ(folded_count(256), 1);
  EXPECT_EQ(folded_count(4096), 0);
}

TEST_F(Compiling, ANodeIsNamedOnlyByTheKernelThatDoesItsWork) {
  ir::Graph graph;
  const Value pooled = pool(Op::Max, input({1, 8, 4, 4}), {2, 2}, {.strides = {2, 2}});
  graph.sources.attribute(pooled, {"pool"});
  graph.outputs = {matmul(ir::reshape(pooled, {1, 32}), input({32, 10}))};
  graph.sources.attribute(graph.outputs[0], {"dense"});
  const plan::Plan plan = compile(graph, {}).plan;
  ASSERT_EQ(plan.dispatches.size(), 2);
  EXPECT_THAT(plan.dispatches[0].sources, ElementsAre("pool"));
  EXPECT_THAT(plan.dispatches[1].sources, ElementsAre("dense"));
}

TEST_F(Compiling, AResidualSumOverwritesItsOperand) {
  const Value w = input({256, 256});
  const Value skip = matmul(input({2048, 256}), w);
  const Value branch = matmul(skip, w);
  const plan::Plan plan = plan_of({matmul(add(matmul(branch, w), skip), w)});
  ASSERT_EQ(plan.dispatches.size(), 4);
  EXPECT_EQ(plan.dispatches[2].writes.at(0).slot, plan.dispatches[0].writes.at(0).slot);
  EXPECT_EQ(count_slots(plan, SlotKind::Scratch), 2);
}

TEST_F(Compiling, ADonatedInputHoldsItsResult) {
  const plan::Plan plan =
      compile({.outputs = {add(input({64}), 1)}, .donations = {{0, 0}}}, {}).plan;
  ASSERT_EQ(plan.slots.size(), 1);
  EXPECT_TRUE(plan.slots[0].kind == SlotKind::Input);
  EXPECT_THAT(plan.programs.at(0).writes, ElementsAre(true));
}

TEST_F(Compiling, SizesAreUniformsAndTheirNamesStayOutOfShaders) {
  const plan::Plan plan = plan_of({softmax(input({3, length_}), {-1})});
  EXPECT_THAT(plan.dispatches.at(0).uniforms, Contains(length_));
  EXPECT_THAT(sources(plan), Not(HasSubstr("length")));
}

TEST_F(Compiling, FoldsGridsBeyondTheLimit) {
  const Dim count = Dim::size("count", {1, int64_t{1} << 28});
  const Target target{.max_binding_bytes = int64_t{1} << 31};
  const plan::Plan plan = plan_of({exp(input({count}))}, target);
  for (const int64_t value : {1, 65535 * 256 + 1, 1 << 28}) {
    int64_t groups = 1;
    for (const Dim& axis : plan.dispatches.at(0).workgroups) {
      EXPECT_LE(axis.evaluate({{"count", value}}), target.max_workgroups_per_axis);
      groups *= axis.evaluate({{"count", value}});
    }
    EXPECT_GE(groups * target.max_workgroup_threads, value);
  }
}

TEST_F(Compiling, OnlyIndicesThatMayBeOutOfRangeAreChecked) {
  const Value table = input({100, 8});
  ir::Graph graph{{ir::gather(table, arguments_.input({5}, DType::I64), 0)}};
  graph.sources.attribute(graph.outputs[0], {"embedding"});
  EXPECT_THAT(compile(graph, {}).plan.faults, ElementsAre(StartsWith("embedding: gather:")));
  EXPECT_TRUE(plan_of({ir::gather(table, ir::iota({50}, 0, DType::I64), 0)}).faults.empty());
}

TEST_F(Compiling, ShadersDoNotDependOnAddresses) {
  const auto generate = [&] {
    arguments_ = {};
    const Value y = conv_layer(conv_layer(input({length_, 3, 9, 9}), 8), 8, 8);
    return sources(plan_of({softmax(y, {1}), mean(y, {2, 3}, false)}));
  };
  const std::string first = generate();
  Values in_the_freed_places;
  for (int i = 0; i < 100; ++i) in_the_freed_places.push_back(ir::full({}, i));
  EXPECT_EQ(generate(), first);
}

TEST_F(Compiling, AGraphMayBeVeryDeep) {
  constexpr int kDepth = 100'000;
  Value x = input({3});
  for (int i = 0; i < kDepth; ++i) x = ops::apply(Op::Abs, {x});
  const plan::Plan plan = compile({{x}}, {}).plan;
  EXPECT_LT(plan.dispatches.size(), kDepth / 50);
  EXPECT_LE(plan.programs.size(), 3);  // The first piece, those in place, and the last.
}

/// Each of these steps reads its input twice, or at a position that names the one before twice.
TEST_F(Compiling, CodeDoesNotDoubleWithEachStepOfAChain) {
  const std::vector<std::function<Value(const Value&, int)>> steps{
      [](const Value& x, int i) {
        const int64_t shift = int64_t{1} << i % 12;
        return add(x, ir::pad(narrow(x, 1, 0, x->dim(1) - shift), {0, shift}, {0, 0}, 0));
      },
      [](const Value& x, int) { return ir::reshape(swap_axes(x, 0, 1), x->shape()); },
      [](const Value& x, int) {
        return ir::concat({narrow(x, 1, 5, x->dim(1) - 5), narrow(x, 1, 0, 5)}, 1);
      },
  };
  for (const auto& step : steps) {
    for (Value x : {input({3, 5000}), matmul(input({3, 4}), input({4, 5000}))}) {
      for (int i = 0; i < 48; ++i) x = ops::apply(Op::Abs, {step(x, i)});
      for (const plan::Program& program : plan_of({x}).programs) {
        EXPECT_LT(program.source.size(), 100'000) << program.name;
      }
    }
  }
}

}  // namespace
}  // namespace weft::compiler
