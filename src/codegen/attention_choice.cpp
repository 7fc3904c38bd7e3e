#include "codegen/attention_choice.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"

namespace weft::codegen {
namespace {

AttentionTiles tiles_of(const AttentionTiling& tiling, int64_t head, int64_t value_head) {
  const auto depth = static_cast<int>(round_up(head, kernel::kLanes));
  const auto width = static_cast<int>(round_up(value_head, kernel::kLanes));
  return {tiling,
          {tiling.queries(), depth, true, true},
          {tiling.keys(), depth, true, true},
          {width, tiling.keys(), false, false},
          {tiling.queries(), tiling.keys(), true, true}};
}

bool fits(const AttentionTiles& tiles, const Target& target) {
  constexpr int kMostResultQuads = 8;  // Of one thread, in registers.
  // One more vector holds the flag that says whether a block is needed.
  return (tiles.shared_size() + 1) * kVectorBytes <= target.shared_memory_bytes &&
         tiles.tiling.threads() <= target.max_workgroup_threads &&
         tiles.values.width <= kMostResultQuads * tiles.tiling.keys();
}

/// The best first.
std::vector<AttentionTiling> preferred_tilings(const ir::Node& attention, const Target& target) {
  constexpr auto kByMemory =
      std::to_array<AttentionTiling>({{8, 16}, {4, 16}, {8, 8}, {4, 8}, {4, 4}, {2, 4}});
  constexpr AttentionTiling kUsual = kByMemory[0];
  const Dim heads = product(std::span(attention.shape()).first(attention.rank() - 2));
  const int64_t groups = heads.typical() * ceil_div(attention.dim(-2).typical(), kUsual.queries());
  std::vector<AttentionTiling> tilings;
  if (2 * groups < target.compute_units) {
    // Fewer queries make more workgroups, and more keys at a time make each one shorter.
    if (attention.input(1)->dim(-2).typical() > kUsual.keys()) tilings.push_back({4, 32});
    tilings.push_back({4, 16});
  } else if (groups >= target.compute_units && attention.dim(-1).typical() < kUsual.keys()) {
    tilings.push_back({8, 8});
  }
  for (const AttentionTiling& tiling : kByMemory) tilings.push_back(tiling);
  return tilings;
}

}  // namespace

std::optional<Chosen<AttentionTiles>> choose_attention(const ir::Node& attention,
                                                       const Target& target, const Tuning& tuning) {
  constexpr int64_t kLargestHead = 512;
  const int64_t head = attention.input()->dim(-1).constant().value_or(0);
  const int64_t value_head = attention.dim(-1).constant().value_or(0);
  if (std::min(head, value_head) == 0 || std::max(head, value_head) > kLargestHead ||
      attention.input(1)->dim(-2).bounds().min == 0) {
    return std::nullopt;
  }
  if (tuning.attention) {
    const AttentionTiles forced = tiles_of(*tuning.attention, head, value_head);
    if (fits(forced, target)) return {{forced}};
  }
  std::vector<AttentionTiles> candidates;
  std::vector<std::string> names;
  for (const AttentionTiling& tiling : preferred_tilings(attention, target)) {
    const AttentionTiles tiles = tiles_of(tiling, head, value_head);
    std::string name = fmt::format("tile {}x{}", tiling.queries(), tiling.keys());
    if (!fits(tiles, target) || std::ranges::count(names, name) > 0) continue;
    candidates.push_back(tiles);
    names.push_back(std::move(name));
  }
  if (candidates.empty()) return std::nullopt;
  const Dim heads = product(std::span(attention.shape()).first(attention.rank() - 2));
  const std::array sizes{heads.typical(), attention.dim(-2).typical(),
                         attention.input(1)->dim(-2).typical(), head};
  Decision decision = decide("attention f32", sizes, std::move(names), tuning);
  return {{candidates[decision.taken], std::move(decision)}};
}

}  // namespace weft::codegen
