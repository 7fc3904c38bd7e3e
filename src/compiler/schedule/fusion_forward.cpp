// Fusion's forward pass: each anchor starts a group, and the work after it joins as its epilogue.
#include <algorithm>

#include "base/error.h"
#include "compiler/schedule/fusion_graph.h"
#include "compiler/schedule/index.h"
#include "graph/ir/custom.h"

namespace weft::schedule {
namespace {

/// These keep shaders small, and the code generator's recursion shallow.
constexpr int kDeepestInlining = 96;
constexpr int kMaxBranches = 24;
constexpr double kLongestEmulation = 3000;  // In instructions.
constexpr int kMaxMembers = 96;
constexpr size_t kMaxReductions = 4;

Kind kind_of(const ir::Node& anchor) {
  switch (anchor.op()) {
    case Op::Custom: return Kind::Custom;
    case Op::Reduce: return Kind::Reduce;
    case Op::Scan:
    case Op::Recurrence: return Kind::Scan;
    case Op::MatMul: return Kind::MatMul;
    case Op::Attention: return Kind::Attention;
    case Op::Update: return Kind::Update;
    case Op::Rnn: return Kind::Rnn;
    case Op::DeltaRule: return Kind::DeltaRule;
    case Op::SortStages: return Kind::Sort;
    case Op::ReduceSegments: return Kind::Segments;
    case Op::Transform:
    case Op::WinogradOutput: return Kind::Transform;
    case Op::Scatter: return Kind::Scatter;
    default: internal_error("a composite without a template reached the scheduler");
  }
}

const Dims& domain_of(const ir::Node& anchor) {
  if (anchor.op() == Op::Update) return anchor.input(1)->shape();
  return anchor.op() == Op::Reduce ? anchor.input()->shape() : anchor.shape();
}

/// Whether the op takes a loop for each element: a long division, a power by squaring, or a
/// series in float64.
bool is_iterated(const ir::Node& node) {
  const bool is_wide_integer = is_integer(node.dtype()) && size_of(node.dtype()) == 8;
  switch (node.op()) {
    case Op::Div: return is_wide_integer;
    case Op::Rem: return is_wide_integer || is_float(node.dtype());
    case Op::Pow: return is_integer(node.dtype()) || node.dtype() == DType::F64;
    case Op::Exp:
    case Op::Log:
    case Op::Sin:
    case Op::Cos:
    case Op::Tanh:
    case Op::Erf: return node.dtype() == DType::F64;
    default: return false;
  }
}

Site point_site(const Dims& domain) { return {domain_coordinates(domain)}; }

Site row_site(const ir::Node& reduction) {
  Site site{domain_coordinates(reduction.input()->shape()), true};
  for (const int axis : reduction.attributes().axes) site.coordinates[axis] = 0;
  return site;
}

class ForwardPass {
 public:
  explicit ForwardPass(FusionGraph& graph) : graph_(graph) {}

  void visit(int place) {
    FusionNode& node = graph_.nodes[place];
    for (const int input : node.inputs)
      node.ready = std::max(node.ready, graph_.nodes[input].ready);
    if (node.value->op() == Op::Custom) return add_custom_output(node, place);
    const bool joined = !node.isolated && join_group(node);
    if (joined && !ir::is_view(node.value->op())) return;
    limit_inlining(node);
    if (needs_template(*node.value)) start_group(node, place);
  }

 private:
  int budget() const { return graph_.target.max_storage_buffers; }

  /// The bindings to leave for the node's result. A large result is seldom stored unless required.
  int writes(const FusionNode& node) const {
    return node.stored || needs_template(*node.value) ? graph_.segments(node) : 1;
  }

  Inlining measure(const FusionNode& node) const {
    const Op op = node.value->op();
    Inlining total{.branches = op == Op::Concat ? 0 : 1};
    if (may_fault(*node.value)) total.bindings = {kFaultWord};
    for (const int place : node.inputs) {
      const Inlining input = graph_.reading(place);
      total.bindings = united(total.bindings, input.bindings);
      total.depth = std::max(total.depth, input.depth + 1);
      total.branches = op == Op::Concat ? total.branches + input.branches
                                        : std::max(total.branches, input.branches);
      constexpr double kBranchCost = 4;
      total.cost = op == Op::Concat ? std::max(total.cost, input.cost) + kBranchCost
                                    : total.cost + input.cost;
    }
    // A broadcast value comes from the cache; if it is costly to compute, it will be stored.
    constexpr double kCachedCost = 2;
    total.cost =
        op == Op::Expand ? std::min(total.cost, kCachedCost) : total.cost + cost_of(*node.value);
    return total;
  }

  /// Stores the node's heaviest inputs until a kernel could compute and store it.
  void limit_inlining(FusionNode& node) {
    for (;;) {
      node.inlining = measure(node);
      // A template would repeat every branch for each element that it unrolls.
      node.stored |= node.inlining.branches > kMaxBranches;
      // The node's loop would nest in the template's, and their steps would multiply.
      node.stored |= graph_.target.max_loop_steps < INT64_MAX && is_iterated(*node.value);
      // Float64 arithmetic stays out of other types' templates, and its shaders stay short.
      node.stored |= computes_doubles(*node.value) &&
                     (node.value->dtype() != DType::F64 || node.inlining.cost > kLongestEmulation);
      const bool too_deep = node.inlining.depth > kDeepestInlining;
      const bool fits = std::ssize(node.inlining.bindings) + writes(node) <= budget();
      if ((!too_deep && fits) || node.inputs.empty()) return;
      const auto weight = [&](int place) {
        if (graph_.nodes[place].is_boundary()) return 0;
        const Inlining input = graph_.reading(place);
        return too_deep ? input.depth : static_cast<int>(input.bindings.size());
      };
      const int heaviest = std::ranges::max(node.inputs, {}, weight);
      if (weight(heaviest) <= 1) return;
      graph_.nodes[heaviest].stored = true;
    }
  }

