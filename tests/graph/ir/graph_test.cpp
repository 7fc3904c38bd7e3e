// Nodes, their constructors and verifier, patterns, and source names.
#include <gmock/gmock.h>

#include "graph/ir/primitives.h"
#include "graph/ir/print.h"
#include "graph/ir/rewrite.h"
#include "graph/ir/simplify.h"
#include "graph/ir/verify.h"
#include "support/errors.h"

namespace weft::ir {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;

class Graphs : public ::testing::Test {
 protected:
  static Value op(Op op, Values inputs) { return elementwise(op, std::move(inputs)); }

  Value x_ = input(0, DType::F32, {2, 3});
  Value y_ = input(1, DType::F32, {2, 3});
};

TEST_F(Graphs, EqualStructureIsOneNode) {
  EXPECT_TRUE(op(Op::Add, {x_, y_}) == op(Op::Add, {input(0, DType::F32, {2, 3}), y_}));
  EXPECT_FALSE(op(Op::Sub, {x_, y_}) == op(Op::Sub, {y_, x_}));
  EXPECT_FALSE(reduce(Op::Add, x_, {0}) == reduce(Op::Max, x_, {0}));
  EXPECT_FALSE(full({}, 0.0) == full({}, -0.0));
  EXPECT_FALSE(x_ == weight(0, DType::F32, {2, 3}));

  const std::weak_ptr<const Node> dropped = op(Op::Exp, {x_});
  EXPECT_TRUE(dropped.expired());
}

TEST_F(Graphs, RangesAllowForWrapping) {
  const Value steps = iota({100}, 0, DType::I8);
  EXPECT_TRUE(op(Op::Sub, {steps, full_like(steps, 5)})->range() == (Interval{-5, 94}));
  EXPECT_TRUE(op(Op::Add, {steps, steps})->range() == range_of(DType::I8));
  EXPECT_TRUE(pad(steps, {1}, {0}, -7)->range() == (Interval{-7, 99}));
  EXPECT_TRUE(scan(Op::Add, steps, 0)->range() == range_of(DType::I8));
}

TEST_F(Graphs, ConstructorsNameTheOpAndTheShapes) {
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { reshape(x_, {4}); }, "reshape: float32[2, 3] cannot take the shape [4]"},
      {[&] { permute(x_, {0, 0}); }, "permute: [0, 0] are not distinct axes of float32[2, 3]"},
      {[&] { expand(x_, {4, 3}); }, "expand: float32[2, 3] does not broadcast to [4, 3]"},
      {[&] { slice(x_, {0, 1}, {1, 2}, {2, 2}); }, "slice: index 3 is outside axis 1"},
      {[&] { pad(x_, {1}, {1}, 0); }, "pad: float32[2, 3] needs 2 values"},
      {[&] { concat({x_, reshape(y_, {3, 2})}, 0); }, "float32[3, 2] do not join along axis 0"},
      {[&] { window(x_, {1}, {2}, {1}, {3}); }, "a window that spans 4 does not fit axis 1"},
      {[&] { gather(x_, y_, 0); }, "gather: indices must be integers"},
      {[&] { op(Op::Not, {x_}); }, "not: not defined for float32[2, 3]"},
      {[&] { op(Op::Add, {x_, cast(y_, DType::I32)}); }, "float32[2, 3], int32[2, 3] do not match"},
      {[&] { input(0, DType::F32, {-1}); }, "shape [-1] has a negative extent"},
  };
  for (const auto& [action, message] : cases) EXPECT_THAT(error_of(action), HasSubstr(message));
}

TEST_F(Graphs, TheVerifierRejectsMalformedNodes) {
  const Values malformed{
      Node::make(Op::Add, DType::F32, {2, 3}, {x_}),
      Node::make(Op::Add, DType::F32, {3, 2}, {x_, y_}),
      Node::make(Op::Less, DType::F32, {2, 3}, {x_, y_}),
      Node::make(Op::Reshape, DType::F32, {7}, {x_}),
      Node::make(Op::Permute, DType::F32, {2, 3}, {x_}, {.axes = {1, 0}}),
      Node::make(Op::MatMul, DType::F32, {2, 3}, {x_, y_}),
      Node::make(Op::Const, DType::F32, {}, {}, {.scalar = 1}),
  };
  for (const Value& node : malformed) {
    EXPECT_THAT(error_of([&] { verify({{node}}); }),
                HasSubstr("malformed " + std::string(info(node->op()).name)));
  }
  const Graph donating{.outputs = {x_}, .donations = {{0, 1}}};
  EXPECT_THAT(error_of([&] { verify(donating); }), HasSubstr("a donation names no output"));
}

TEST_F(Graphs, PatternsCommuteAndBindEachSlotOnce) {
  const Pattern a = Pattern::any(0);
  const Pattern b = Pattern::any(1);
  const RuleSet rules{{rule("cancel", (a + b) - b, a)}};
  const Value sum = op(Op::Add, {x_, y_});
  EXPECT_TRUE(rules.apply(op(Op::Sub, {sum, y_}), {}) == x_);
  EXPECT_TRUE(rules.apply(op(Op::Sub, {sum, x_}), {}) == y_);
  EXPECT_FALSE(rules.apply(op(Op::Sub, {sum, sum}), {}));
  EXPECT_FALSE(rules.apply(op(Op::Sub, {y_, sum}), {}));
}

TEST_F(Graphs, ARuleMustKeepTheType) {
  const RuleSet rules{{rule("shrink", Pattern(Op::Exp), [](const Match&) { return full({}, 1); })}};
  EXPECT_THAT(error_of([&] { rewrite({{op(Op::Exp, {x_})}}, rules); }),
              HasSubstr("rule shrink turned float32[2, 3] into int32[]"));
}

TEST_F(Graphs, SourceNamesSurviveRewrites) {
  const Value negated = op(Op::Neg, {y_});
  const Value sum = op(Op::Add, {x_, negated});
  const Value same = op(Op::Mul, {sum, full_like(sum, 1)});
  Graph graph{{op(Op::Exp, {same})}};
  graph.sources.attribute(negated, {"negate"});
  graph.sources.attribute(sum, {"add"});
  graph.sources.attribute(same, {"scale"});
  graph.sources.attribute(graph.outputs[0], {"exp"});

  EXPECT_EQ(to_string(rewrite(graph, {exact_rules()})),
            "%0: float32[2, 3] = input #0\n"
            "%1: float32[2, 3] = input #1\n"
            "%2: float32[2, 3] = sub(%0, %1)  # negate, add, scale\n"
            "%3: float32[2, 3] = exp(%2)  # exp\n"
            "return %3\n");
  EXPECT_THAT(graph.sources.of(*sum), ElementsAre("add"));
}

}  // namespace
}  // namespace weft::ir
