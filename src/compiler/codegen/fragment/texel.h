// Code generation for fragment shaders. Each thread computes one texel, through the same Reader as
// a compute kernel, but alone: there is no shared memory.
#pragma once

#include "compiler/codegen/templates.h"

namespace weft::codegen::fragment {

/// The texel of the item's output that a thread writes.
class Texel {
 public:
  /// Ends the threads that lie past the output's last texel.
  explicit Texel(const Context& context);

  const schedule::Packing& packing() const { return packing_; }
  /// In a packing with blocks: the matrix, and the first row and column of this texel's block.
  Dims block_origin() const;

  /// Writes the texel part by part. `compute` gets coordinates in the anchor, or in the domain if
  /// there is none, and defines the anchor there. They have lanes only if `vectors` allows it.
  void fill(bool vectors, const std::function<void(const Dims& at)>& compute) const;
  /// Sets how many texels one draw may take. Call it last, when the work for each is known.
  void set_launch() const;

 private:
  const Context& context_;
  const ir::Node& output_;
  const schedule::Packing& packing_;
  int capacity_;  // In elements.
  Dim count_;
  Dim number_;
};

std::string emit_map(const Context& context, const Texel& texel);
std::string emit_reduce(const Context& context, const Texel& texel);
std::string emit_scan(const Context& context, const Texel& texel);
std::string emit_matmul(const Context& context, const Texel& texel);

}  // namespace weft::codegen::fragment
