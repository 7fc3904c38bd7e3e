#include "compiler/codegen/reduce/cluster.h"

#include "graph/ir/primitives.h"

namespace weft::codegen {

Cluster::Cluster(Builder& builder, const Dim& thread, int size, int count, bool interleaved)
    : builder_(builder),
      size_(size),
      count_(count),
      interleaved_(interleaved),
      index_(interleaved ? thread % count : thread / size),
      member_(interleaved ? thread / count : thread % size) {}

/// How many neighbouring members can exchange values by subgroup shuffles.
int Cluster::members_in_subgroup() const {
  const Target& target = builder_.target();
  if (target.subgroup_size == 0 || size_ * count_ % target.max_subgroup_size != 0) return 1;
  return std::clamp(target.subgroup_size / (interleaved_ ? count_ : 1), 1, size_);
}

std::vector<Element> Cluster::exchange(const Element& own, int lanes, int alike, int count,
                                       int fan_in, const std::function<Dim(int)>& part_of) const {
  const auto shared = ElementMemory::shared(builder_, own.dtype, lanes, count * count_);
  const auto slot = [&](const Dim& part) {
    return interleaved_ ? part * count_ + index_ : index_ * count + part;
  };
  const Dim part = member_ / alike;
  builder_.if_then(builder_.within(part, count) & builder_.within(member_ % alike, 1),
                   [&] { shared.store(slot(part % count), own); });
  builder_.barrier();
  std::vector<Element> values;
  values.reserve(fan_in);
  for (int i = 0; i < fan_in; ++i) values.push_back(shared.load(slot(part_of(i))));
  return values;
}

Element Cluster::reduce(ir::Op combiner, Element own, int lanes) const {
  const int radix = own.dtype == DType::F64 ? 4 : 16;  // An emulated sum is long.
  const int alike = members_in_subgroup();
  for (int distance = 1; distance < alike; distance *= 2) {
    own = compute(combiner, own, shuffle_xor(own, distance * (interleaved_ ? count_ : 1)));
  }
  for (int count = size_ / alike; count > 1;) {
    const int fan_in = count <= radix ? count : (count > radix * radix / 2 ? radix : radix / 2);
    const int left = count / fan_in;
    own = reduce_pairwise(combiner, exchange(own, lanes, alike, count, fan_in, [&](int i) {
                            return member_ / alike % left + i * left;
                          }));
    count = left;
  }
  return own;
}

Cluster::Prefix Cluster::scan(ir::Op combiner, const Element& own) const {
  constexpr int kRadix = 8;
  const Element identity = constant(builder_, ir::identity_of(combiner, own.dtype));
  // Both cover a run of `alike` members, which grows until it is the cluster.
  Prefix prefix{identity, own};
  for (int alike = 1; alike < size_;) {
    const bool shuffles = alike < members_in_subgroup();
    const int fan_in = shuffles ? 2 : std::min(size_ / alike, kRadix);
    const Expr place = builder_.value_of(member_ / alike % fan_in);
    Element earlier = identity;
    if (shuffles) {
      const Element other = shuffle_xor(prefix.total, alike * (interleaved_ ? count_ : 1));
      earlier = select(place == 1, other, identity);
      prefix.total = compute(combiner, prefix.total, other);
    } else {
      const std::vector<Element> totals =
          exchange(prefix.total, 1, alike, size_ / alike, fan_in,
                   [&](int i) { return member_ / (alike * fan_in) * fan_in + i; });
      prefix.total = totals.front();
      for (int i = 1; i < fan_in; ++i) {
        earlier = select(place == i, prefix.total, earlier);
        prefix.total = compute(combiner, prefix.total, totals[i]);
      }
    }
    prefix.before = compute(combiner, earlier, prefix.before);
    alike *= fan_in;
  }
  return prefix;
}

Element reduce_pairwise(ir::Op combiner, std::span<const Element> parts) {
  if (parts.size() == 1) return parts.front();
  const Element first = reduce_pairwise(combiner, parts.first(parts.size() / 2));
  return compute(combiner, first, reduce_pairwise(combiner, parts.subspan(parts.size() / 2)));
}

}  // namespace weft::codegen
