// The algorithms for ArgSort and Scatter that have kernels of their own. graph/ops has the others,
// which need only gathers and reductions.
#include <bit>

#include "base/math.h"
#include "base/os/platform.h"
#include "compiler/select/algorithm.h"
#include "graph/ops/scatter.h"
#include "graph/ops/search.h"
#include "graph/ops/sorting_network.h"

namespace weft::selection {

void sorting_network(Problem& problem) {
  constexpr int64_t kShortRow = 64;  // Comparing all its pairs is as fast.
  constexpr int kLargestBlockBits = 11;
  constexpr int kBytesPerElement = 9;  // A word of two halves, and the padding between banks.
  const Value& node = problem.node;
  const Dim& length = node->input()->dim(1);
  const int64_t longest = ops::longest(length);
  // The network is for the longest row that the sizes allow, so it must not be far too long.
  if (kIsBrowser || !problem.has_workgroups() || !ops::has_narrow_keys(*node) ||
      node->dim(1) == 1 || longest <= kShortRow || longest > 4 * length.typical()) {
    return;
  }
  const int most = std::min(problem.target.shared_memory_bytes / kBytesPerElement,
                            problem.target.max_workgroup_threads << kSortedBitsPerThread);
  const int block_bits =
      std::min<int>(kLargestBlockBits, std::bit_width(static_cast<unsigned>(most)) - 1);
  // For the first few of a long row, it is cheaper to narrow down the candidates.
  const bool wants_few = longest > 1 << block_bits && 8 * ops::longest(node->dim(1)) <= longest;
  problem.offer("bitonic", wants_few ? kAlternative + 1 : kPreferred,
                [&node, block_bits] { return ops::argsort_by_network(*node, block_bits); });
}

/// For many short batches of single elements, as in a scatter along the last axis.
void scatter_in_workgroups(Problem& problem) {
  constexpr int kThreads = 256;
  constexpr int64_t kMaxUpdatesPerThread = 8;
  constexpr int kBytesPerRow = 8;    // Its value, and the claim on it.
  constexpr int64_t kMaxPasses = 8;  // Of workgroups over one batch's updates.
  const Value& node = problem.node;
  const Target& target = problem.target;
  const int64_t updates = node->input(1)->dim(1).bounds().max;
  const int threads = std::min(kThreads, target.max_workgroup_threads);
  const auto room = static_cast<int64_t>(
      std::bit_floor(static_cast<unsigned>(target.shared_memory_bytes - 1) / kBytesPerRow));
  if (kIsBrowser || !problem.has_workgroups() || node->dim(2) != 1 || size_of(node->dtype()) > 4 ||
      ops::has_few_updates(*node) || updates > kMaxUpdatesPerThread * threads ||
      node->dim(1).typical() > kMaxPasses * room) {
    return;
  }
  const auto rows = static_cast<int>(std::min(room, round_up(node->dim(1).typical(), threads)));
  problem.offer("in workgroups", kPreferred, [&node, rows, threads] {
    return ops::in_float32(node->input(0), [&](const Value& data) {
      return with_choice(
          ops::scatter_rows(data, node->input(1), ir::cast(node->input(2), data->dtype()),
                            node->attributes().combiner),
          {ScatterKernel{rows, threads}});
    });
  });
}

void scatter_by_segments(Problem& problem) {
  const Value& node = problem.node;
  if (kIsBrowser || !problem.target.has_compute || node->attributes().combiner == ops::kReplace ||
      ops::has_few_updates(*node)) {
    return;
  }
  problem.offer("sort and reduce", kPreferred, [&node] { return ops::scatter_by_segments(*node); });
}

}  // namespace weft::selection
