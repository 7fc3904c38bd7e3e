// What keeps the compiler's work in proportion to a graph. bench/scaling.py measures the time.
#include <gmock/gmock.h>

#include "graph/ops/composites.h"
#include "support/arguments.h"

namespace weft::compiler {
namespace {

TEST(Proportion, LookupsThatCanFailShareTheirPrograms) {
  const auto programs = [](int layers, const Target& target) {
    testing::Arguments arguments;
    ir::Value x = arguments.input({4, 8});
    for (int i = 0; i < layers; ++i) {
      const ir::Value indices = arguments.input({4}, DType::I32);
      x = ir::materialise(ops::add(x, ir::gather(arguments.weight({16, 8}), indices, 0)));
    }
    return compile({{x}}, target).plan.programs.size();
  };
  EXPECT_EQ(programs(100, {}), 1);
  EXPECT_LT(programs(100, {.language = Language::Glsl, .has_compute = false}), 10);
}

TEST(Proportion, FoldedConstantsDoNotEachRepeatALongChainOfWeights) {
  constexpr int kLinks = 400;
  testing::Arguments arguments;
  ir::Value x = arguments.input({4});
  ir::Value derived = arguments.weight({4});
  for (int i = 0; i < kLinks; ++i) {
    derived = ops::apply(ir::Op::Neg, {ops::apply(ir::Op::Abs, {derived})});
    x = ops::add(x, derived);
  }
  size_t nodes = 0;
  for (const plan::Constant& constant : compile({{x}}, {}).constants) {
    nodes +=
        ir::topological_order({std::static_pointer_cast<const ir::Node>(constant.identity)}).size();
  }
  EXPECT_LT(nodes, 10 * kLinks);
}

TEST(Proportion, ATemplateDoesNotInlineAConcatOfConcats) {
  const auto shader_bytes = [](int levels, const Target& target) {
    testing::Arguments arguments;
    ir::Value x = arguments.input({5});
    const ir::Value other = arguments.input({2});
    for (int level = 0; level < levels; ++level) x = ir::concat({x, other, x, other, x}, 0);
    size_t bytes = 0;
    for (const plan::Program& program :
         compile({{ir::scan(ir::Op::Add, x, 0)}}, target).plan.programs) {
      if (!program.name.starts_with("map")) bytes = std::max(bytes, program.source.size());
    }
    return bytes;
  };
  for (const Target& target : {Target{}, {.language = Language::Glsl, .has_compute = false}}) {
    EXPECT_LE(shader_bytes(3, target), shader_bytes(1, target) * 2);
  }
}

TEST(Proportion, ALongChainOfWeightsIsOneFoldedConstant) {
  testing::Arguments arguments;
  ir::Value derived = arguments.weight({4});
  for (int i = 0; i < 400; ++i) derived = ops::mul(ops::add(derived, 1), derived);
  const Compilation compilation = compile({{ops::add(arguments.input({4}), derived)}}, {});
  EXPECT_EQ(compilation.constants.size(), 1);
  EXPECT_EQ(compilation.plan.dispatches.size(), 1);
}

}  // namespace
}  // namespace weft::compiler
