// Dequantise: quantised weights as a composite that names its format. It decomposes into arithmetic
// on views, which fuses into the kernel that reads the weights, so they stay packed on the device.
#pragma once

#include <functional>

#include "graph/ops/grouped.h"

namespace weft::ops {

/// The property of a Dequantise node.
struct Quantisation {
  enum class Scheme : uint8_t {
    /// (codes, scales[, zeros]), all of the result's shape: `(codes - zeros) * scales`.
    Linear,
    /// (bytes, scales, zeros[, block_of]): each row is codes of `bits` each, low bits first, with a
    /// scale and a zero point for each block.
    Blocked,
    /// (bytes, tables...): each row is blocks in the layout of graph/ops/ggml.h called `format`.
    Ggml,
    /// The parts of a GroupedMatrix with these `codes`.
    Grouped,
  };

  Scheme scheme = Scheme::Linear;
  int bits = 8;  // Stored bits per element, rounded down.
  int64_t block_size = 0;
  std::string_view format;
  CodeFormat codes;

  bool operator==(const Quantisation&) const = default;
};

std::string describe(const Quantisation& quantisation);

/// `codes - zeros`, as int32 unless they are floats. `zeros` may be null.
Value centred(const Value& codes, const Value& zeros);
/// `(codes - zeros) * scales`, in the type of `scales`. The operands broadcast, and `zeros` may be
/// null. `bits` says how `codes` are stored.
Value dequantise_linear(const Value& codes, const Value& scales, const Value& zeros, int bits);

/// Rows of `count` weights, in the type of the scales, from uint8 rows of 2-, 4- or 8-bit codes.
/// Scales and zero points may have any shape with the right number of elements. Zero points are
/// packed like the codes, or floats, or null for the middle code. `block_of` lists the block of
/// each weight in a row, or is null if the blocks are consecutive.
Value dequantise_blocks(const Value& bytes, const Value& scales, const Value& zeros, int bits,
                        int64_t block_size, const Dim& count, const Value& block_of = nullptr);

/// Whether all rows share this input of a Dequantise node. Other inputs have data for each row.
bool is_shared_by_rows(const ir::Node& node, size_t input);
Value decompose_dequantise(const ir::Node& node);

/// How many codes of 2, 4 or 8 bits a byte holds. Throws for any other width.
int codes_per_byte(int64_t bits);
/// The first `count` such codes in the uint8 `bytes` along the last axis, low bits first.
Value unpack_codes(const Value& bytes, int bits, const Dim& count);
/// Reads the last axis of `fields`, each `from_bits` wide, as one stream with the low bits first,
/// and cuts `count` fields of `to_bits` from it. Zeros follow the stream. The result is unsigned.
Value regroup_bits(const Value& fields, int from_bits, int to_bits, const Dim& count);

/// Turns a table into a weight of the graph's source.
using MakeConstant = std::function<Value(const Array&)>;
/// `meaning(code)` as float32, for `codes` from zero up to `count`.
Value decode_by_table(const MakeConstant& constant, const Value& codes, int count,
                      const std::function<double(int)>& meaning);

}  // namespace weft::ops
