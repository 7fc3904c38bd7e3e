// The kernel templates. Each emits one kind of kernel and returns its name. A template reads
// through a Reader (fused prologue) and writes through a Writer (fused epilogue).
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
  Builder& builder;
  const schedule::Item& item;
  const schedule::Layouts& layouts;
  Reader& reader;
  Writer& writer;
  OverflowCheck& overflow;
  /// Has the kernel dispatched `repeats` times, and returns the number of the current repeat.
  /// `thread` is this thread's number among all the `threads` of a dispatch. Call it before any
  /// read.
  std::function<Dim(const Dim& repeats, const Dim& thread, const Dim& threads)> repeat;

  const ir::Value& anchor() const { return item.anchors.front(); }
};

std::string emit_map(const Context& context);
std::string emit_reduce(const Context& context);
std::string emit_scan(const Context& context);
std::string emit_update(const Context& context);
std::string emit_matmul(const Context& context);
std::string emit_attention(const Context& context);
std::string emit_rnn(const Context& context);
std::string emit_delta_rule(const Context& context);
std::string emit_sort(const Context& context);
std::string emit_segments(const Context& context);
std::string emit_scatter(const Context& context);
std::string emit_transform(const Context& context);

/// `emit_scan` calls this for a Scan along its innermost axis, with a power of two of threads a
/// row.
void emit_row_scan(const Context& context, const std::vector<int>& row_axes, int threads_per_row);

// `emit_matmul` and `emit_attention` call these for nodes on which they were selected.
void emit_row_attention(const Context& context, const RowAttentionTiles& tiles);
void emit_matrix_matmul(const Context& context, const MatrixTiling& tiling);
void emit_packed_matmul(const Context& context, const selection::PackedTiling& tiling);
void emit_quantised_gemv(const Context& context, const selection::GemvTiling& tiling);
void emit_matrix_attention(const Context& context, const MatrixAttentionTiles& tiles);

/// The sides of a matmul, as indices of its inputs.
constexpr size_t kLeft = 0;
constexpr size_t kRight = 1;

/// Whether a matmul operand with these strides is nearer to contiguous along K than across it.
bool is_read_along_depth(const std::vector<double>& strides, size_t side);

/// Runs `body` for each step below `count`, unrolled `unroll` times. The last run may have steps
/// beyond `count`.
void for_each_step(Builder& builder, const Dim& count, int unroll,
                   const std::function<void(const Dim& step)>& body);

}  // namespace weft::codegen
