// Fusion's backward pass: for each node, recompute it wherever it is used, or store it once.
#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "compiler/schedule/fusion_graph.h"
#include "compiler/schedule/index.h"
#include "compiler/schedule/precision.h"

namespace weft::schedule {
namespace {

/// What launching one more kernel costs each compute unit, in instructions.
constexpr double kLaunchCost = 1e5;
/// Stops the code from doubling with each step of a chain such as `x + shift(x)`.
constexpr size_t kMaxInlinedUses = 24;
constexpr int kMaxOutputs = 8;
/// A time step that puts a group just before another, and still after all earlier groups.
constexpr double kInstant = 1e-7;

/// One way in which a group's kernel evaluates a node.
struct Use {
  int group;
  uint64_t path;     // Uses with the same path read the same elements, and share the work.
  double repeats;    // Evaluations for each element.
  const Site* site;  // Known if no view lies between the node and the group's domain.
};

double typical_size(const ir::Node& node) {
  double size = 1;
  for (const Dim& extent : node.shape()) size *= static_cast<double>(extent.typical());
  return std::max(size, 1.0);
}

/// How often `node` reads each element of an input, for each time that it is evaluated.
double reads_of(const ir::Node& node, size_t input, const Target& target) {
  // Templates read an operand once for each tile, which is a workgroup's or else one thread's.
  const double tile_width = target.has_compute ? 64 : 4;
  const auto tiles = [&](int axis) {
    return std::ceil(static_cast<double>(node.dim(axis).typical()) / tile_width);
  };
  if (is_seldom_read(node, input)) return 0;
  switch (node.op()) {
    case Op::Expand:
    case Op::Window:
    case Op::Slice:
    case Op::Gather: return typical_size(node) / typical_size(*node.input(input));
    case Op::MatMul:
      // A step of quantised weights costs little beside the products of its group.
      return input > 0 && node.inputs().size() > 2 ? 1 : tiles(input == 0 ? -1 : -2);
    case Op::Attention: return input == 1 || input == 2 ? tiles(-2) : 1;
    case Op::Rnn: return static_cast<double>(node.dim(input == 1 ? 0 : -1).typical());
    case Op::DeltaRule:
      return input >= 1 && input <= 3 ? static_cast<double>(node.dim(-1).typical()) : 1;
    case Op::Scan:
    case Op::Recurrence: return 2;
    default: return 1;
  }
}

class BackwardPass {
 public:
  explicit BackwardPass(FusionGraph& graph)
      : graph_(graph), uses_(graph.nodes.size()), reduced_sites_(graph.nodes.size()) {}

  void visit(int place) {
    FusionNode& node = graph_.nodes[place];
    if (ir::is_argument(node.value->op())) return;
    const std::vector<Use> uses = std::move(uses_[place]);
    if (is_better_recomputed(node, uses)) {
      node.member = false;
      node.group = kNoGroup;
      return pass_on(node, place, uses.front());
    }
    if (node.member && node.is_boundary()) {
      const auto is_outside = [&](const Use& use) { return use.group != node.group; };
      if (!node.stored && std::ranges::any_of(uses, is_outside)) {
        node.stored = true;
        graph_.groups[node.group].write_count += graph_.segments(node);
      }
    } else if (!store(node, place, uses)) {
      for (const Use& use : uses) pass_on(node, place, use);
      return;
    }
    const Site* site = &node.site;
    if (node.value->op() == Op::Reduce) {
      reduced_sites_[place] = {domain_coordinates(node.value->input()->shape())};
      site = &reduced_sites_[place];
    }
    pass_on(node, place, {node.group, hash_of(site->coordinates), 1, site});
  }

 private:
  /// Whether a member of an epilogue is one instruction away from another that is stored anyway, as
  /// the squares for a norm are. Its one user then reads that other, and a store is saved.
  bool is_better_recomputed(const FusionNode& node, const std::vector<Use>& uses) const {
    if (!node.member || node.stored || !ir::is_elementwise(node.value->op()) ||
        cost_of(*node.value) > 1 || uses.size() != 1 || uses[0].group == node.group ||
        uses[0].repeats > 1) {
      return false;
    }
    const auto is_outside = [&](const Use& use) { return use.group != node.group; };
    return std::ranges::all_of(node.inputs, [&](int input) {
      const FusionNode& operand = graph_.nodes[input];
      if (operand.value->op() == Op::Expand) return operand.group != node.group;
      return operand.member && operand.group == node.group &&
             std::ranges::any_of(uses_[input], is_outside);
    });
  }

