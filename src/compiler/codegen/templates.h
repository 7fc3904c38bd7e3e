// A template is a function over a builder. It reads through a Reader and writes through a Writer,
// and so knows nothing of what is fused around it. Each returns the name of the program it chose.
#pragma once

#include "compiler/codegen/writer.h"
#include "compiler/select/tuning.h"

namespace weft::codegen {

struct Context {
  kernel::Builder& builder;
  const schedule::Item& item;
  const schedule::Layouts& layouts;
  const Tuning& tuning;
  Reader& reader;
  Writer& writer;
  OverflowCheck& overflow;
  Decision& decision;  // For the template to fill in, if it had a choice.
};

std::string emit_map(const Context& context);
std::string emit_reduce(const Context& context);
std::string emit_scan(const Context& context);
std::string emit_update(const Context& context);
std::string emit_matmul(const Context& context);
std::string emit_attention(const Context& context);

// Those two turn to these, where their choice falls so.
struct MatrixAttentionTiles;
struct RowAttentionTiles;
void emit_row_attention(const Context& context, const RowAttentionTiles& tiles);
void emit_matrix_matmul(const Context& context, const MatrixTiling& tiling);
void emit_matrix_attention(const Context& context, const MatrixAttentionTiles& tiles);

/// Runs `body` for each step below `count`, in runs of `unroll` that are written out. A last run
/// may have steps beyond `count`.
void for_each_step(kernel::Builder& builder, const Dim& count, int unroll,
                   const std::function<void(const Dim& step)>& body);

}  // namespace weft::codegen
