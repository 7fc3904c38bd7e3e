#include "codegen/attention_choice.h"

#include "base/math.h"

namespace weft::codegen {
namespace {

/// From the most work for each thread to the least.
constexpr auto kTilings = std::to_array<AttentionTiling>({
    {8, 8, 2},
    {8, 16, 1},
    {4, 16, 1},
    {4, 8, 1},
    {4, 4, 1},
    {2, 2, 1},
});

AttentionTiles tiles_of(const AttentionTiling& tiling, int head, int value_head) {
  return {tiling,
          {tiling.queries(), head, true, true},
          {tiling.keys(), head, true, true},
          {value_head, tiling.keys(), false, false},
          {tiling.queries(), tiling.keys(), true, true}};
}

}  // namespace

std::optional<AttentionTiles> choose_attention(const ir::Node& attention, const Target& target,
                                               const Tuning& tuning) {
  constexpr int64_t kLargestHead = 512;
  const int64_t head = attention.input()->dim(-1).constant().value_or(0);
  const int64_t value_head = attention.dim(-1).constant().value_or(0);
  if (std::min(head, value_head) == 0 || std::max(head, value_head) > kLargestHead ||
      attention.input(1)->dim(-2).bounds().min == 0) {
    return std::nullopt;
  }
  const auto tiles = [&](const AttentionTiling& tiling) {
    return tiles_of(tiling, static_cast<int>(round_up(head, 4)),
                    static_cast<int>(round_up(value_head, 4)));
  };
  if (tuning.attention) return tiles(*tuning.attention);

  const int64_t heads = product(std::span(attention.shape()).first(attention.rank() - 2)).typical();
  std::optional<AttentionTiles> best;
  for (const AttentionTiling& tiling : kTilings) {
    const AttentionTiles candidate = tiles(tiling);
    constexpr int kMostResultVectors = 32;
    const int64_t result_vectors =
        int64_t{4} * tiling.query_quads * ceil_div(value_head, tiling.keys());
    // One more vector holds the flag that says whether a block is needed.
    if ((candidate.shared_size() + 1) * 16 > target.shared_memory_bytes ||
        tiling.threads() > target.max_workgroup_threads || result_vectors > kMostResultVectors) {
      continue;
    }
    if (best && tiling.threads() < 64) break;
    best = candidate;
    const int64_t groups = heads * ceil_div(attention.dim(-2).typical(), tiling.queries());
    if (groups >= int64_t{tiling.query_quads > 1 ? 8 : 1} * target.compute_units) break;
  }
  return best;
}

}  // namespace weft::codegen
