#include "compile/compile.h"

#include "codegen/lowering.h"
#include "compile/assemble.h"
#include "compile/constants.h"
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
  bool fuses = false;
};

/// Applies `rules`, and simplifies whatever they make.
auto rewriting(const std::vector<ir::Rule>& rules) {
  return [set = ir::RuleSet{ir::view_rules(), ir::exact_rules(), ir::rounding_rules(), rules}](
             const ir::Graph& graph) { return ir::rewrite(graph, set); };
}

plan::Plan make_plan(const ir::Graph& graph, const Target& target, const Options& options) {
  const schedule::Schedule schedule = schedule::make_schedule(graph, target, options.fuse);
  if (options.verify) schedule::verify(schedule, target);
  if (options.trace) options.trace("schedule", to_string(schedule, graph));
  return assemble(graph, schedule, target, options);
}

}  // namespace

Compilation compile(const ir::Graph& graph, const Target& target, const Options& options) {
  ir::Values folded;
  const std::vector<Pass> passes{
      {"input", [](const ir::Graph& input) { return input; }},
      {"simplify", rewriting({})},
      {"recognise softmax", rewriting(ops::softmax_rules()), true},
      {"recognise attention", rewriting(ops::attention_rules()), true},
      {"fold into convolutions", rewriting(ops::convolution_folding_rules()), true},
      {"merge sibling products", ops::merge_sibling_products, true},
      {"lower", rewriting(codegen::lowering_rules(target, options.tuning))},
      {"fold constants", [&](const ir::Graph& input) { return fold_constants(input, folded); }},
  };
  ir::Graph current = graph;
  for (const Pass& pass : passes) {
    if (pass.fuses && !options.fuse) continue;
    current = pass.run(current);
    if (options.verify) ir::verify(current);
    if (options.trace) options.trace(pass.name, to_string(current));
  }

  Compilation compilation{make_plan(current, target, options)};
  Options untraced = options;
  untraced.trace = nullptr;
  for (const ir::Value& value : folded) {
    compilation.constants.push_back({value, make_plan({{value}}, target, untraced)});
  }
  return compilation;
}

}  // namespace weft::compile
