// Matrices that are quantised in groups, in the one layout that the quantised matmul kernels read.
// A file's block format is converted to it at load, with no change of value.
#pragma once

#include <functional>
#include <span>

#include "graph/ops/ops.h"

namespace weft::ops {

/// How a row's codes are stored. Each plane is uint32 words, in which four neighbouring codes are
/// the same field of the four bytes, so that one shift and one mask serve all four. Later codes
/// take the higher fields, and then the next word.
struct CodeFormat {
  /// Every row is a whole number of these.
  static constexpr int kBlock = 32;

  int low_bits = 0;   // 2, 4 or 8.
  int high_bits = 0;  // 0, 1 or 2.
  int zero = 0;
  int group = kBlock;  // How many codes share a step: 16 or 32.
  bool has_offsets = false;
  bool has_levels = false;

  explicit operator bool() const { return low_bits > 0; }
  bool operator==(const CodeFormat&) const = default;
};

std::string describe(const CodeFormat& format);

/// `steps * level - offsets`, where a level is `code - zero`, or else `levels[code]`. Steps and
/// offsets may be any float32 expressions, which the kernels evaluate once for each group.
struct GroupedMatrix {
  CodeFormat format;
  Value low;      // [batch..., rows, words]
  Value steps;    // [batch..., rows, groups]
  Value high;     // Like `low`, or null.
  Value offsets;  // Like `steps`, or null.
  Value levels;   // Sixteen, or null.

  /// From the inputs of a Dequantise node, or those of a MatMul after the first.
  static GroupedMatrix of(const CodeFormat& format, std::span<const Value> inputs);
  Values inputs() const;
  Dims shape() const;
  /// Applies a view or a gather to each part that has rows.
  GroupedMatrix map(const std::function<Value(const Value&)>& change) const;
};

/// Non-negative `codes` of `bits` each along the last axis, as a plane.
Value pack_plane(const Value& codes, int bits);

Value dequantise(const GroupedMatrix& matrix);
/// The parts of `x`, if `dequantise` made it.
std::optional<GroupedMatrix> as_grouped(const ir::Node& x);
Value decompose_grouped(const GroupedMatrix& matrix);

/// A MatMul of `left` and the transpose of `right`, which has the same batch axes. Its property is
/// the CodeFormat.
Value grouped_matmul(const Value& left, const GroupedMatrix& right);
/// The right operand of such a MatMul.
GroupedMatrix grouped_operand(const ir::Node& product);

}  // namespace weft::ops
