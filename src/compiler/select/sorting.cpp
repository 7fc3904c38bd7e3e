// The algorithms for ArgSort and Scatter that have kernels of their own. graph/ops has the others,
// which need only gathers and reductions.
#include <bit>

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

void scatter_by_segments(Problem& problem) {
  const Value& node = problem.node;
  if (kIsBrowser || !problem.target.has_compute || node->attributes().combiner == ops::kReplace ||
      ops::has_few_updates(*node)) {
    return;
  }
  problem.offer("sort and reduce", kPreferred, [&node] { return ops::scatter_by_segments(*node); });
}

}  // namespace weft::selection
