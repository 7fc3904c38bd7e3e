// Words in a texture, for targets without storage buffers.
#pragma once

#include "base/texel_format.h"
#include "compiler/kernel/words.h"

namespace weft::kernel {

/// A texture that a kernel reads, anywhere.
class SampledTexture final : public Words {
 public:
  SampledTexture(Builder& builder, Base base, TexelFormat format);

  Expr load(const Dim& index) const override;
  void store(const Dim& index, const Expr& value) const override;
  void store_bits(const Dim& index, const Expr& mask, const Expr& bits) const override;

 private:
  Expr channels_around(const Dim& index) const;
  Expr load_bits(const Dim& index) const;
  Expr load_unaligned(const Dim& first) const;

  Builder& builder_;
  Base base_;
  TexelFormat format_;
  MemoryRef texture_;
};

/// The one texel that a thread writes. Indices count from its first word.
class OwnTexel final : public Words {
 public:
  OwnTexel(Builder& builder, TexelFormat format);

  Expr load(const Dim& index) const override;
  void store(const Dim& index, const Expr& value) const override;
  void store_bits(const Dim& index, const Expr& mask, const Expr& bits) const override;
  /// Writes the stored words to the texture.
  void commit() const;

 private:
  void update(const Dim& index, const std::function<Expr(const Expr& old)>& replacement) const;

  Builder& builder_;
  TexelFormat format_;
  MemoryRef texture_;
  std::vector<MemoryRef> planes_;  // Variables.
};

}  // namespace weft::kernel
