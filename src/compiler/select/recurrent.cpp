// The algorithms for Rnn: all steps in one workgroup for each sequence, or a dispatch for each
// step.
#include <algorithm>

#include "base/math.h"
#include "compiler/select/algorithm.h"

namespace weft::selection {

void rnn_kernels(Problem& problem) {
  if (kIsCoreModule) return;
  constexpr int kThreads = 256;
  constexpr int kWholeSubgroups = 64;
  const Value& node = problem.node;
  const Target& target = problem.target;
  const auto units = static_cast<int>(node->dim(-1).offset());
  const int64_t gates = node->input(1)->dim(1).offset();
  const int64_t sequences = node->dim(2).typical();
  problem.set_key("rnn", {node->dim(1).typical() * sequences, gates, units});
  const auto offer = [&](std::string name, const RnnKernel& kernel) {
    problem.offer(std::move(name), kPreferred,
                  [&node, kernel] { return with_choice(node, {kernel}); });
  };
  if (!problem.has_workgroups()) return offer("steps", {1, kWholeSubgroups});
  // Without subgroups, a unit's threads meet in shared memory, with a vector for each sequence.
  const bool shuffles = target.subgroup_size > 0;
  const int most_peers = shuffles ? target.subgroup_size : 16;

  // All steps in one kernel pay where the weights fit in a workgroup's registers.
  constexpr int kMaxOwnWeights = 96;
  constexpr int kMaxThreads = 512;
  const int most_threads = std::min(kMaxThreads, target.max_workgroup_threads);
  const int sharing = power_of_two_within(std::min(most_threads / units, units / 16), most_peers);
  const auto threads = static_cast<int>(round_up(int64_t{units} * sharing, kWholeSubgroups));
  if (threads <= most_threads && gates * units <= int64_t{kMaxOwnWeights} * sharing &&
      node->dim(0).bounds().max < target.max_loop_steps) {
    offer("all steps", {sharing, threads / sharing, 1, true});
  }
  const int peers = power_of_two_within(units / kLanes, most_peers);
  const int together = power_of_two_within(sequences, std::min(peers, shuffles ? 8 : 2));
  offer("steps", {peers, std::min(kThreads, target.max_workgroup_threads) / peers, together});
}

}  // namespace weft::selection
