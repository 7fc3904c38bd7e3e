// An algorithm is a function that looks at one node and, where it applies, offers candidates: each
// has a name, a cost, and the graph that the node would become. select.cpp lists them all.
#pragma once

#include <cmath>
#include <functional>

#include "compiler/select/choice.h"
#include "graph/ir/strides.h"
#include "graph/ops/ops.h"

namespace weft::selection {

using ir::Op;
using ir::Value;

/// Costs are compared only among the candidates for one node. Matmul tilings have estimates in
/// microseconds, and other algorithms have these ranks.
constexpr double kRequired = -HUGE_VAL;  // No other candidate is considered.
constexpr double kPreferred = 0;
constexpr double kAlternative = 1;  // Taken if nothing is preferred, or if tuning finds it faster.

struct Candidate {
  std::string name;  // The tuning cache stores it.
  double cost;
  /// Gives a node with a kernel, or a graph of simpler ops that are then selected in their turn.
  std::function<Value()> build;
};

/// One node to select for, and the candidates so far.
struct Problem {
  const Value& node;
  const Target& target;
  const Options& options;
  ir::Strides& strides;  // Of the nodes that some algorithm has asked about.
  std::vector<Candidate> candidates;
  /// For the tuner: nodes with equal keys get the same candidate. See `set_key`.
  std::string key;

  void offer(std::string name, double cost, std::function<Value()> build) {
    candidates.push_back({std::move(name), cost, std::move(build)});
  }
  /// Sets the key to the kind of work and its sizes, rounded to buckets.
  void set_key(std::string_view work, std::initializer_list<int64_t> sizes);

  /// Whether the threads of a workgroup can cooperate through shared memory, at a profit.
  bool has_workgroups() const { return target.has_compute && target.has_fast_shared_memory; }
  /// Whether sums of `depth` products of this type may run on the target's tensor cores.
  bool allows_tensor_cores(DType dtype, const Dim& depth) const;
};

// matmul.cpp
void batch_as_rows(Problem& problem);
void integers_as_bytes(Problem& problem);
void integers_as_floats(Problem& problem);
void tiled_gemm(Problem& problem);
void register_gemm(Problem& problem);
void matmul_as_reduction(Problem& problem);
// quantised_matmul.cpp
void quantised_matmul(Problem& problem);
// convolution.cpp
void packed_implicit_gemm(Problem& problem);
void winograd(Problem& problem);
void implicit_gemm(Problem& problem);
// attention.cpp
void grouped_heads(Problem& problem);
void flash_attention(Problem& problem);
void unfused_attention(Problem& problem);
// reduction.cpp
void two_pass_reduction(Problem& problem);
void one_pass_reduction(Problem& problem);
void two_pass_scan(Problem& problem);
void one_pass_scan(Problem& problem);
// recurrent.cpp
void rnn_kernels(Problem& problem);
// sorting.cpp
void sorting_network(Problem& problem);
void scatter_in_workgroups(Problem& problem);
void scatter_by_segments(Problem& problem);

}  // namespace weft::selection
