// WEFT_FIRST_SEED and WEFT_SEEDS choose other graphs, or more of them.
#include "compile/random_graph.h"

#include <cstdlib>

#include "ir/print.h"
#include "support/spirv.h"

namespace weft::testing {
namespace {

uint64_t setting(const char* name, uint64_t absent) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : absent;
}

void for_each_graph(uint64_t count, const std::function<void(const RandomGraph&, uint64_t)>& test) {
  const uint64_t first = setting("WEFT_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("WEFT_SEEDS", count); ++seed) {
    const RandomGraph example = random_graph(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + to_string(example.graph));
    EXPECT_NO_THROW(test(example, seed));
  }
}

/// Left to the heuristics, products this small would seldom be tiled, and never split.
compile::Options options_for(uint64_t seed) {
  compile::Options options{.fuse = seed % 16 != 1, .verify = true};
  if (seed % 2 == 0) {
    const int slices = seed % 4 == 0 ? 2 : 1;
    options.tuning = {
        .matmul = codegen::MatmulChoice{codegen::MatmulTiling{2, 2, 1, 1, 4 * slices, slices},
                                        seed % 3 == 0 ? 2 : 1},
        .attention = codegen::AttentionTiling{2, 2}};
  }
  return options;
}

TEST(RandomGraphs, PassEveryVerifier) {
  for_each_graph(200, [](const RandomGraph& example, uint64_t seed) {
    const Target target{.max_storage_buffers = seed % 5 == 0 ? 16 : 8};
    compile::compile(example.graph, target, options_for(seed));
  });
}

TEST(RandomGraphs, GiveValidSpirv) {
  for_each_graph(40, [](const RandomGraph& example, uint64_t seed) {
    const compile::Compilation compilation =
        compile::compile(example.graph, {.language = Language::SpirV}, options_for(seed));
    for (const plan::Program& program : compilation.plan.programs) {
      EXPECT_TRUE(is_valid_spirv(program.source)) << program.name;
    }
  });
}

TEST(RandomGraphs, AgreeWithTheReference) {
  for_each_graph(12, [](const RandomGraph& example, uint64_t seed) {
    EXPECT_TRUE(example.arguments.device_agrees(example.graph, options_for(seed), 1e-4));
  });
}

}  // namespace
}  // namespace weft::testing
