// Divides a workgroup into clusters of threads that reduce together, as in Vulkan's clustered
// subgroup operations. All have the same size, a power of two, which may exceed a subgroup's.
#pragma once

#include "compiler/codegen/common.h"

namespace weft::codegen {

class Cluster {
 public:
  /// If `interleaved`, neighbouring threads belong to neighbouring clusters.
  Cluster(Builder& builder, const Dim& thread, int size, int count, bool interleaved);

  /// Which cluster this thread is in, and which of its members it is.
  const Dim& index() const { return index_; }
  const Dim& member() const { return member_; }

  /// All-reduce: every member gets the combination of the members' values. It may have barriers,
  /// and a loop around it needs one more.
  Element reduce(ir::Op combiner, Element own, int lanes) const;

  struct Prefix {
    Element before;  // The combination of the earlier members' values.
    Element total;
  };
  /// An exclusive scan of scalars over the members. It has barriers as `reduce` does.
  Prefix scan(ir::Op combiner, const Element& own) const;

  /// If so, neither of those has a barrier.
  bool is_within_subgroup() const { return members_in_subgroup() == size_; }

 private:
  int members_in_subgroup() const;
  /// Each part of a cluster, of `alike` members, has one value. Returns `fan_in` of the `count`
  /// values, of which number i is that of part `part_of(i)`.
  std::vector<Element> exchange(const Element& own, int lanes, int alike, int count, int fan_in,
                                const std::function<Dim(int)>& part_of) const;

  Builder& builder_;
  int size_;
  int count_;
  bool interleaved_;
  Dim index_;
  Dim member_;
};

Element reduce_pairwise(ir::Op combiner, std::span<const Element> parts);

}  // namespace weft::codegen
