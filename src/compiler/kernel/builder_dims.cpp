// The Builder's conversions between Dims and 32-bit expressions.
#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "base/error.h"
#include "compiler/kernel/builder.h"

namespace weft::kernel {
namespace {

using AtomKind = Dim::Atom::Kind;

constexpr int64_t kLargestIndex = std::numeric_limits<int32_t>::max();

/// The factors of `term` that are not sizes. They come last.
std::span<const Dim::AtomPtr> coordinates_of(const Dim::Term& term) {
  const auto is_size = [](const Dim::AtomPtr& factor) { return factor->depth == 0; };
  return {std::ranges::find_if_not(term.factors, is_size), term.factors.end()};
}

}  // namespace

Dim quad_lanes(const Dim& quad) {
  ensure(!has_lanes(quad), "a vector of quads would confuse its lanes with theirs");
  return quad * kLanes + lane();
}

const Dim& lane() {
  static const Dim kLane = Dim::index(std::numeric_limits<int>::max(), kLanes);
  return kLane;
}

std::optional<Dim> aligned_quad(const Dim& dim) {
  const Dim first = dim - lane();
  if (has_lanes(first) || !first.divisible_by(kLanes)) return std::nullopt;
  return first / kLanes;
}

Expr Builder::uniform_at(size_t index) {
  return emit({.operation = Operation::Uniform,
               .type = {Base::U32},
               .payload = static_cast<uint32_t>(index)});
}

Expr Builder::uniform(const Dim& size) {
  Dims& uniforms = kernel_.uniforms;
  const auto first = uniforms.begin() + (kernel_.is_sliceable ? std::ssize(kernel_.workgroups) : 0);
  const auto index = static_cast<size_t>(std::find(first, uniforms.end(), size) - uniforms.begin());
  if (index == uniforms.size()) uniforms.push_back(size);
  return uniform_at(index);
}

Expr Builder::group_id(uint32_t axis) {
  const Expr in_slice =
      emit({.operation = Operation::GroupId, .type = {Base::U32}, .payload = axis});
  return kernel_.is_sliceable ? in_slice + uniform_at(axis) : in_slice;
}

void Builder::require_indexable(const Dim& size) {
  // The executor checks every uniform's range.
  if (size.bounds().max > kLargestIndex) uniform(size);
}

/// Like `value_of`, with a range check, for operations in which wrapping around would matter.
Expr Builder::lower_operand(const Dim& dim) {
  if (dim.bounds().max > kLargestIndex) require_indexable(upper_bound(dim));
  return value_of(dim);
}

Expr Builder::lower_atom(const Dim::Atom& atom) {
  if (atom.kind == AtomKind::Index) return coordinates_.at(atom.depth - 1);
  const Expr a = lower_operand(atom.left);
  const Expr b = lower_operand(atom.right);
  if (atom.kind == AtomKind::Min || atom.kind == AtomKind::Max) {
    const Expr x = bitcast(a, Base::I32);
    const Expr y = bitcast(b, Base::I32);
    return bitcast(atom.kind == AtomKind::Min ? min(x, y) : max(x, y), Base::U32);
  }
  if (proves_at_most(0, atom.left)) return atom.kind == AtomKind::Div ? a / b : a % b;
  // For negative a, floor(a / b) is ~(~a / b).
  const Expr sign = bitcast(bitcast(a, Base::I32) >> 31, Base::U32);
  const Expr quotient = ((a ^ sign) / b) ^ sign;
  return atom.kind == AtomKind::Div ? quotient : a - quotient * b;
}

// The host does all the arithmetic on sizes, so a shader sees only finished strides and extents. It
// is then the same shader for `4*n` as for `(n+1)/2`.
Expr Builder::lower_sum(const Dim& dim) {
  if (dim.depth() == 0 && !dim.constant() && range_of(DType::I32).contains(dim.bounds())) {
    return uniform(dim);
  }
  Expr sum = literal({Base::U32}, 0);
  const auto terms = dim.terms();
  for (auto term = terms.begin(); term != terms.end();) {
    // Terms with the same coordinates are neighbours.
    const auto coordinates = coordinates_of(*term);
    Dim stride;
    do {
      const Dim::Term sizes{term->coefficient,
                            {term->factors.begin(), term->factors.end() - std::ssize(coordinates)}};
      stride = stride + (sizes.factors.empty() ? Dim(sizes.coefficient) : Dim({sizes}, 0));
    } while (++term != terms.end() &&
             std::ranges::equal(coordinates, coordinates_of(*term),
                                [](const auto& a, const auto& b) { return *a == *b; }));
    const bool subtracts = stride.bounds().max < 0;
    if (subtracts) stride = -stride;
    Expr product = stride.constant() ? literal({Base::U32}, static_cast<uint32_t>(stride.offset()))
                                     : uniform(stride);
    for (const Dim::AtomPtr& factor : coordinates) product = value_of(Dim(factor)) * product;
    sum = subtracts ? sum - product : sum + product;
  }
  // The constant comes last, where drivers fold it into the address.
  const Expr offset = literal({Base::U32}, static_cast<uint32_t>(std::abs(dim.offset())));
  return dim.offset() >= 0 ? sum + offset : sum - offset;
}

Expr Builder::value_of(const Dim& dim) {
  if (const auto known = lowered_.find(dim); known != lowered_.end()) return known->second;
  Expr value;
  if (has_lanes(dim)) {
    value = compose_lanes([&](int i) { return value_of(at_lane(dim, i)); });
  } else {
    value = dim.atom() && dim.depth() > 0 ? lower_atom(*dim.atom()) : lower_sum(dim);
  }
  return lowered_[dim] = value;
}

Dim Builder::bind(const Expr& value, const Dim& extent) {
  ensure(value.type() == Type{Base::U32}, "a coordinate is a U32 scalar");
  if (const auto known = value.literal()) return *known;
  const auto [entry, is_new] = bound_.try_emplace({value.id(), extent.hash()});
  if (is_new) {
    coordinates_.push_back(value);
    entry->second = Dim::index(static_cast<int>(coordinates_.size()), extent);
  }
  return entry->second;
}

Expr Builder::within(const Dim& dim, const Dim& extent) {
  if (proves_within(dim, extent)) return boolean(true);
  if (dim.bounds().max < 0 || proves_at_most(extent, dim)) return boolean(false);
  // Negative values wrap to large ones.
  return lower_operand(dim) < lower_operand(extent);
}

Dim Builder::clamp(const Dim& dim, const Dim& extent) {
  if (proves_within(dim, extent)) return dim;
  return bind(min(value_of(dim), value_of(extent - 1)), extent);
}

}  // namespace weft::kernel
