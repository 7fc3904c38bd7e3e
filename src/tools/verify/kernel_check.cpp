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

/// The item's source names, or those of its nodes: items of a constant's plan have none.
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
  KernelCheck(const CheckContext& context, const KernelRun& run)
      : context_(context),
        log_(context.log),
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

    ++log_.kernels;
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
    NonFiniteCounts counts;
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

  /// Whether the node's minus infinities come from an existing mask, or from the logarithm of zero.
  bool makes_mask(const ir::Node& node, const NonFiniteCounts& counts) const {
    if (counts.plus_infinities > 0) return false;
    if (node.op() == Op::Log) return true;
    if (node.op() != Op::Add && node.op() != Op::Sub && node.op() != Op::Cast) return false;
    return std::ranges::any_of(node.inputs(), [&](const Value& input) {
      return states_.at(input.get()).counts.lowest <= kMildestMask;
    });
  }

  /// The taint of the inputs of `node`, plus a finding for any infinity or NaN that `node` creates.
  Taint derive_taint(const Value& node, const NonFiniteCounts& counts, int64_t elements) {
    Taint taint;
    bool had_nan = false;
    bool had_infinity = false;
    for (const Value& input : node->inputs()) {
      const State& given = states_.at(input.get());
      had_nan |= given.counts.nans > 0;
      had_infinity |= given.counts.infinities() > 0;
      taint.insert(given.taint.begin(), given.taint.end());
    }
    if (node->inputs().empty() || ir::is_view(node->op()) || had_nan) return taint;

    const auto note = [&](FindingKind kind, int64_t count, std::string_view what) {
      const std::string how = fmt::format("{} by {}", what, ir::info(node->op()).name);
      taint.insert(log_.note(finding_at(names_of(node), kind, count, elements, how), false));
    };
    if (counts.infinities() > 0 && !had_infinity && !makes_mask(*node, counts)) {
      note(FindingKind::Overflow, counts.infinities(), "makes an infinity");
    }
    if (counts.nans > 0) note(FindingKind::NotANumber, counts.nans, "makes a NaN");
    return taint;
  }

  void trace(const Value& node, const Array& elements) {
    const NonFiniteCounts counts(elements);
    const auto input = std::ranges::find(item_.inputs, node);
    Taint taint = input != item_.inputs.end() ? run_.inputs[input - item_.inputs.begin()].taint
                                              : derive_taint(node, counts, elements.size());
    // An integer hides a non-finite origin, so it stays tainted. A Bool is a model's test for one.
    if (counts.is_finite() && !is_integer(node->dtype())) taint.clear();
    meets_non_finite_ |= counts.nans + counts.plus_infinities > 0 || !taint.empty();
    states_.insert_or_assign(node.get(), State{counts, std::move(taint)});
  }

  /// Notes an overflow on storing. The reference keeps float32's range, so the result always
  /// differs.
  void trace_store(const Value& node, const Array& stored) {
    State& state = states_.at(node.get());
    const NonFiniteCounts counts(stored);
    const int64_t count = counts.infinities() - state.counts.infinities();
    if (count <= 0) return;
    meets_non_finite_ = true;
    const bool is_narrowed = stored.dtype() != node->dtype();
    // A float16 model's own mask, added to a score, only just leaves the range.
    const double lowest = state.counts.lowest;
    const bool is_mask = lowest <= kMildestMask || (!is_narrowed && lowest >= -2 * kLargestHalf);
    if (is_mask && counts.plus_infinities == state.counts.plus_infinities) return;
    Finding finding = finding_at(names_of(node), FindingKind::Overflow, count, stored.size(),
                                 fmt::format("overflows {}", name_of(stored.dtype())));
    if (is_narrowed) finding.message += "; use precision f32";
    state.taint.insert(log_.note(std::move(finding), true));
  }

  /// Without the reference, only the device's own elements can show an infinity or a NaN.
  std::vector<Taint> trace_unchecked(const ir::Values& written) {
    ++log_.unchecked_kernels;
    Taint inherited;
    bool was_finite = true;
    for (const Observed& input : run_.inputs) {
      inherited.insert(input.taint.begin(), input.taint.end());
      was_finite &= NonFiniteCounts(input.elements).is_finite();
    }
    std::vector<Taint> taints(written.size(), inherited);
    for (size_t i = 0; i < written.size() && was_finite; ++i) {
      const NonFiniteCounts counts(run_.outputs[i]);
      const bool has_nan = counts.nans > 0;
      if (!has_nan && counts.plus_infinities == 0) continue;
      taints[i].insert(
          log_.note(finding_at(names_of(written[i]),
                               has_nan ? FindingKind::NotANumber : FindingKind::Overflow,
                               has_nan ? counts.nans : counts.infinities(), run_.outputs[i].size(),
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
      const bool may_use_tensor_cores = context_.engine.target().matrix &&
                                        (node->op() == Op::MatMul || node->op() == Op::Attention) &&
                                        (selection::operand_type(*node, 2) == DType::F16 ||
                                         run_.options.precision == Precision::F16);
      if (may_use_tensor_cores) rounding = coarser(rounding, DType::F16);
    }
    return rounding;
  }

  Comparison compare_values(const Value& node, const Array& actual, const Array& expected) const {
    // Past an overflow, the order of a sum decides between an infinity and a NaN.
    Comparison comparison(actual, expected, meets_non_finite_);
    subgraph_.allow_for_rounding(
        comparison, node, actual.dtype(),
        Tolerance::of(rounding_of(actual.dtype()), context_.tolerance_scale));
    return comparison;
  }

  /// Runs the kernel's work up to `node` as a kernel of its own.
  Comparison compare_prefix(const Value& node) const {
    engine::PrepareOptions options = run_.options;
    options.on_progress = nullptr;
    const auto executable = run_.module.prepare(subgraph_.prefix(node), {}, options);
    return compare_values(
        node, context_.engine.wait(executable->run(subgraph_.inputs(), run_.sizes)).front(),
        subgraph_.evaluate({node}).front());
  }

  /// The first source whose result is wrong even without what follows it in the kernel.
  std::optional<std::pair<Names, Comparison>> first_wrong_source() const {
    ir::Values ends;  // The last work of each source.
    for (const Value& node : item_.nodes) {
      if (node->inputs().empty() || ir::is_view(node->op())) continue;
      if (!ends.empty() && names_of(ends.back()) == names_of(node)) ends.pop_back();
      ends.push_back(node);
    }
    for (const Value& node : ends) {
      try {
        Comparison comparison = compare_prefix(node);
        if (comparison.count() > 0) return std::pair(names_of(node), std::move(comparison));
      } catch (const Error& error) {
        // A value that the kernel never stores may be too large to store.
        if (error.kind() != ErrorKind::Unsupported && error.kind() != ErrorKind::OutOfMemory) throw;
      }
    }
    return std::nullopt;
  }

  void compare(const Value& node, const Array& actual, const Array& expected) {
    log_.rounding = coarser(log_.rounding, rounding_of(actual.dtype()));
    // A quantised model's steps make its outputs as uncertain as float16 would.
    if (std::ranges::count(item_.nodes, Op::Round, &ir::Node::op) > 0) {
      log_.rounding = coarser(log_.rounding, DType::F16);
    }
    if (log_.is_full()) return;
    const Comparison whole = compare_values(node, actual, expected);
    if (whole.count() == 0) return;

    const auto [nodes, comparison] = (owners_.size() > 1 ? first_wrong_source() : std::nullopt)
                                         .value_or(std::pair(owners_, whole));
    Finding finding = finding_at(nodes, FindingKind::Divergence, comparison.count(),
                                 comparison.elements(), "differs from the reference");
    finding.max_error = comparison.max_error();
    finding.message +=
        fmt::format(": by up to {:.3g}, and {:.3g} in relative L2; {}", finding.max_error,
                    comparison.relative_error(), comparison.describe_worst());
    log_.note(std::move(finding), true);
  }

  const CheckContext& context_;
  FindingLog& log_;
  const KernelRun& run_;
  const schedule::Item& item_;
  Names owners_;  // The names given to nodes that have no source.
  Subgraph subgraph_;
  ir::NodeMap<State> states_;
  /// Whether the kernel meets anything that is not finite, other than a mask.
  bool meets_non_finite_ = false;
};

}  // namespace

std::vector<Taint> check_kernel(const CheckContext& context, const KernelRun& run) {
  return KernelCheck(context, run).check();
}

}  // namespace weft::tools::checking
