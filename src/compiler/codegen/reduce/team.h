#pragma once

#include "compiler/kernel/element.h"

namespace weft::codegen {

/// A workgroup's threads, divided into teams of the same size, which is a power of two.
class Team {
 public:
  /// If `interleaved`, neighbouring threads belong to neighbouring teams.
  Team(kernel::Builder& builder, const Dim& thread, int size, int count, bool interleaved);

  /// Which team this thread is in, and which of its members it is.
  const Dim& index() const { return index_; }
  const Dim& member() const { return member_; }

  /// Folds the members' values, so that each of them has the whole. It may have barriers, and a
  /// loop around it needs one more.
  kernel::Element fold(ir::Op combiner, kernel::Element own, int lanes) const;

 private:
  int fold_within_subgroups(ir::Op combiner, kernel::Element& own) const;

  kernel::Builder& builder_;
  int size_;
  int count_;
  bool interleaved_;
  Dim index_;
  Dim member_;
};

kernel::Element fold_pairwise(ir::Op combiner, std::span<const kernel::Element> parts);

}  // namespace weft::codegen