  void pass_on(const FusionNode& node, int place, const Use& use) {
    const ir::Node& value = *node.value;
    const bool pointwise = ir::is_elementwise(value.op()) || value.op() == Op::Reduce;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Use next = use;
      next.repeats *= reads_of(value, i, graph_.target);
      const bool indexes_list = value.op() == Op::Gather && i == 1 && value.input()->rank() == 1;
      if (!pointwise && !indexes_list) {
        next.path = hash_combine(hash_combine(use.path, place), i);
        next.site = nullptr;
      }
      std::vector<Use>& known = uses_[node.inputs[i]];
      const auto same = [&](const Use& other) {
        return other.group == next.group && other.path == next.path;
      };
      // A group's uses arrive together, so the latest few are enough to compare with.
      const auto recent = known.end() - std::min<ptrdiff_t>(std::ssize(known), kMaxInlinedUses);
      if (std::none_of(recent, known.end(), same)) known.push_back(next);
    }
  }

  bool worth_storing(const FusionNode& node, const std::vector<Use>& uses, bool has_owner) const {
    const Op op = node.value->op();
    if (!ir::is_elementwise(op) && op != Op::Gather && op != Op::Concat) return false;
    if (is_widening(*node.value)) return false;  // Its input takes less room.
    // A value that is cheaply computed from coordinates alone is never worth a load.
    if (node.inlining.bindings.empty() && node.inlining.cost < kTransferCost) return false;
    if (uses.size() > kMaxInlinedUses) return true;
    double repeats = 0;
    for (const Use& use : uses) repeats += use.repeats;
    const double cost = node.inlining.cost;
    const double launch = kLaunchCost * graph_.target.compute_units / typical_size(*node.value);
    // An owner computes the node anyway, and needs no launch.
    const double stored = cost + kTransferCost * repeats + (has_owner ? 0 : kTransferCost + launch);
    return stored < cost * repeats;
  }

  /// Whether the group can store `node` as one more output, ahead of all other groups that use it.
  bool can_own(int index, const FusionNode& node, const std::vector<Use>& uses) const {
    const Group& group = graph_.groups[index];
    const auto comes_after = [&](const Use& use) {
      return use.group == index || graph_.groups[use.group].time > group.time;
    };
    const auto is_isolated = [&](int place) { return graph_.nodes[place].isolated; };
    const auto bindings = std::ssize(united(group.reads, node.inlining.bindings)) +
                          std::max(group.write_count, 1) + graph_.segments(node);
    return !node.isolated && std::ranges::none_of(node.inputs, is_isolated) &&
           node.ready < group.time && group.write_count < kMaxOutputs &&
           bindings <= graph_.target.max_storage_buffers && std::ranges::all_of(uses, comes_after);
  }

  /// An existing group that can store the node as an extra output: one that evaluates it at each
  /// point anyway, or else one that maps over its input.
  const Use* find_owner(const FusionNode& node, const std::vector<Use>& uses) const {
    if (!graph_.target.has_compute) return nullptr;
    // An owner still inlines the node, so storing it there cuts neither a long chain nor its uses.
    const bool has_reader = node.required || uses.size() > 1;
    for (const Use& use : uses) {
      if (has_reader && use.site && can_own(use.group, node, uses) &&
          std::ranges::count(uses, use.group, &Use::group) == 1) {
        return &use;
      }
    }
    if (!node.stored || !ir::is_elementwise(node.value->op())) return nullptr;
    for (const int input : node.inputs) {
      if (graph_.reading(input).cost < kTransferCost) continue;
      for (const Use& use : uses_[input]) {
        const bool is_map = graph_.groups[use.group].item.kind == Kind::Map;
        const auto in_group = [&](const Use& own) { return own.group == use.group; };
        if (use.site && is_map && std::ranges::none_of(uses, in_group) &&
            can_own(use.group, node, uses)) {
          return &use;
        }
      }
    }
    return nullptr;
  }

  /// Decides whether a node outside every anchor's epilogue is stored, and if so by which group.
  bool store(FusionNode& node, int place, const std::vector<Use>& uses) {
    if (!node.stored && !worth_storing(node, uses, true)) return false;
    const Use* owner = find_owner(node, uses);
    if (!node.stored && !owner && !worth_storing(node, uses, false)) return false;
    node.stored = true;
    if (owner) {
      node.group = owner->group;
      node.site = *owner->site;
    } else {
      auto time = static_cast<double>(place);
      for (const Use& use : uses) time = std::min(time, graph_.groups[use.group].time - kInstant);
      node.group = static_cast<int>(graph_.groups.size());
      node.site = {domain_coordinates(node.value->shape())};
      graph_.groups.push_back({{.kind = Kind::Map, .domain = node.value->shape()}, time});
    }
    Group& group = graph_.groups[node.group];
    group.reads = united(group.reads, node.inlining.bindings);
    group.write_count += graph_.segments(node);
    return true;
  }

  FusionGraph& graph_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Site> reduced_sites_;  // Where each Reduce reads its input.
};

}  // namespace

void place_remaining_nodes(FusionGraph& graph) {
  BackwardPass pass(graph);
  for (auto place = static_cast<int>(graph.nodes.size()); place-- > 0;) pass.visit(place);
}

}  // namespace weft::schedule
