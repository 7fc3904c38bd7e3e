#include "compiler/select/select.h"

#include <fmt/format.h>
#include <algorithm>
#include <bit>

#include "base/math.h"
#include "base/sort.h"
#include "base/text.h"
#include "compiler/select/algorithm.h"
#include "compiler/select/reshapes.h"
#include "graph/ops/decompose.h"
#include "graph/ops/update.h"

namespace weft::selection {
namespace {

/// For a composite whose algorithms are all graphs of simpler ops.
void decompositions(Problem& problem) {
  const Value& node = problem.node;
  problem.set_key(ir::info(node->op()).name, {node->element_count().typical(),
                                              node->inputs().back()->element_count().typical()});
  for (ops::Decomposition& each : ops::decompositions(node)) {
    problem.offer(std::string(each.name), kAlternative, std::move(each.build));
  }
}

void copying_update(Problem& problem) {
  if (problem.node->property<ops::UpdateMode>() != ops::UpdateMode::InPlace)
    decompositions(problem);
}

/// A tree of narrow concats can be cut to fit the binding budget; one wide concat cannot.
void nested_concat(Problem& problem) {
  const int widest = std::clamp(problem.target.max_storage_buffers - 2, 2, 16);
  const Value& node = problem.node;
  if (std::ssize(node->inputs()) <= widest) return;
  problem.offer("nested", kRequired, [&node, widest] {
    const ir::Values& pieces = node->inputs();
    ir::Values runs;
    for (auto first = pieces.begin(); first != pieces.end();) {
      const auto last = std::ranges::next(first, widest, pieces.end());
      runs.push_back(ir::concat({first, last}, node->axis()));
      first = last;
    }
    return ir::concat(runs, node->axis());
  });
}

struct Algorithm {
  Op op;
  void (*offer)(Problem&);
};

/// Among candidates of equal cost, the earlier one wins.
constexpr Algorithm kAlgorithms[] = {
    {Op::MatMul, batch_as_rows},        {Op::MatMul, integers_as_bytes},
    {Op::MatMul, integers_as_floats},   {Op::MatMul, quantised_matmul},
    {Op::MatMul, tiled_gemm},           {Op::MatMul, register_gemm},
    {Op::MatMul, matmul_as_reduction},  {Op::Conv, winograd},
    {Op::Conv, packed_implicit_gemm},   {Op::Conv, implicit_gemm},
    {Op::Attention, grouped_heads},     {Op::Attention, flash_attention},
    {Op::Attention, unfused_attention}, {Op::Reduce, two_pass_reduction},
    {Op::Reduce, one_pass_reduction},   {Op::Scan, two_pass_scan},
    {Op::Scan, one_pass_scan},          {Op::Recurrence, two_pass_scan},
    {Op::Recurrence, one_pass_scan},    {Op::ArgSort, sorting_network},
    {Op::ArgSort, decompositions},      {Op::Scatter, scatter_in_workgroups},
    {Op::Scatter, scatter_by_segments}, {Op::Scatter, decompositions},
    {Op::Softmax, decompositions},      {Op::Normalise, decompositions},
    {Op::Rotary, decompositions},       {Op::Update, copying_update},
    {Op::Concat, nested_concat},        {Op::Rnn, rnn_kernels},
};

/// Records decisions on the outermost nodes of a replacement that will be kernels of their own, so
/// that the tuner knows which dispatches to time.
class DecisionMarker {
 public:
  DecisionMarker(const ir::Node& replaced, std::vector<Decision> decisions)
      : decisions_(std::move(decisions)) {
    // An algorithm may look through one broadcast of an operand, but no further.
    for (const Value& operand : replaced.inputs()) {
      for (const Value& old : {operand, ir::unbroadcast(operand)}) marked_[old.get()] = old;
    }
  }

  Value mark(const Value& node) {
    if (const auto known = marked_.find(node.get()); known != marked_.end()) return known->second;
    constexpr Op kAnchors[] = {Op::MatMul,         Op::Conv,       Op::Attention, Op::Reduce,
                               Op::Scan,           Op::Recurrence, Op::Rnn,       Op::SortStages,
                               Op::ReduceSegments, Op::Scatter};
    if (std::ranges::count(kAnchors, node->op()) > 0) {
      return marked_[node.get()] = with_choice(node, {choice_of(*node).kernel, decisions_});
    }
    ir::Values inputs;
    for (const Value& input : node->inputs()) inputs.push_back(mark(input));
    return marked_[node.get()] = ir::with_inputs(node, std::move(inputs));
  }

 private:
  std::vector<Decision> decisions_;
  ir::NodeMap<Value> marked_;
};

Value select_for(const Value& node, const Target& target, const Options& options,
                 ir::Strides& strides) {
  if (choice_of(*node).kernel.index() != 0) return nullptr;
  Problem problem{node, target, options, strides};
  std::vector<Candidate>& candidates = problem.candidates;
  const auto is_settled = [&] {
    return !candidates.empty() && candidates.back().cost == kRequired;
  };
  for (const auto& [op, offer] : kAlgorithms) {
    if (op == node->op() && !is_settled()) offer(problem);
  }
  if (candidates.empty()) return nullptr;
  // Work at load time is not timed, and its constants are shared by every round of tuning.
  const bool is_tunable = candidates.size() > 1 && !is_settled() && !node->known_at_load();
  sort_by(candidates, std::less{}, &Candidate::cost);

  std::vector<Decision> decisions = choice_of(*node).decisions;
  size_t taken = 0;
  if (is_tunable) {
    std::vector<std::string> names;
    for (Candidate& candidate : candidates) names.push_back(std::move(candidate.name));
    taken = decisions.emplace_back(decide(problem.key, std::move(names), options.winners)).taken;
  }
  const Value result = candidates[taken].build();
  return decisions.empty() ? result : DecisionMarker(*node, std::move(decisions)).mark(result);
}

}  // namespace

void Problem::set_key(std::string_view work, std::initializer_list<int64_t> sizes) {
  // Sizes that differ by an eighth can already want different tiles.
  const auto bucket = [](int64_t size) {
    constexpr uint64_t kStepsPerOctave = 8;
    const uint64_t step = std::bit_floor(static_cast<uint64_t>(size)) / kStepsPerOctave;
    return std::to_string(round_up(size, std::max<int64_t>(static_cast<int64_t>(step), 1)));
  };
  key = fmt::format("{} {}", work, join(sizes, "x", bucket));
}

bool Problem::allows_tensor_cores(DType dtype, const Dim& depth) const {
  // Weights are prepared exactly, and rounded once at the end.
  const bool may_round = options.half_operands && dtype == DType::F32 &&
                         is_deep_enough_to_round(depth) && !node->known_at_load();
  return !kIsCoreModule && target.matrix && (dtype == DType::F16 || may_round);
}

std::vector<ir::Rule> rules(const Target& target, const Options& options) {
  const auto strides = std::make_shared<ir::Strides>();
  const auto select = [target, strides,
                       shared = std::make_shared<const Options>(options)](const ir::Match& match) {
    return select_for(match.root(), target, *shared, *strides);
  };
  std::vector<ir::Rule> rules;
  if (target.has_compute) rules.push_back(delay_scattering_reshapes(strides));
  for (const Algorithm& algorithm : kAlgorithms) {
    if (!rules.empty() && rules.back().pattern.op() == algorithm.op) continue;
    rules.push_back(ir::rule(ir::info(algorithm.op).name, ir::Pattern(algorithm.op), select));
  }
  return rules;
}

}  // namespace weft::selection
