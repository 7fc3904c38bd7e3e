// The block formats of ggml and GGUF files, such as "q4_0" and "q6_k".
#pragma once

#include "graph/ops/quantised.h"

namespace weft::ops {

struct GgmlBlock {
  int64_t elements;
  int64_t bytes;
};

/// Absent if Weft lacks the format.
std::optional<GgmlBlock> find_ggml_block(std::string_view format);

/// The float32 weights in `bytes`, whose last axis is a whole number of blocks.
Value dequantise_ggml(const Value& bytes, std::string_view format, const MakeConstant& constant);

Value decompose_ggml(const ir::Node& node);

/// The same weights as a GroupedMatrix, whose parts are folded at load and take about as much
/// memory as `bytes`. Absent for the few formats whose codes it cannot hold.
std::optional<GroupedMatrix> regroup_ggml(const Value& bytes, std::string_view format,
                                          const MakeConstant& constant);

}  // namespace weft::ops
