// Random matrices in ggml's block formats, with finite scales and weights below one.
#pragma once

#include "graph/ops/ggml.h"
#include "graph/ops/rearrange.h"
#include "support/arguments.h"

namespace weft::testing {

struct GgmlSample {
  std::string_view format;
  int scale_offset;
  int scales;
  int exponent;  // Of the float16 scales.
};

/// Between them they have every kind of plane, group and offset.
constexpr GgmlSample kGgmlSamples[] = {
    {"q4_0", 0, 1, -5},  {"q4_k", 0, 2, -11},  {"q6_k", 208, 1, -13}, {"q5_0", 0, 1, -6},
    {"q2_k", 80, 2, -7}, {"q3_k", 108, 1, -8}, {"iq4_nl", 0, 1, -8},  {"q8_0", 0, 1, -8}};

struct SampleMatrix {
  ir::Value grouped;
  ir::Value decoded;  // Straight from the blocks.
};

/// `shape` ends in the rows and their length.
inline SampleMatrix sample_matrix(Arguments& arguments, const GgmlSample& sample, Dims shape) {
  const auto [elements, size] = ops::find_ggml_block(sample.format).value();
  shape.back() = shape.back() / elements * size;
  ir::Value bytes = arguments.weight(shape, DType::U8);
  const ir::Value place =
      ops::apply(ir::Op::Rem, {ir::iota(shape, bytes->rank() - 1, DType::I32), size});
  for (int i = 0; i < sample.scales; ++i) {
    const ir::Value top =
        ops::add(ops::apply(ir::Op::And, {bytes, 0x83}), (sample.exponent + 15) * 4);
    bytes = ops::where(ops::equal(place, sample.scale_offset + 2 * i + 1), top, bytes);
  }
  const ir::Value levels = arguments.weight({16}, DType::I8);
  const auto table = [&](const Array& /*numbers*/) { return ir::cast(levels, DType::F32); };
  return {ops::dequantise(ops::regroup_ggml(bytes, sample.format, table).value()),
          ops::dequantise_ggml(bytes, sample.format, table)};
}

}  // namespace weft::testing
