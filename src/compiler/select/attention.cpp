// The algorithms for Attention: flash attention in three kernels (plain tiles, tensor cores, and
// flash decoding), or else separate matmuls and a softmax.
#include <algorithm>
#include <bit>

#include <ranges>

#include "base/error.h"
#include "base/math.h"
#include "compiler/select/algorithm.h"
#include "compiler/select/key_blocks.h"
#include "compiler/select/matrix_axis.h"
#include "graph/ops/decompose.h"

namespace weft::selection {
namespace {

/// So few keys take less time than a kernel that merges parts of them.
constexpr int64_t kFewKeysToSplit = 512;

struct Heads {
  int64_t count;
  int64_t queries;
  int64_t keys;
  int64_t size;
  int64_t value_size;
  bool has_slopes;  // Their operands take turns with the queries and keys.
};

std::optional<AnyAttentionTiles> tiles_of(const AttentionTiling& tiling, const Heads& heads,
                                          const Target& target) {
  const int depth =
      tiling.depth > 0 ? tiling.depth : static_cast<int>(round_up(heads.size, kLanes));
  const auto width = static_cast<int>(round_up(heads.value_size, kLanes));
  // Values that come in parts take no more room than the queries and keys do.
  int value_keys = tiling.keys();
  while (tiling.depth > 0 && value_keys > kLanes &&
         width * value_keys > (tiling.queries() + tiling.keys()) * depth) {
    value_keys /= 2;
  }
  const AttentionTiles tiles{tiling,
                             {tiling.queries(), depth, true, true},
                             {tiling.keys(), depth, true, true},
                             {width, value_keys, false, false},
                             {tiling.queries(), tiling.keys(), true, true}};
  constexpr int kMaxResultQuads = 8;  // Of one thread, in registers.
  const bool fits = tiles.shared_size() * kVectorBytes <= target.shared_memory_bytes &&
                    tiling.threads() <= target.max_workgroup_threads &&
                    width <= kMaxResultQuads * tiling.keys() &&
                    (tiling.depth > 0 || !heads.has_slopes) &&
                    (value_keys == tiling.keys() || 2 * width > tiling.keys());
  return fits ? std::optional(tiles) : std::nullopt;
}

/// Scores become the next product's operand in place if the same threads hold the same elements.
bool has_direct_softmax(const Target& target) {
  const auto of_threads = std::views::drop(RegisterLayout::kElementBits);
  const auto& layouts = target.matrix_registers;
  return layouts &&
         std::ranges::equal(layouts->left.bits | of_threads, layouts->sums.bits | of_threads);
}

std::optional<AnyAttentionTiles> tiles_of(const MatrixAttentionTiling& tiling, const Heads& heads,
                                          const Target& target) {
  if (kIsBrowser || !target.matrix) return std::nullopt;
  const MatrixShape& unit = *target.matrix;
  const bool is_direct = has_direct_softmax(target);
  const int queries = tiling.subgroups * tiling.row_blocks * unit.rows;
  const auto depth = static_cast<int>(round_up(heads.size, unit.depth));
  const auto width = static_cast<int>(round_up(heads.value_size, unit.columns));
  const MatrixAttentionTiles tiles{tiling.subgroups,           {queries, depth, true},
                                   {tiling.keys, depth, true}, {width, tiling.keys, false},
                                   tiling.row_blocks,          is_direct};
  const int threads_per_row = target.subgroup_size / unit.rows;
  const int vectors = tiles.shared_size() + queries / kLanes;
  const bool fits =
      vectors * kVectorBytes <= target.shared_memory_bytes &&
      tiling.subgroups * target.subgroup_size <= target.max_workgroup_threads &&
      tiling.keys % std::max({unit.columns, unit.depth, kOctet * threads_per_row}) == 0 &&
      width % (kLanes * threads_per_row) == 0 && (is_direct || tiling.row_blocks == 1) &&
      (!is_direct ||
       tiling.keys % keys_of_scores(target, target.matrix_registers.value().sums).period() == 0);
  return fits ? std::optional(tiles) : std::nullopt;
}

/// How many workgroups share a head's queries in flash decoding. Two read the keys twice, mostly
/// from the cache, but take half the registers and instructions.
int64_t row_groups(const Heads& heads) {
  return heads.queries <= 2 ? 1 : std::max<int64_t>(ceil_div(heads.queries, kLanes), 2);
}

std::optional<AnyAttentionTiles> tiles_of(const RowAttentionTiling& tiling, const Heads& heads,
                                          const Target& target) {
  constexpr int64_t kWideHead = 64;  // From here on, a thread loads eight features as one.
  const int64_t widest = std::max(heads.size, heads.value_size);
  const int quads = widest >= kWideHead && target.has_many_registers ? 2 : 1;
  const auto cluster_size =
      static_cast<int>(std::bit_ceil(static_cast<uint64_t>(ceil_div(widest, quads * kLanes))));
  const auto queries = static_cast<int>(ceil_div(heads.queries, row_groups(heads)));
  // Shared memory takes the sums, and the scores and two statistics as far as subgroups do not
  // reach.
  const bool is_in_subgroup = cluster_size <= target.subgroup_size;
  const int vectors =
      queries * (is_in_subgroup ? quads : quads + 2) + (target.subgroup_size > 0 ? 2 : 3);
  const RowAttentionTiles tiles{tiling.threads / cluster_size, cluster_size, quads, queries,
                                heads.value_size % kLanes == 0 ? tiling.max_parts : 1};
  const bool fits =
      tiling.threads >= cluster_size && tiling.threads <= target.max_workgroup_threads &&
      (tiling.threads * (vectors + 1) + 1) * kVectorBytes <= target.shared_memory_bytes;
  return fits ? std::optional(tiles) : std::nullopt;
}

std::string name_of(const RowAttentionTiling& tiling) {
  return fmt::format("rows, {} threads, {} parts", tiling.threads, tiling.max_parts);
}

std::string name_of(const AttentionTiling& tiling) {
  return fmt::format("tile {}x{}x{}, {} threads", tiling.queries(), tiling.keys(), tiling.depth,
                     tiling.threads());
}

std::string name_of(const MatrixAttentionTiling& tiling) {
  return fmt::format("units, {}x{} strips by {}", tiling.subgroups, tiling.row_blocks, tiling.keys);
}

/// The best first.
std::vector<AttentionChoice> preferred_tilings(const Heads& heads, const Target& target) {
  constexpr auto kByMemory =
      std::to_array<AttentionTiling>({{8, 16}, {4, 16}, {8, 8}, {4, 8}, {4, 4}, {2, 4}});
  constexpr auto kInParts = std::to_array<AttentionTiling>(
      {{16, 16, 32}, {8, 16, 32}, {8, 16, 16}, {4, 16, 16}, {4, 8, 16}});
  constexpr AttentionTiling kUsual = kByMemory[0];
  const int64_t groups = heads.count * ceil_div(heads.queries, kUsual.queries());
  std::vector<AttentionChoice> tilings;
  const bool is_wide = heads.size > kUsual.keys();
  const bool is_very_wide = heads.size > 2 * int64_t{kUsual.keys()};
  if (!target.has_many_registers) {
    // Short parts take few registers to prefetch, and long rows of threads few for the results.
    if (groups >= target.compute_units && heads.value_size <= 2 * int64_t{kUsual.keys()}) {
      tilings.emplace_back(AttentionTiling{16, 16, 16});
    }
    if (is_wide) tilings.emplace_back(AttentionTiling{4, 32, is_very_wide ? 8 : 16});
    tilings.insert(tilings.end(), {kInParts[2], kInParts[3]});
  } else if (groups >= (is_wide ? 1 : 4) * int64_t{target.compute_units} &&
             heads.value_size >= kUsual.keys()) {
    tilings.emplace_back(kInParts[0]);
  } else if (is_very_wide) {
    tilings.emplace_back(kInParts[1]);
  } else if (2 * groups < target.compute_units) {
    // Fewer queries make more workgroups, and more keys at a time make each one shorter.
    if (heads.keys > kUsual.keys()) tilings.emplace_back(AttentionTiling{4, 32});
    tilings.emplace_back(AttentionTiling{4, 16});
  } else if (groups >= target.compute_units && heads.value_size < kUsual.keys()) {
    tilings.emplace_back(AttentionTiling{8, 8});
  }
  tilings.insert(tilings.end(), kByMemory.begin(), kByMemory.end());
  tilings.insert(tilings.end(), kInParts.begin(), kInParts.end());
  return tilings;
}

/// With the scores in registers, a workgroup takes as many queries as those and the device allow,
/// since all of them share each load of keys and values.
std::vector<AttentionChoice> preferred_direct_tilings(const Heads& heads, int64_t row_blocks,
                                                      const Target& target) {
  constexpr auto kOthers = std::to_array<MatrixAttentionTiling>(
      {{4, 64, 2}, {4, 32, 2}, {8, 64}, {8, 128}, {4, 128}, {2, 64, 2}});
  const int64_t size = std::max(heads.size, heads.value_size);
  const int64_t per_unit = row_blocks / target.compute_units;
  MatrixAttentionTiling best{4, size > 128 || heads.keys <= 256 ? 32 : 64};
  if (per_unit >= 4 && per_unit <= 8 && size <= 64 && heads.keys > 256) best = {8, 128};
  if (per_unit > 8) best = {size <= 64 ? 4 : 8, best.keys, size <= 64 ? 2 : 1};
  std::vector<AttentionChoice> tilings{best};
  if (size <= 128) tilings.insert(tilings.end(), kOthers.begin(), kOthers.end());
  return tilings;
}

/// Where there is work to fill the device, short blocks of keys leave shared memory for more
/// workgroups. Where there is not, long ones make fewer steps.
std::vector<AttentionChoice> preferred_matrix_tilings(const Heads& heads, const Target& target) {
  constexpr auto kOthers = std::to_array<MatrixAttentionTiling>(
      {{4, 32}, {4, 16}, {2, 64}, {4, 64}, {8, 32}, {16, 32}, {2, 32}, {2, 128}, {2, 16}});
  const int64_t row_blocks = heads.count * ceil_div(heads.queries, target.matrix.value().rows);
  MatrixAttentionTiling best{4, 16};
  if (row_blocks < int64_t{8} * target.compute_units)
    best = {row_blocks < int64_t{2} * target.compute_units ? 2 : 4, 64};
  std::vector<AttentionChoice> tilings{best};
  if (has_direct_softmax(target)) tilings = preferred_direct_tilings(heads, row_blocks, target);
  tilings.insert(tilings.end(), kOthers.begin(), kOthers.end());
  return tilings;
}

/// As many threads as the keys can use. If they may be many, they are split until every core has
/// work.
std::vector<AttentionChoice> preferred_row_tilings(const Heads& heads, int64_t most_keys,
                                                   const Target& target) {
  constexpr int kFewest = 32;
  constexpr int kMost = 128;
  constexpr int kMaxParts = 64;
  const int64_t rows = std::max<int64_t>(heads.count * row_groups(heads), 1);
  const int64_t room = target.threads_to_fill() / 2 / rows;
  const int64_t useful =
      most_keys > kFewKeysToSplit ? room : std::min(room, heads.keys * heads.size / 4);
  std::vector<AttentionChoice> tilings;
  for (int threads = kMost; threads >= kFewest; threads /= 2) {
    if (threads > useful && threads > 2 * kFewest) continue;
    const int64_t parts = most_keys > kFewKeysToSplit
                              ? power_of_two_within(std::max<int64_t>(room / threads, 1), kMaxParts)
                              : 1;
    tilings.emplace_back(RowAttentionTiling{threads, static_cast<int>(parts)});
  }
  return tilings;
}

/// Whether the queries are too few for tiles: to fill one, or to give every core one.
bool suits_rows(const Heads& heads, int64_t most_keys, const Target& target) {
  constexpr int64_t kQueriesOfATile = 16;
  return heads.queries <= kLanes ||
         (heads.queries <= kQueriesOfATile && most_keys > kFewKeysToSplit &&
          heads.count < target.compute_units);
}

/// The node with its kernel, and with a summary of its masks if that kernel has blocks to skip.
Value with_tiles(const Value& node, const AnyAttentionTiles& tiles) {
  constexpr int64_t kFewKeys = 256;  // The summary's own kernels would take longer than they save.
  ops::Attention parts = ops::Attention::of(*node);
  if (const auto* rows = std::get_if<RowAttentionTiles>(&tiles); rows && rows->max_parts > 1) {
    const Dim count = min(ceil_div(parts.keys->dim(-2), rows->keys()), rows->max_parts);
    const Value split = with_choice(ops::attention_in_parts(parts, count, rows->keys()), {tiles});
    return ir::cast(ops::merge_attention_parts(split), node->dtype());
  }
  if (parts.has_mask() && parts.keys->dim(-2).typical() > kFewKeys) {
    const auto summarise = [&](const auto& tiled) {
      if constexpr (requires { tiled.keys; }) {
        parts.key_blocks = summarise_key_blocks(parts, tiled.queries.width, tiled.keys.width);
      }
    };
    std::visit(summarise, tiles);
  }
  return with_choice(ops::attention(parts), {tiles});
}

}  // namespace

/// In decoding, the query heads that share keys become the rows of one head, so that the keys are
/// read once. Otherwise the kernels read a head of keys for each query head, through a view.
void grouped_heads(Problem& problem) {
  constexpr int64_t kFewQueries = 2;
  const ops::Attention parts = ops::Attention::of(*problem.node);
  if (!parts.has_grouped_heads) return;
  if (problem.has_workgroups() && parts.result == ops::AttentionResult::Average &&
      parts.queries->dim(-2).typical() <= kFewQueries &&
      parts.keys->dim(-3) == parts.values->dim(-3)) {
    return problem.offer("packed heads", kRequired,
                         [parts] { return ops::attention_with_packed_heads(parts); });
  }
  problem.offer("repeated heads", kRequired,
                [parts] { return ops::attention(ops::with_repeated_heads(parts)); });
}

void flash_attention(Problem& problem) {
  const ir::Node& attention = *problem.node;
  const Target& target = problem.target;
  constexpr int64_t kLargestHead = 512;
  const Dim& keys = attention.input(1)->dim(-2);
  const ops::AttentionResult result = attention.property<ops::AttentionParameters>().result;
  const bool is_forward = result == ops::AttentionResult::Average;
  const Heads heads{product(std::span(attention.shape()).first(attention.rank() - 2)).typical(),
                    attention.dim(-2).typical(),
                    keys.typical(),
                    attention.input()->dim(-1).constant().value_or(0),
                    attention.dim(-1).constant().value_or(0),
                    result == ops::AttentionResult::SlopeSum};
  if (!problem.has_workgroups() || !is_computed_as_float32(attention.dtype()) ||
      std::min(heads.size, heads.value_size) == 0 ||
      std::max(heads.size, heads.value_size) > kLargestHead || keys.bounds().min == 0) {
    return;
  }
  const auto offer = [&](const AttentionChoice& choice, double cost) {
    const auto tiles =
        std::visit([&](const auto& tiling) { return tiles_of(tiling, heads, target); }, choice);
    std::string name = std::visit([](const auto& tiling) { return name_of(tiling); }, choice);
    const bool has_result = is_forward || std::holds_alternative<AttentionTiling>(choice);
    if (!tiles || !has_result || std::ranges::count(problem.candidates, name, &Candidate::name) > 0)
      return;
    problem.offer(std::move(name), cost,
                  [&node = problem.node, kernel = *tiles] { return with_tiles(node, kernel); });
  };
  if (problem.options.attention) offer(*problem.options.attention, kRequired);
  if (!problem.candidates.empty()) return;

  // Tensor cores round the softmax's weights, which does not pay for fewer keys than fill one
  // matrix.
  const bool on_tensor_cores =
      !kIsBrowser && problem.allows_tensor_cores(operand_type(attention, 3), heads.size) &&
      keys.bounds().max >= target.matrix.value().depth;
  const char* const forward = on_tensor_cores ? "attention f16" : "attention f32";
  problem.set_key(is_forward ? forward : "attention gradient",
                  {heads.count, heads.queries, heads.keys, heads.size});
  const auto prefer = [&](const std::vector<AttentionChoice>& choices) {
    for (const AttentionChoice& choice : choices) offer(choice, kPreferred);
  };
  const int64_t most_keys = keys.bounds().max;
  if (suits_rows(heads, most_keys, target)) prefer(preferred_row_tilings(heads, most_keys, target));
  if (on_tensor_cores) prefer(preferred_matrix_tilings(heads, target));
  prefer(preferred_tilings(heads, target));
}

/// Unfused attention stores every score, so the tuner tries it only where they are few. It is best
/// for heads so wide that a flash kernel has registers for only a few queries.
void unfused_attention(Problem& problem) {
  constexpr int64_t kFewScores = int64_t{1} << 22;
  constexpr int64_t kManyScores = int64_t{1} << 26;
  constexpr int64_t kWideHead = 256;
  const Value& bias = problem.node->input(3);
  const int64_t scores = bias->element_count().typical();
  const bool is_faster = problem.node->dim(-1).typical() > kWideHead &&
                         problem.node->dim(-2).typical() > kWideHead && scores <= kManyScores;
  if (!problem.candidates.empty() && !is_faster && scores > kFewScores) return;
  const ops::Attention parts = ops::Attention::of(*problem.node);
  const bool rounds_weights = parts.result == ops::AttentionResult::Average &&
                              operand_type(*problem.node, 3) == DType::F16 &&
                              problem.allows_tensor_cores(DType::F16, parts.keys->dim(-2));
  problem.offer("unfused", is_faster ? kPreferred - 1 : kAlternative, [parts, rounds_weights] {
    return ops::decompose_attention(parts, rounds_weights ? DType::F16 : std::optional<DType>());
  });
}

}  // namespace weft::selection
