#include "compiler/schedule/texels.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/schedule/index.h"

namespace weft::schedule {
namespace {

constexpr int kChannels = 4;
constexpr int kWordBytes = 4;
constexpr int kBlockHeight = 4;

int element_bytes(const Value& value, const Layouts& layouts) {
  return static_cast<int>(stored_size_of(layouts.stored_type(*value)));
}

bool is_writable(const Item& item, const Layouts& layouts, const FusionLimits& limits) {
  if (item.outputs.size() > 1) return false;
  const Write& write = item.outputs.front();
  const ir::Node& anchor = *item.anchors.front();
  // A matmul is written in blocks, which the host cannot read and a wide type would not fit.
  if (item.kind == Kind::MatMul && (limits.required.contains(write.value.get()) ||
                                    element_bytes(write.value, layouts) > kWordBytes)) {
    return false;
  }
  Dims at = domain_coordinates(item.domain);
  for (int axis = 0; axis < anchor.rank(); ++axis) {
    if (anchor.dim(axis) == 1) at[axis] = 0;
  }
  return layouts.position(*write.value, write.coordinates) == layouts.position(anchor, at);
}

/// The anchor's last post-dominator: the latest node, other than a sole output, that lies on every
/// path from the anchor to the outputs.
Value find_post_dominator(const Item& item) {
  const Value& anchor = item.anchors.front();
  ir::Values followers{anchor};
  ir::NodeMap<size_t> last_use{{anchor.get(), 0}};
  for (const Value& node : item.nodes) {
    bool follows = false;
    for (const Value& input : node->inputs()) {
      if (!last_use.contains(input.get())) continue;
      last_use[input.get()] = followers.size();
      follows = true;
    }
    if (!follows) continue;
    last_use[node.get()] = 0;
    followers.push_back(node);
  }
  for (const Write& write : item.outputs) last_use[write.value.get()] = followers.size();

  Value dominator = anchor;
  size_t reach = 0;  // Of the followers before the present one.
  for (size_t i = 0; i + 1 < followers.size(); ++i) {
    if (reach <= i && !ir::is_view(followers[i]->op())) dominator = followers[i];
    reach = std::max(reach, last_use[followers[i].get()]);
  }
  return dominator;
}

/// Each row of a block takes a plane for each four columns.
Packing in_blocks(int bytes, const Dim& rows, const Dim& columns, int width, const Target& target) {
  const int height = std::min(kBlockHeight, target.max_planes);
  return {.format = {bytes, height * width / kChannels},
          .blocks = Packing::Blocks{rows, columns, height, width}};
}

/// Wider blocks take fewer fetches for each product, but leave fewer threads.
Packing pack_matmul(const Item& item, const Layouts& layouts, const Target& target) {
  const ir::Node& product = *item.anchors.front();
  constexpr int kWide = 2 * kChannels;
  const bool wide =
      target.max_planes >= 2 * kBlockHeight && product.dim(-1).divisible_by(kWide) &&
      product.element_count().typical() >= target.fragments_to_fill() * kBlockHeight * kWide;
  return in_blocks(element_bytes(item.outputs.front().value, layouts), product.dim(-2),
                   product.dim(-1), wide ? kWide : kChannels, target);
}

Packing pack_reduction(const Item& item, const Layouts& layouts, const Target& target) {
  const ir::Node& anchor = *item.anchors.front();
  const int bytes = element_bytes(item.outputs.front().value, layouts);
  const Dim count = anchor.element_count();
  // A texture with fewer channels holds less.
  if (count.bounds().max > target.max_buffer_bytes / (kChannels * kWordBytes)) return {};
  if (item.kind == Kind::Scan || bytes > kWordBytes || !has_vector_rows(anchor, layouts)) {
    return {{std::max(bytes / kWordBytes, 1)}, std::max(kWordBytes / bytes, 1)};
  }
  // Neighbouring windows share their weights and most of their taps.
  constexpr int64_t kMaxTaps = 25;
  const bool shares_taps = item.reads_windows() &&
                           (product(item.domain) / count).bounds().max <= kMaxTaps &&
                           count.typical() >= target.fragments_to_fill() * kBlockHeight * kChannels;
  if (!shares_taps) return {{bytes}};
  const Dim& columns = anchor.dim(layouts.axis_order(anchor).back());
  return in_blocks(bytes, count / columns, columns, kChannels, target);
}

}  // namespace

bool has_vector_rows(const ir::Node& reduction, const Layouts& layouts) {
  const ir::Node& input = *reduction.input();
  std::vector<int> order = layouts.axis_order(input);
  std::erase_if(order, [&](int axis) { return input.dim(axis) == 1; });
  return !order.empty() && reduction.dim(order.back()).divisible_by(kChannels) &&
         layouts.axis_order(reduction).back() == order.back();
}

bool seal_unwritable_groups(const std::vector<Item>& items, const Layouts& layouts,
                            FusionLimits& limits) {
  bool sealed = false;
  for (const Item& item : items) {
    if (item.kind == Kind::Map || is_writable(item, layouts, limits)) continue;
    ensure(limits.sealed.insert(find_post_dominator(item).get()).second,
           "an anchor cannot be written as texels");
    sealed = true;
  }
  return sealed;
}

void pack_outputs(Schedule& schedule, const ir::NodeSet& required, const Target& target) {
  for (const Item& item : schedule.items) {
    const Value& value = item.outputs.front().value;
    if (item.kind == Kind::Map || required.contains(value.get())) continue;
    schedule.layouts.pack(*value, item.kind == Kind::MatMul
                                      ? pack_matmul(item, schedule.layouts, target)
                                      : pack_reduction(item, schedule.layouts, target));
  }
}

}  // namespace weft::schedule
