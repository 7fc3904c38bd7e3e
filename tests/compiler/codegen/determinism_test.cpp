// Work that other libraries leave to the order in which threads happen to run.
#include <algorithm>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/gradient/gradient.h"
#include "graph/ops/scatter.h"
#include "support/arguments.h"

namespace weft::testing {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// Sums of many inexact terms, each of which would show another order in its last bits.
ir::Graph order_sensitive_graph(Arguments& arguments) {
  const auto input = [&](const Dims& shape) { return arguments.input(shape); };
  const auto repeated_indices = [&](const Dims& shape) {
    return arguments.input(shape, DType::I32, {Spread::Coarse});
  };
  const Values x{input({9, 2051}), input({2051, 11}), input({140'001}), input({2, 37, 8}),
                 input({5}),       input({300}),      input({5, 8}),    input({8, 12})};
  const Value embedded = ir::gather(x[6], repeated_indices({90}), 0);
  const Value logits = matmul(embedded, x[7]);
  Values outputs = gradient::backpropagate({logits}, {input(logits->shape())}, {x[6], x[7]});
  outputs.insert(outputs.end(), {matmul(x[0], x[1]), reduce(Op::Add, x[2], {0}, true),
                                 ir::scan(Op::Add, x[5], 0), attention({x[3], x[3], x[3]}),
                                 scatter_elements(x[4], repeated_indices({300}), x[5], 0, Op::Add),
                                 // Neighbouring threads share the words of this one.
                                 ir::cast(swap_axes(x[0], 0, 1), DType::F16)});
  return {outputs};
}

TEST(Determinism, EachCompilationRunAndDeviceInstanceGivesTheSameBits) {
  const compiler::Options options{
      .tuning = {.matmul = selection::MatmulChoice{selection::MatmulTiling{4, 4, 1, 1, 16, 2}, 3},
                 .attention = selection::AttentionTiling{2, 2}}};
  for (const TestDevice& device : TestDevice::all()) {
    SCOPED_TRACE(device.backend());
    // Each graph is built anew, so that its nodes lie elsewhere in memory.
    const auto run_on = [&](const TestDevice& instance) {
      Arguments arguments;
      const ir::Graph graph = order_sensitive_graph(arguments);
      return arguments.run(instance, compiler::compile(graph, instance.target(), options));
    };
    const std::vector<Array> first = run_on(device);
    const TestDevice other(device.backend());
    for (const TestDevice* instance : {&device, &device, &other}) {
      const std::vector<Array> again = run_on(*instance);
      for (size_t i = 0; i < first.size(); ++i) {
        EXPECT_TRUE(std::ranges::equal(again[i].bytes(), first[i].bytes())) << "output " << i;
      }
    }
  }
}

}  // namespace
}  // namespace weft::testing