  void start_group(FusionNode& node, int place) {
    const ir::Node& anchor = *node.value;
    const bool reduces = anchor.op() == Op::Reduce;
    const Dims& domain = domain_of(anchor);
    const int group = static_cast<int>(graph_.groups.size());
    graph_.groups.push_back({.item = {.kind = kind_of(anchor), .domain = domain},
                             .time = static_cast<double>(place),
                             .reads = node.inlining.bindings});
    if (reduces) last_reduction_group_ = group;
    enter(node, group, reduces ? row_site(anchor) : point_site(domain));
  }

  /// The outputs of a user's shader follow each other, and are a group that nothing else joins.
  void add_custom_output(FusionNode& node, int place) {
    node.sealed = true;
    if (node.value->property<ir::CustomOutput>().position == 0) return start_group(node, place);
    enter(node, static_cast<int>(graph_.groups.size()) - 1, point_site(node.value->shape()));
  }

  void enter(FusionNode& node, int index, Site site) {
    Group& group = graph_.groups[index];
    node.group = index;
    node.member = true;
    node.site = std::move(site);
    node.ready = group.time;
    ++group.member_count;
    if (node.stored) group.write_count += graph_.segments(node);
    if (needs_template(*node.value)) group.item.anchors.push_back(node.value);
  }

  /// The group of the latest anchor among the node's inputs, if the node reads a member of it.
  int latest_group(const FusionNode& node) const {
    for (const int place : node.inputs) {
      const FusionNode& input = graph_.nodes[place];
      if (input.member && input.ready == node.ready) return input.group;
    }
    return kNoGroup;
  }

  /// Where `node` would lie in the group, given the site at which it reads the group's members.
  static std::optional<Site> site_in(const Item& item, const ir::Node& node,
                                     const std::optional<Site>& read) {
    const ir::Node& anchor = *item.anchors.front();
    if (node.op() == Op::Reduce) {
      const bool same_rows = item.kind == Kind::Reduce && node.input()->shape() == item.domain &&
                             node.attributes().axes == anchor.attributes().axes;
      if (!same_rows || item.anchors.size() == kMaxReductions) return std::nullopt;
      return !read || read == point_site(item.domain) ? std::optional(row_site(node))
                                                      : std::nullopt;
    }
    if (!read || ir::is_elementwise(node.op())) return read;
    if (node.op() == Op::Reshape || node.op() == Op::Permute) {
      return Site{output_coordinates(node, read->coordinates), read->per_row};
    }
    const bool spreads_over_row =
        node.op() == Op::Expand && item.kind == Kind::Reduce && node.shape() == item.domain &&
        node.input()->shape() == anchor.shape() && read == row_site(anchor);
    return spreads_over_row ? std::optional(point_site(item.domain)) : std::nullopt;
  }

  bool join_group(FusionNode& node) {
    // A fragment has no workgroup with which to share a row.
    const Op op = node.value->op();
    if (!graph_.target.has_compute && (op == Op::Reduce || op == Op::Expand)) return false;
    int index = latest_group(node);
    const bool as_sibling = index == kNoGroup || graph_.groups[index].item.kind != Kind::Reduce;
    if (as_sibling && op == Op::Reduce) index = last_reduction_group_;
    if (index == kNoGroup) return false;
    Group& group = graph_.groups[index];
    if (group.member_count == kMaxMembers) return false;
    if (computes_doubles(*node.value) && !computes_doubles(*group.item.anchors.front())) {
      return false;
    }

    std::optional<Site> read;
    Bindings outside;
    for (const int place : node.inputs) {
      const FusionNode& input = graph_.nodes[place];
      if (input.member && input.group == index) {
        if (input.sealed || (read && read != input.site)) return false;
        read = input.site;
      } else if (input.ready < group.time) {
        outside = united(outside, graph_.reading(place).bindings);
      } else {
        return false;
      }
    }
    Bindings reads = united(group.reads, outside);
    // A reduction that uses nothing of the group's is worth taking in only if it saves a read.
    if (!read && reads.size() == group.reads.size() + outside.size()) return false;
    // A group with several outputs reserves a binding, to store a member for users outside it.
    const int spare = node.stored && group.write_count > 0 ? 1 : 0;
    if (std::ssize(reads) + group.write_count + writes(node) + spare > budget()) return false;
    std::optional<Site> site = site_in(group.item, *node.value, read);
    if (!site || is_unwieldy(site->coordinates)) return false;
    group.reads = std::move(reads);
    enter(node, index, std::move(*site));
    return true;
  }

  FusionGraph& graph_;
  int last_reduction_group_ = kNoGroup;
};

}  // namespace

void grow_anchor_groups(FusionGraph& graph) {
  ForwardPass pass(graph);
  for (int place = 0; place < std::ssize(graph.nodes); ++place) pass.visit(place);
}

}  // namespace weft::schedule
