// A template is a function over a builder. It reads through a Reader and writes through a Writer,
// and so knows nothing of what is fused around it. Each returns the name of the program it chose.
#pragma once

#include "compiler/codegen/writer.h"
#include "compiler/select/choice.h"

namespace weft::codegen {

using selection::AttentionTiles;
using selection::AttentionTiling;
using selection::MatmulTiling;
using selection::MatrixAttentionTiles;
using selection::MatrixTiling;
using selection::RowAttentionTiles;

struct Context {
  kernel::Builder& builder;
  const schedule::Item& item;
  const schedule::Layouts& layouts;
  Reader& reader;
  Writer& writer;
  OverflowCheck& overflow;
};

std::string emit_map(const Context& context);
std::string emit_reduce(const Context& context);
std::string emit_scan(const Context& context);
std::string emit_update(const Context& context);
std::string emit_matmul(const Context& context);
std::string emit_attention(const Context& context);

// `emit_matmul` and `emit_attention` call these for nodes on which they were selected.
void emit_row_attention(const Context& context, const RowAttentionTiles& tiles);
void emit_matrix_matmul(const Context& context, const MatrixTiling& tiling);
void emit_matrix_attention(const Context& context, const MatrixAttentionTiles& tiles);

/// Whether a matmul's left (0) or right (1) operand, with these strides, is nearer to contiguous
/// along the inner axis than across it.
bool is_read_along_depth(const std::vector<double>& strides, size_t side);

/// Runs `body` for each step below `count`, in runs of `unroll` that are written out. A last run
/// may have steps beyond `count`.
void for_each_step(kernel::Builder& builder, const Dim& count, int unroll,
                   const std::function<void(const Dim& step)>& body);

}  // namespace weft::codegen
