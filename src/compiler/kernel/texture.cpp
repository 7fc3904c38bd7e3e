#include "compiler/kernel/texture.h"

#include "base/error.h"

namespace weft::kernel {
namespace {

Expr has_bit(const Expr& number, int bit) { return (number & bit) != 0; }

}  // namespace

SampledTexture::SampledTexture(Builder& builder, Base base, TexelFormat format)
    : builder_(builder),
      base_(base),
      format_(format),
      texture_(builder.texture(format.planes, false)) {}

Expr SampledTexture::channels_around(const Dim& index) const {
  const Dim run = index / format_.channels;
  return builder_.load_texel(texture_, run / format_.planes, run % format_.planes);
}

/// Four neighbours lie in two texels at most, and are shifted into place by two and then by one.
Expr SampledTexture::load_unaligned(const Dim& first) const {
  const std::array texels{channels_around(first), channels_around(first + kLanes - 1)};
  const Expr offset = builder_.value_of(first % kLanes);
  const auto word = [&](int i) { return texels.at(i / kLanes)[i % kLanes]; };
  const auto halfway = [&](int i) { return select(has_bit(offset, 2), word(i + 2), word(i)); };
  return compose_lanes(
      [&](int i) { return select(has_bit(offset, 1), halfway(i + 1), halfway(i)); });
}

Expr SampledTexture::load_bits(const Dim& index) const {
  if (has_lanes(index)) {
    if (format_.channels == kLanes && !has_lanes(index - lane())) {
      return aligned_quad(index) ? channels_around(index - lane()) : load_unaligned(index - lane());
    }
    return compose_lanes([&](int i) { return load_bits(at_lane(index, i)); });
  }
  const Expr texel = channels_around(index);
  const Expr channel = builder_.value_of(index % format_.channels);
  const auto of_pair = [&](int i) { return select(has_bit(channel, 1), texel[i + 1], texel[i]); };
  if (format_.channels < kLanes) return of_pair(0);
  return select(has_bit(channel, 2), of_pair(2), of_pair(0));
}

Expr SampledTexture::load(const Dim& index) const { return bitcast(load_bits(index), base_); }

void SampledTexture::store(const Dim& /*index*/, const Expr& /*value*/) const {
  internal_error("a sampled texture is written");
}

void SampledTexture::store_bits(const Dim& index, const Expr& /*mask*/, const Expr& bits) const {
  store(index, bits);
}

OwnTexel::OwnTexel(Builder& builder, TexelFormat format)
    : builder_(builder), format_(format), texture_(builder.texture(format.planes, true)) {
  for (int plane = 0; plane < format.planes; ++plane) {
    planes_.push_back(builder.variable(builder.literal({Base::U32, kLanes}, 0)));
  }
}

Expr OwnTexel::load(const Dim& /*index*/) const {
  internal_error("a texture is read while it is drawn");
}

void OwnTexel::update(const Dim& index,
                      const std::function<Expr(const Expr& old)>& replacement) const {
  const std::optional<int64_t> plane = (at_lane(index, 0) / format_.channels).constant();
  ensure(plane && proves_within(index, format_.words()), "a thread writes outside its texel");
  const MemoryRef variable = planes_.at(*plane);
  const Expr old = builder_.load(variable);
  if (has_lanes(index)) return builder_.assign(variable, replacement(old));
  const Expr channel = builder_.value_of(index % format_.channels);
  builder_.assign(variable, compose_lanes([&](int i) {
                    return select(channel == i, replacement(old[i]), old[i]);
                  }));
}

void OwnTexel::store(const Dim& index, const Expr& value) const {
  ensure(!has_lanes(index) || aligned_quad(index), "a vector straddles two planes");
  update(index, [&](const Expr& /*old*/) { return bitcast(value, Base::U32); });
}

void OwnTexel::store_bits(const Dim& index, const Expr& mask, const Expr& bits) const {
  update(index, [&](const Expr& old) { return (old & ~mask) | bits; });
}

void OwnTexel::commit() const {
  for (int plane = 0; plane < format_.planes; ++plane) {
    builder_.store_texel(texture_, plane, builder_.load(planes_[plane]));
  }
}

}  // namespace weft::kernel
