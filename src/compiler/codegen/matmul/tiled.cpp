// The tiled matrix product. Convolution is this template too, with a window among its readers.
#include "base/error.h"
#include "base/os/platform.h"
#include "compiler/codegen/matmul/frame.h"
#include "compiler/codegen/matmul/register_block.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {
namespace {

using kernel::Expr;

class MatmulEmitter {
 public:
  MatmulEmitter(const Context& context, const MatmulTiling& tiling)
      : builder_(context.builder),
        writer_(context.writer),
        tiling_(tiling),
        frame_(context, tiling.rows(), tiling.columns(), tiling.threads()),
        shapes_{tiling.tile(tiling.rows(), frame_.is_along_depth(kLeft)),
                tiling.tile(tiling.columns(), frame_.is_along_depth(kRight))},
        shared_(builder_.shared({kernel::Base::F32, kLanes}, tiling.shared_size())),
        thread_(frame_.thread()) {}

  void emit() {
    const int grid_threads = tiling_.thread_rows * tiling_.thread_columns;
    slice_ = thread_ / grid_threads;
    std::tie(thread_row_, thread_column_) =
        thread_position(thread_ % grid_threads, tiling_.thread_rows, tiling_.thread_columns);

    const Accumulators sums(builder_, tiling_.row_quads, tiling_.column_quads);
    accumulate(sums);
    if (tiling_.slices > 1) {
      write_sum_of_slices(sums);
    } else {
      write_own(sums);
    }
  }

 private:
  static constexpr size_t kLeft = ProductFrame::kLeft;
  static constexpr size_t kRight = ProductFrame::kRight;

  Tile tile(size_t side) const {
    const int base = side == kLeft ? 0 : shapes_[kLeft].size();
    return {builder_, shapes_.at(side), shared_, base, thread_, tiling_.threads()};
  }

  std::vector<Expr> fetch(size_t side, const Dim& step) const {
    return tile(side).fetch([&](const Dim& across, const Dim& depth) {
      return frame_.read(side, across, step * tiling_.depth + depth);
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
    const Dim steps = ceil_div(frame_.depth(), tiling_.depth);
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
        frame_.prepare(row(i), column_quad(j), sums.get(i, j));
      if ((i + 1) % kLanes == 0) writer_.flush();
    }
  }

  /// The slices' sums meet in the memory of the tiles, and all threads share the writing.
  void write_sum_of_slices(const Accumulators& sums) const {
    const int pitch = tiling_.columns() / kLanes;
    const int vectors = tiling_.rows() * pitch;
    for (int i = 0; i < sums.rows(); ++i) {
      for (int j = 0; j < sums.columns(); ++j) {
        builder_.store(shared_, slice_ * vectors + row(i) * pitch + column_quad(j), sums.get(i, j));
      }
    }
    builder_.barrier();
    builder_.return_if(~builder_.within(thread_, vectors));
    ensure(vectors < tiling_.threads() || vectors % tiling_.threads() == 0,
           "threads do not share a tile evenly");
    for (int first = 0; first < vectors; first += tiling_.threads()) {
      const Dim vector = (thread_ + first) % vectors;
      Expr total = builder_.load(shared_, vector);
      for (int slice = 1; slice < tiling_.slices; ++slice) {
        total = total + builder_.load(shared_, vector + slice * vectors);
      }
      frame_.prepare(vector / pitch, vector % pitch, total);
    }
    writer_.flush();
  }

  kernel::Builder& builder_;
  Writer& writer_;
  MatmulTiling tiling_;
  ProductFrame frame_;
  std::array<TileShape, 2> shapes_;
  kernel::MemoryRef shared_;
  Dim thread_;
  Dim slice_;
  Dim thread_row_;
  Dim thread_column_;
};

}  // namespace

std::string emit_matmul(const Context& context) {
  const auto [chosen, is_split_k] =
      selection::kernel_of<selection::MatmulKernel>(*context.item.anchors.front());
  if (!chosen) return emit_unshared_matmul(context);
  if (const auto* tiling = std::get_if<MatrixTiling>(&*chosen)) {
    if constexpr (!kIsBrowser) emit_matrix_matmul(context, *tiling);
    return is_split_k ? "matmul_units_split_k" : "matmul_units";
  }
  const auto& tiling = std::get<MatmulTiling>(*chosen);
  MatmulEmitter(context, tiling).emit();
  if (is_split_k) return "matmul_split_k";
  return tiling.slices > 1 ? "matmul_small_output" : "matmul_packed";
}

}  // namespace weft::codegen
