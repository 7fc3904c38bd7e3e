// docs/development.md lists the environment variables that choose other graphs, or more of them.
#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>
#include <map>
#include <set>

#include "compiler/random/as_code.h"
#include "compiler/random/shrink.h"
#include "support/environment.h"
#include "support/spirv.h"

namespace weft::testing {
namespace {

using ir::Op;

/// A way to compile. It may ask less of a device than that can do, but never more.
struct Setting {
  std::string_view name;
  void (*apply)(uint64_t seed, Target& target, compiler::Options& options);
};

/// Left to the heuristics, products this small would seldom be tiled, and never split.
void force_tilings(uint64_t seed, Target& target, compiler::Options& options) {
  const int slices = seed % 7 < 3 ? 2 : 1;
  target.has_fast_shared_memory = target.has_compute;
  options.tuning = {
      .matmul = selection::MatmulChoice{selection::MatmulTiling{2, 2, 1, 1, 4 * slices, slices},
                                        seed % 11 < 4 ? 2 : 1},
      .attention = selection::AttentionTiling{2, 2}};
}

/// WebGPU's default limits, and the planes of a phone.
void lower_limits(uint64_t seed, Target& target, compiler::Options& /*options*/) {
  const Target least;
  target.max_storage_buffers = std::min(target.max_storage_buffers, least.max_storage_buffers);
  target.max_planes = std::min(target.max_planes, 1 << seed % 3);
  if (!target.has_compute) return;
  target.max_workgroup_threads = least.max_workgroup_threads;
  target.shared_memory_bytes = least.shared_memory_bytes;
  target.subgroup_size = target.max_subgroup_size = 0;
  target.matrix.reset();
  target.has_many_registers = false;
  target.has_fast_shared_memory = seed % 7 < 4;
}

constexpr std::array kSettings{
    Setting{"fused", [](uint64_t, Target&, compiler::Options&) {}},
    Setting{"unfused", [](uint64_t, Target&, compiler::Options& options) { options.fuse = false; }},
    Setting{"forced tilings", force_tilings},
    Setting{"least limits", lower_limits},
};

compiler::Compilation compile_with(const Setting& setting, uint64_t seed, const ir::Graph& graph,
                                   Target target, Precision precision = Precision::F32) {
  compiler::Options options{.verify = true, .precision = precision};
  setting.apply(seed, target, options);
  return compiler::compile(graph, target, options);
}

struct Verdict {
  enum class Kind : uint8_t { Right, Wrong, Refused, Threw };

