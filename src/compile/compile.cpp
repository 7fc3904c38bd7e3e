#include "compile/compile.h"

#include "codegen/lowering.h"
#include "compile/assemble.h"
#include "compile/constants.h"
#include "compile/index_checks.h"
#include "ir/primitives.h"
#include "ir/print.h"
#include "ir/rewrite.h"
#include "ir/simplify.h"
#include "ir/verify.h"
#include "ops/linear.h"
#include "ops/recognise.h"

namespace weft::compile {
namespace {

struct Pass {
  std::string_view name;
  std::function<ir::Graph(const ir::Graph&)> run;
  bool applies = true;
};

/// Applies `rules`, and simplifies whatever they make.
auto rewriting(const std::vector<ir::Rule>& rules) {
  return [set = ir::RuleSet{ir::view_rules(), ir::exact_rules(), ir::rounding_rules(), rules}](
             const ir::Graph& graph) { return ir::rewrite(graph, set); };
}

plan::Plan make_plan(ir::Graph graph, const Target& target, const Options& options) {
  for (ir::Value& output : graph.outputs) {
    if (!target.has_compute && output->op() == ir::Op::MatMul) output = ir::materialise(output);
  }
  const schedule::Schedule schedule = schedule::make_schedule(graph, target, options.fuse);
  if (options.verify) schedule::verify(schedule, target);
  if (options.trace) options.trace("schedule", to_string(schedule, graph));
  return assemble(graph, schedule, target, options);
}

}  // namespace

Compilation compile(const ir::Graph& graph, const Target& target, const Options& options) {
  ir::Values folded;
  std::vector<std::string> faults;
  const auto lower = rewriting(codegen::lowering_rules(target, options.tuning));
  const std::vector<Pass> passes{
      {"input", [](const ir::Graph& input) { return input; }},
      {"simplify", rewriting({})},
      {"recognise softmax", rewriting(ops::softmax_rules()), options.fuse},
      {"recognise attention", rewriting(ops::attention_rules()), options.fuse},
      {"fold into convolutions", rewriting(ops::convolution_folding_rules()), options.fuse},
      {"merge sibling products", ops::merge_sibling_products, options.fuse},
      {"lower", lower},
      {"check indices",
       [&](const ir::Graph& input) { return lower(compute_fault_word(input, faults)); },
       !target.has_compute},
      {"fold constants", [&](const ir::Graph& input) { return fold_constants(input, folded); }},
  };
  ir::Graph current = graph;
  for (const Pass& pass : passes) {
    if (!pass.applies) continue;
    current = pass.run(current);
    if (options.verify) ir::verify(current);
    if (options.trace) options.trace(pass.name, to_string(current));
  }

  Compilation compilation{make_plan(current, target, options)};
  if (!faults.empty()) report_through_last_output(compilation.plan, std::move(faults));
  Options untraced = options;
  untraced.trace = nullptr;
  for (const ir::Value& value : folded) {
    compilation.constants.push_back({value, make_plan({{value}}, target, untraced)});
  }
  return compilation;
}

}  // namespace weft::compile
