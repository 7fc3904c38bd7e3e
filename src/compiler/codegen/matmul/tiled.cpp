// Tiled GEMM in shared memory. Convolution uses it as an implicit GEMM, with im2col in the
// prologue.
#include "base/os/platform.h"
#include "compiler/codegen/matmul/register_block.h"
#include "compiler/codegen/matmul/workgroup.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {
namespace {

class MatmulEmitter {
 public:
  MatmulEmitter(const Context& context, const MatmulTiling& tiling)
      : builder_(context.builder),
        tiling_(tiling),
        group_(context, tiling.rows(), tiling.columns(), tiling.threads()),
        shapes_{tiling.tile(tiling.rows(), group_.is_along_depth(kLeft)),
                tiling.tile(tiling.columns(), group_.is_along_depth(kRight))},
        base_(group_.multiplies_bytes() ? Base::U32 : Base::F32),
        shared_(builder_.shared({base_, kLanes}, tiling.shared_size())) {}

  void emit() {
    const int grid_threads = tiling_.thread_rows * tiling_.thread_columns;
    slice_ = group_.thread() / grid_threads;
    std::tie(thread_row_, thread_column_) = thread_position(
        group_.thread() % grid_threads, tiling_.thread_rows, tiling_.thread_columns);

    const Accumulators sums(builder_, tiling_.row_quads, tiling_.column_quads,
                            group_.base_of_sums());
    accumulate(sums);
    if (tiling_.slices > 1) {
      write_sum_of_slices(sums);
    } else {
      write_own(sums);
    }
  }

 private:
  Tile tile(size_t side) const {
    const int base = side == kLeft ? 0 : shapes_[kLeft].size();
    return {builder_, shapes_.at(side), shared_, base, group_.thread(), tiling_.threads()};
  }

  std::vector<Expr> fetch(size_t side, const Dim& step) const {
    return tile(side).fetch([&](const Dim& across, const Dim& depth) {
      return group_.read(side, across, step * tiling_.depth + depth);
    });
  }

  Dim row_quad(int i) const { return thread_row_ + i * tiling_.thread_rows; }
  Dim column_quad(int j) const { return thread_column_ + j * tiling_.thread_columns; }

  void multiply(const Accumulators& sums) const {
    const int depth_quads = tiling_.depth / kLanes / tiling_.slices;
    const Dim first = slice_ * depth_quads;
    const Tile left = tile(kLeft);
    const Tile right = tile(kRight);
    sums.multiply_add([&](int i, int k) { return left.fragment(row_quad(i), first + k); },
                      [&](int j, int k) { return right.fragment(column_quad(j), first + k); },
                      depth_quads);
  }

  /// The next tiles are fetched before the present ones are multiplied, and staged after.
  void accumulate(const Accumulators& sums) const {
    const auto fetch_both = [&](const Dim& step) {
      return std::array{fetch(kLeft, step), fetch(kRight, step)};
    };
    const auto stage_both = [&](const auto& fetched) {
      for (const size_t side : {kLeft, kRight}) tile(side).stage(fetched.at(side));
      builder_.barrier();
    };
    const Dim steps = ceil_div(group_.depth(), tiling_.depth);
    stage_both(fetch_both(0));
    if (steps == 1) {
      multiply(sums);
      if (tiling_.slices > 1) builder_.barrier();
      return;
    }
    builder_.loop(steps, [&](const Dim& step) {
      const auto next = fetch_both(builder_.clamp(step + 1, steps));
      multiply(sums);
      builder_.barrier();
      stage_both(next);
    });
  }

  Dim row(int i) const { return row_quad(i / kLanes) * kLanes + i % kLanes; }

  void write_own(const Accumulators& sums) const {
    for (int i = 0; i < sums.rows(); ++i) {
      for (int j = 0; j < sums.columns(); ++j)
        group_.prepare(row(i), column_quad(j), sums.get(i, j));
      if ((i + 1) % kLanes == 0) group_.flush();
    }
  }

  /// The K slices' sums are added in the tiles' shared memory, and all threads share the epilogue.
  void write_sum_of_slices(const Accumulators& sums) const {
    const int pitch = tiling_.columns() / kLanes;
    const int vectors = tiling_.rows() * pitch;
    for (int i = 0; i < sums.rows(); ++i) {
      for (int j = 0; j < sums.columns(); ++j) {
        builder_.store(shared_, slice_ * vectors + row(i) * pitch + column_quad(j),
                       bitcast(sums.get(i, j), base_));
      }
    }
    group_.write_sum_of_slices(shared_, tiling_.slices, pitch);
  }

  Builder& builder_;
  MatmulTiling tiling_;
  GemmWorkgroup group_;
  std::array<TileShape, 2> shapes_;
  Base base_;  // Of shared memory.
  MemoryRef shared_;
  Dim slice_;
  Dim thread_row_;
  Dim thread_column_;
};

}  // namespace

std::string emit_matmul(const Context& context) {
  const auto* gemv =
      std::get_if<selection::GemvTiling>(&selection::choice_of(*context.anchor()).kernel);
  if (kHasLanguageModels && gemv != nullptr) {
    emit_quantised_gemv(context, *gemv);
    return "gemv_quantised";
  }
  const auto [chosen, is_split_k] =
      selection::kernel_of<selection::MatmulKernel>(*context.anchor());
  if (!chosen) return emit_unshared_matmul(context);
  const bool in_bytes = !kIsBrowser && ops::multiplies_bytes(*context.anchor());
  if (const auto* tiling = std::get_if<selection::PackedTiling>(&*chosen)) {
    if constexpr (!kIsBrowser) emit_packed_matmul(context, *tiling);
    if (tiling->run > selection::kOctet) return "matmul_units_quantised";
    return is_split_k ? "matmul_units_packed_split_k" : "matmul_units_packed";
  }
  if (const auto* tiling = std::get_if<MatrixTiling>(&*chosen)) {
    if (!kIsCoreModule) emit_matrix_matmul(context, *tiling);
    if (in_bytes) return "matmul_units_bytes";
    return is_split_k ? "matmul_units_split_k" : "matmul_units";
  }
  const auto& tiling = std::get<MatmulTiling>(*chosen);
  MatmulEmitter(context, tiling).emit();
  if (in_bytes) return "matmul_bytes";
  if (is_split_k) return "matmul_split_k";
  return tiling.slices > 1 ? "matmul_small_output" : "matmul_packed";
}

}  // namespace weft::codegen