  Kind kind = Kind::Right;
  std::string reason;
};

using Check = std::function<::testing::AssertionResult(const RandomGraph&)>;

Verdict judge(const RandomGraph& example, const Check& check) {
  try {
    const ::testing::AssertionResult result = check(example);
    return result ? Verdict() : Verdict{Verdict::Kind::Wrong, result.message()};
  } catch (const Error& error) {
    const bool refused = error.kind() == ErrorKind::Unsupported;
    return {refused ? Verdict::Kind::Refused : Verdict::Kind::Threw, error.what()};
  } catch (const std::exception& error) {
    return {Verdict::Kind::Threw, error.what()};
  }
}

/// A refusal fails the test too: these graphs are within every limit.
Verdict::Kind expect_right(const RandomGraph& example, const Check& check,
                           const std::string& where) {
  const Verdict verdict = judge(example, check);
  if (verdict.kind == Verdict::Kind::Right) return verdict.kind;
  const RandomGraph smallest = shrink(example, [&](const RandomGraph& candidate) {
    return judge(candidate, check).kind == verdict.kind;
  });
  ADD_FAILURE() << where << ": " << judge(smallest, check).reason << "\n" << as_code(smallest);
  return verdict.kind;
}

::testing::AssertionResult agrees(const RandomGraph& example, const std::vector<Array>& actual) {
  const std::vector<Array> expected = example.arguments.evaluate(example.graph.outputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    auto verdict = arrays_close(actual.at(i), expected[i], example.tolerances[i]);
    if (!verdict) return verdict << "\nin output " << i << ", tolerance " << example.tolerances[i];
  }
  return ::testing::AssertionSuccess();
}

std::string where(uint64_t seed, std::string_view device, const Setting& setting) {
  return "seed " + std::to_string(seed) + ", " + std::string(device) + ", " +
         std::string(setting.name);
}

TEST(RandomGraphs, HaveEveryOpAndType) {
  std::set<std::string_view> missing;
  for (int op = 0; op < ir::kOpCount; ++op) missing.insert(ir::info(static_cast<Op>(op)).name);
  for (int type = 0; type <= static_cast<int>(DType::F64); ++type) {
    missing.insert(name_of(static_cast<DType>(type)));
  }
  // The compiler makes most of these. The two recurrences need compute shaders, and are swept.
  for (const Op op : {Op::Custom, Op::Folded, Op::SortStages, Op::ReduceSegments, Op::Transform,
                      Op::WinogradOutput, Op::Rnn, Op::DeltaRule}) {
    missing.erase(ir::info(op).name);
  }
  for (uint64_t seed = 0; seed < 2000 && !missing.empty(); ++seed) {
    for (const ir::Value& node : ir::topological_order(random_graph(seed).graph.outputs)) {
      missing.erase(ir::info(node->op()).name);
      missing.erase(name_of(node->dtype()));
    }
  }
  EXPECT_THAT(missing, ::testing::IsEmpty());
}

TEST(RandomGraphs, PassEveryVerifier) {
  const std::array targets{Target{}, Target{.language = Language::SpirV, .max_storage_buffers = 16},
                           Target{.language = Language::Glsl, .has_compute = false}};
  const Seeds seeds(150);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    const RandomGraph example = random_graph(seed);
    const Setting& setting = kSettings[seed % kSettings.size()];
    const auto compiles = [&](const RandomGraph& each) {
      compile_with(setting, seed, each.graph, targets[seed % targets.size()],
                   seed % 5 < 2 ? Precision::F16 : Precision::F32);
      return ::testing::AssertionSuccess();
    };
    expect_right(example, compiles, where(seed, "no device", setting));
  }
}

TEST(RandomGraphs, GiveValidSpirv) {
  const Seeds seeds(20);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    const Setting& setting = kSettings[seed % kSettings.size()];
    const auto is_valid = [&](const RandomGraph& example) {
      const compiler::Compilation compilation =
          compile_with(setting, seed, example.graph, {.language = Language::SpirV});
      for (const plan::Program& program : compilation.plan.programs) {
        if (auto verdict = is_valid_spirv(program.source); !verdict) return verdict;
      }
      return ::testing::AssertionSuccess();
    };
    expect_right(random_graph(seed), is_valid, where(seed, "no device", setting));
  }
}

TEST(RandomGraphs, AgreeWithTheReference) {
  const bool takes_turns = number_from_environment("WEFT_TAKE_TURNS", 0) != 0;
  const std::vector<TestDevice>& devices = TestDevice::all();
  const size_t pairs = devices.size() * kSettings.size();
  std::map<Verdict::Kind, int> counts;
  const Seeds seeds(3);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    const RandomGraph example = random_graph(seed);
    for (size_t pair = 0; pair < pairs; ++pair) {
      if (takes_turns && pair != seed % pairs) continue;
      const TestDevice& device = devices[pair % devices.size()];
      const Setting& setting = kSettings[pair / devices.size()];
      // So that a crash in a driver can be traced.
      if (takes_turns) std::cout << where(seed, device.backend(), setting) << '\n' << std::flush;
      const auto runs_right = [&](const RandomGraph& each) {
        return agrees(each, each.arguments.run(
                                device, compile_with(setting, seed, each.graph, device.target())));
      };
      ++counts[expect_right(example, runs_right, where(seed, device.backend(), setting))];
    }
  }
  using enum Verdict::Kind;
  std::cout << seeds.end - seeds.first << " graphs: " << counts[Right] << " runs right, "
            << counts[Wrong] << " wrong, " << counts[Refused] << " refused, " << counts[Threw]
            << " other errors\n";
}

TEST(RandomGraphs, ShrinkToWhatFails) {
  const auto nodes_of = [](const RandomGraph& example) {
    return ir::topological_order(example.graph.outputs);
  };
  const auto has_concat = [&](const RandomGraph& example) {
    return std::ranges::count(nodes_of(example), Op::Concat, &ir::Node::op) > 0;
  };
  RandomGraph example;
  for (uint64_t seed = 0; !has_concat(example) || nodes_of(example).size() < 30; ++seed) {
    example = random_graph(seed);
  }
  const RandomGraph smallest = shrink(example, has_concat);
  ASSERT_EQ(smallest.graph.outputs.size(), 1);
  EXPECT_EQ(smallest.graph.outputs[0]->op(), Op::Concat);
  for (const ir::Value& piece : smallest.graph.outputs[0]->inputs()) {
    EXPECT_TRUE(piece->inputs().empty());
  }
  EXPECT_THAT(as_code(smallest), ::testing::HasSubstr(" = Node::make(Op::Concat, DType::"));
}

}  // namespace
}  // namespace weft::testing
