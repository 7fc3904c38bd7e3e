#include "tools/verify/kernel_check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "tools/verify/subgraph.h"

namespace weft::tools::checking {
namespace {

using ir::Op;
using ir::Value;
using Names = ir::Sources::Names;

constexpr double kLargestHalf = 65504;
/// Models mask with -1e9, or with their type's lowest value.
constexpr double kMildestMask = -1e8;

std::string subject_of(const Names& nodes) {
  if (nodes.empty()) return "the preparation of a weight";
  return fmt::format("{} '{}'", nodes.size() == 1 ? "node" : "the fusion of nodes",
                     join(nodes, "', '"));
}

std::vector<Array> elements_of(const std::vector<Observed>& values) {
  std::vector<Array> arrays;
  for (const Observed& value : values) arrays.push_back(value.elements);
  return arrays;
}

/// A recipe's items have no sources of their own.
Names owners_of(const KernelRun& run) {
  Names owners = run.item.sources;
  if (!owners.empty()) return owners;
  for (const Value& node : run.item.nodes) {
    for (const std::string& name : run.sources.of(*node)) {
      if (std::ranges::count(owners, name) == 0) owners.push_back(name);
    }
  }
  return owners;
}

class KernelCheck {
 public:
  KernelCheck(const Examiner& examiner, const KernelRun& run)
      : examiner_(examiner),
        ledger_(examiner.ledger),
        run_(run),
        item_(run.item),
        owners_(owners_of(run)),
        subgraph_(run.item, elements_of(run.inputs), run.sizes) {}

  std::vector<Taint> check() {
    ir::Values written;
    for (const schedule::Write& write : item_.outputs) written.push_back(write.value);
    if (item_.kind == schedule::Kind::Custom) return trace_unchecked(written);
    std::vector<Array> expected;
    try {
      expected = subgraph_.evaluate(
          written, [&](const Value& node, Array& elements) { trace(node, elements); });
    } catch (const Error& error) {
      // An index is out of range, which the normal run will report, or the host has no room.
      if (error.kind() == ErrorKind::Internal) throw;
      return trace_unchecked(written);
    }

    ++ledger_.kernels;
    std::vector<Taint> taints;
    for (size_t i = 0; i < written.size(); ++i) {
      const Array stored = expected[i].astype(run_.outputs[i].dtype());
      trace_store(written[i], stored);
      compare(written[i], run_.outputs[i], stored);
      taints.push_back(states_.at(written[i].get()).taint);
    }
    return taints;
  }

 private:
  struct State {
    Census census;
    Taint taint;
  };

  const Names& names_of(const Value& node) const {
    const Names& own = run_.sources.of(*node);
    return own.empty() ? owners_ : own;
  }

  Finding finding_at(const Names& nodes, FindingKind kind, int64_t count, int64_t elements,
                     std::string_view what) const {
    return {.kind = kind,
            .nodes = nodes,
            .kernel = run_.name,
            .count = count,
            .elements = elements,
            .max_error = HUGE_VAL,
            .message = fmt::format("{} {} in {} of {} elements (kernel {})", subject_of(nodes),
                                   what, count, elements, run_.name)};
  }

  // ---- Infinities and NaNs ----

  /// Whether the node turns what is a mask already, or a logarithm's zero, into minus infinity.
  bool makes_mask(const ir::Node& node, const Census& census) const {
    if (census.plus_infinities > 0) return false;
    if (node.op() == Op::Log) return true;
    if (node.op() != Op::Add && node.op() != Op::Sub && node.op() != Op::Cast) return false;
    return std::ranges::any_of(node.inputs(), [&](const Value& input) {
      return states_.at(input.get()).census.lowest <= kMildestMask;
    });
  }

  /// What `node` inherits from its inputs, and what it makes that they lack.
  Taint derive_taint(const Value& node, const Census& census, int64_t elements) {
    Taint taint;
    bool had_nan = false;
    bool had_infinity = false;
    for (const Value& input : node->inputs()) {
      const State& given = states_.at(input.get());
      had_nan |= given.census.nans > 0;
      had_infinity |= given.census.infinities() > 0;
      taint.insert(given.taint.begin(), given.taint.end());
    }
    if (node->inputs().empty() || ir::is_view(node->op()) || had_nan) return taint;

    const auto note = [&](FindingKind kind, int64_t count, std::string_view what) {
      const std::string how = fmt::format("{} by {}", what, ir::info(node->op()).name);
      taint.insert(ledger_.note(finding_at(names_of(node), kind, count, elements, how), false));
    };
    if (census.infinities() > 0 && !had_infinity && !makes_mask(*node, census)) {
      note(FindingKind::Overflow, census.infinities(), "makes an infinity");
    }
    if (census.nans > 0) note(FindingKind::NotANumber, census.nans, "makes a NaN");
    return taint;
  }

  void trace(const Value& node, const Array& elements) {
    const Census census(elements);
    const auto input = std::ranges::find(item_.inputs, node);
    Taint taint = input != item_.inputs.end() ? run_.inputs[input - item_.inputs.begin()].taint
                                              : derive_taint(node, census, elements.size());
    // An integer cannot show what it came from. A Bool is how a model tests for it.
    if (census.is_finite() && !is_integer(node->dtype())) taint.clear();
    is_beyond_numbers_ |= census.nans + census.plus_infinities > 0 || !taint.empty();
    states_.insert_or_assign(node.get(), State{census, std::move(taint)});
  }

