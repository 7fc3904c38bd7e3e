#include "compiler/compile.h"

#include <algorithm>

#include "base/os/platform.h"
#include "compiler/assemble.h"
#include "compiler/constants.h"
#include "compiler/index_checks.h"
#include "compiler/select/select.h"
#include "graph/ir/primitives.h"
#include "graph/ir/rewrite.h"
#include "graph/ir/simplify.h"
#include "graph/ir/verify.h"
#include "graph/ops/decompose.h"
#include "graph/ops/linear.h"
#include "graph/ops/recognise.h"

namespace weft::compiler {
namespace {

struct Pass {
  std::string_view name;
  std::function<ir::Graph(const ir::Graph&)> run;
  bool applies = true;
};

/// A pass that applies `rules` and simplifies their results.
auto rewriting(const std::vector<ir::Rule>& rules) {
  return [set = ir::RuleSet{ir::view_rules(), ir::exact_rules(), ir::rounding_rules(), rules}](
             const ir::Graph& graph) { return ir::rewrite(graph, set); };
}

bool has_op(const ir::Graph& graph, ir::Op op) {
  return std::ranges::count(ir::topological_order(graph.outputs), op, &ir::Node::op) > 0;
}

plan::Plan make_plan(ir::Graph graph, const Target& target, const Options& options) {
  for (ir::Value& output : graph.outputs) {
    if (!target.has_compute && output->op() == ir::Op::MatMul) output = ir::materialise(output);
  }
  const schedule::Schedule schedule =
      schedule::make_schedule(graph, target, options.fuse, options.precision);
  if (!kIsBrowser && options.verify) schedule::verify(schedule, target);
  if (options.on_schedule) options.on_schedule(graph, schedule);
  return assemble(graph, schedule, target, options);
}

/// Weights are prepared exactly, and rounded once at the end.
plan::Plan make_constant_plan(const Fold& fold, const Target& target, Options options) {
  options.precision = Precision::F32;
  ir::Graph graph{{fold.value}};
  std::vector<std::string> faults;
  if (!kIsCoreModule && !target.has_compute && fold.range_check) {
    graph = compute_fault_word(graph, faults);
    graph = rewriting(selection::rules(target, options.tuning))(graph);
  }
  plan::Plan plan = make_plan(graph, target, options);
  if (!faults.empty()) report_through_last_output(plan, std::move(faults));
  if (fold.range_check) {
    std::ranges::replace(plan.faults, fault_message(fold.range_check, {}), fold.error_message);
  }
  return plan;
}

}  // namespace

Compilation compile(const ir::Graph& graph, const Target& target, Options options) {
  if (options.precision == Precision::F16) options.tuning.half_operands = true;
  std::vector<Fold> folds;
  std::vector<std::string> faults;
  const std::vector<ir::Rule> selecting = selection::rules(target, options.tuning);
  std::vector<ir::Rule> expanding = selecting;
  expanding.push_back(
      ir::rule("dequantise", ir::Pattern(ir::Op::Dequantise),
               [](const ir::Match& match) { return ops::decompose(match.root()); }));
  const auto select = rewriting(selecting);
  const std::vector<Pass> passes{
      {"input", [](const ir::Graph& input) { return input; }},
      {"simplify", rewriting({})},
      {"recognise softmax", rewriting(ops::softmax_rules()), options.fuse},
      {"recognise attention", rewriting(ops::attention_rules()), options.fuse},
      {"fold into convolutions", rewriting(ops::convolution_folding_rules()), options.fuse},
      {"merge sibling products", ops::merge_sibling_matmuls, options.fuse},
      {"select", select},
      {"expand dequantisation", rewriting(expanding), has_op(graph, ir::Op::Dequantise)},
      {"check indices",
       [&](const ir::Graph& input) {
         return kIsCoreModule ? input : select(compute_fault_word(input, faults));
       },
       !target.has_compute},
      {"fold constants",
       [&](const ir::Graph& input) { return fold_constants(input, options.precision, folds); }},
  };
  ir::Graph current = graph;
  for (const Pass& pass : passes) {
    if (!pass.applies) continue;
    current = pass.run(current);
    if (!kIsBrowser && options.verify) ir::verify(current);
    if (options.on_pass) options.on_pass(pass.name, current);
  }

  Compilation compilation{make_plan(current, target, options)};
  if (!faults.empty()) report_through_last_output(compilation.plan, std::move(faults));
  for (const Fold& fold : folds) {
    compilation.constants.push_back({fold.value, make_constant_plan(fold, target, options)});
  }
  return compilation;
}

}  // namespace weft::compiler
