#include "compiler/codegen/reduce/cluster.h"

namespace weft::codegen {

Cluster::Cluster(Builder& builder, const Dim& thread, int size, int count, bool interleaved)
    : builder_(builder),
      size_(size),
      count_(count),
      interleaved_(interleaved),
      index_(interleaved ? thread % count : thread / size),
      member_(interleaved ? thread / count : thread % size) {}

/// Reduces with subgroup shuffles, and returns how many neighbouring members hold the same result.
int Cluster::reduce_within_subgroups(ir::Op combiner, Element& own) const {
  const Target& target = builder_.target();
  if (target.subgroup_size == 0 || size_ * count_ % target.max_subgroup_size != 0) return 1;
  const int stride = interleaved_ ? count_ : 1;
  int combined = 1;
  for (; combined < size_ && combined * stride < target.subgroup_size; combined *= 2) {
    own = compute(combiner, own, shuffle_xor(own, combined * stride));
  }
  return combined;
}

Element Cluster::reduce(ir::Op combiner, Element own, int lanes) const {
  const int radix = own.dtype == DType::F64 ? 4 : 16;  // An emulated sum is long.
  const int alike = reduce_within_subgroups(combiner, own);
  const Dim part = member_ / alike;
  for (int count = size_ / alike; count > 1;) {
    const auto shared = ElementMemory::shared(builder_, own.dtype, lanes, count * count_);
    const auto slot = [&](const Dim& member) {
      return interleaved_ ? member * count_ + index_ : index_ * count + member;
    };
    builder_.if_then(builder_.within(part, count) & builder_.within(member_ % alike, 1),
                     [&] { shared.store(slot(part % count), own); });
    builder_.barrier();
    const int fan_in = count <= radix ? count : (count > radix * radix / 2 ? radix : radix / 2);
    const int left = count / fan_in;
    std::vector<Element> parts;
    parts.reserve(fan_in);
    for (int i = 0; i < fan_in; ++i) parts.push_back(shared.load(slot(part % left + i * left)));
    own = reduce_pairwise(combiner, parts);
    count = left;
  }
  return own;
}

Element reduce_pairwise(ir::Op combiner, std::span<const Element> parts) {
  if (parts.size() == 1) return parts.front();
  const Element first = reduce_pairwise(combiner, parts.first(parts.size() / 2));
  return compute(combiner, first, reduce_pairwise(combiner, parts.subspan(parts.size() / 2)));
}

}  // namespace weft::codegen