  /// The reference's other floats keep float32's range, so this overflow always changes the result.
  void trace_store(const Value& node, const Array& stored) {
    State& state = states_.at(node.get());
    const Census census(stored);
    const int64_t count = census.infinities() - state.census.infinities();
    if (count <= 0) return;
    is_beyond_numbers_ = true;
    const bool is_narrowed = stored.dtype() != node->dtype();
    // A float16 model's own mask, added to a score, only just leaves the range.
    const double lowest = state.census.lowest;
    const bool is_mask = lowest <= kMildestMask || (!is_narrowed && lowest >= -2 * kLargestHalf);
    if (is_mask && census.plus_infinities == state.census.plus_infinities) return;
    Finding finding = finding_at(names_of(node), FindingKind::Overflow, count, stored.size(),
                                 fmt::format("overflows {}", name_of(stored.dtype())));
    if (is_narrowed) finding.message += "; use precision f32";
    state.taint.insert(ledger_.note(std::move(finding), true));
  }

  /// Without the reference, only the device's own elements can show an infinity or a NaN.
  std::vector<Taint> trace_unchecked(const ir::Values& written) {
    ++ledger_.unchecked_kernels;
    Taint inherited;
    bool was_finite = true;
    for (const Observed& input : run_.inputs) {
      inherited.insert(input.taint.begin(), input.taint.end());
      was_finite &= Census(input.elements).is_finite();
    }
    std::vector<Taint> taints(written.size(), inherited);
    for (size_t i = 0; i < written.size() && was_finite; ++i) {
      const Census census(run_.outputs[i]);
      const bool has_nan = census.nans > 0;
      if (!has_nan && census.plus_infinities == 0) continue;
      taints[i].insert(ledger_.note(
          finding_at(names_of(written[i]),
                     has_nan ? FindingKind::NotANumber : FindingKind::Overflow,
                     has_nan ? census.nans : census.infinities(), run_.outputs[i].size(),
                     has_nan ? "makes a NaN" : "makes an infinity"),
          false));
    }
    return taints;
  }

  // ---- Divergence ----

  DType rounding_of(DType stored_type) const {
    DType rounding = coarser(DType::F32, stored_type);
    for (const Value& node : item_.nodes) {
      if (node->op() == Op::Cast) rounding = coarser(rounding, node->dtype());
      const bool may_use_matrix_units =
          examiner_.engine.target().matrix &&
          (node->op() == Op::MatMul || node->op() == Op::Attention) &&
          (node->dtype() == DType::F16 || examiner_.options.precision == Precision::F16);
      if (may_use_matrix_units) rounding = coarser(rounding, DType::F16);
    }
    return rounding;
  }

  Comparison judge(const Value& node, const Array& actual, const Array& expected) const {
    // Past an overflow, the order of a sum decides between an infinity and a NaN.
    Comparison comparison(actual, expected, is_beyond_numbers_);
    subgraph_.allow_for_rounding(
        comparison, node, actual.dtype(),
        Tolerance::of(rounding_of(actual.dtype()), examiner_.tolerance_scale));
    return comparison;
  }

  /// Runs the kernel's work up to `node` as a kernel of its own.
  Comparison judge_prefix(const Value& node) const {
    engine::PrepareOptions options = examiner_.options;
    options.on_progress = nullptr;
    const auto executable = examiner_.module.prepare(subgraph_.prefix(node), {}, options);
    return judge(node,
                 examiner_.engine.wait(executable->run(subgraph_.inputs(), run_.sizes)).front(),
                 subgraph_.evaluate({node}).front());
  }

  /// The first source whose result is wrong even without what follows it in the kernel.
  std::optional<std::pair<Names, Comparison>> find_culprit() const {
    ir::Values ends;  // The last work of each source.
    for (const Value& node : item_.nodes) {
      if (node->inputs().empty() || ir::is_view(node->op())) continue;
      if (!ends.empty() && names_of(ends.back()) == names_of(node)) ends.pop_back();
      ends.push_back(node);
    }
    for (const Value& node : ends) {
      try {
        Comparison comparison = judge_prefix(node);
        if (comparison.count() > 0) return std::pair(names_of(node), std::move(comparison));
      } catch (const Error& error) {
        // A value that the kernel never stores may be too large to store.
        if (error.kind() != ErrorKind::Unsupported && error.kind() != ErrorKind::OutOfMemory) throw;
      }
    }
    return std::nullopt;
  }

  void compare(const Value& node, const Array& actual, const Array& expected) {
    ledger_.rounding = coarser(ledger_.rounding, rounding_of(actual.dtype()));
    // A quantised model's steps make its outputs as uncertain as float16 would.
    if (std::ranges::count(item_.nodes, Op::Round, &ir::Node::op) > 0) {
      ledger_.rounding = coarser(ledger_.rounding, DType::F16);
    }
    if (ledger_.is_full()) return;
    const Comparison whole = judge(node, actual, expected);
    if (whole.count() == 0) return;

    const auto [nodes, comparison] =
        (owners_.size() > 1 ? find_culprit() : std::nullopt).value_or(std::pair(owners_, whole));
    Finding finding = finding_at(nodes, FindingKind::Divergence, comparison.count(),
                                 comparison.elements(), "differs from the reference");
    finding.max_error = comparison.max_error();
    finding.message +=
        fmt::format(": by up to {:.3g}, and {:.3g} in relative L2; {}", finding.max_error,
                    comparison.relative_error(), comparison.describe_worst());
    ledger_.note(std::move(finding), true);
  }

  const Examiner& examiner_;
  Ledger& ledger_;
  const KernelRun& run_;
  const schedule::Item& item_;
  Names owners_;  // They answer for the nodes that have no source.
  Subgraph subgraph_;
  ir::NodeMap<State> states_;
  /// Whether the kernel meets anything that is not finite, other than a mask.
  bool is_beyond_numbers_ = false;
};

}  // namespace

std::vector<Taint> check_kernel(const Examiner& examiner, const KernelRun& run) {
  return KernelCheck(examiner, run).check();
}

}  // namespace weft::tools::checking
