// The tiled matrix product. Convolution is this template too, with a window among its readers.
#include "base/error.h"
#include "codegen/launch.h"
#include "codegen/matmul_choice.h"
#include "codegen/templates.h"

namespace weft::codegen {
namespace {

using kernel::Expr;
using kernel::kLanes;

MatmulTiling tiling_for(const Context& context) {
  const auto choice =
      choose_matmul(*context.item.anchors.front(), context.builder.target(), context.tuning);
  if (!choice) internal_error("a product without a tiling was not decomposed");
  context.decision = choice->decision;
  return choice->choice.tiling;
}

class MatmulEmitter {
 public:
  explicit MatmulEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        product_(*context.item.anchors.front()),
        tiling_(tiling_for(context)),
        shapes_{tile_shape(kLeft), tile_shape(kRight)},
        shared_(builder_.shared({kernel::Base::F32, kLanes}, tiling_.shared_size())) {}

  std::string emit() {
    Dims grid = product_.shape();
    grid[grid.size() - 2] = ceil_div(product_.dim(-2), tiling_.rows());
    grid.back() = ceil_div(product_.dim(-1), tiling_.columns());
    const Launch ids = launch(builder_, tiling_.threads(), grid);
    batch_.assign(ids.group.begin(), ids.group.end() - 2);
    origin_ = {ids.group[batch_.size()] * tiling_.rows(), ids.group.back() * tiling_.columns()};
    thread_ = ids.thread;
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
    std::string_view program = tiling_.slices > 1 ? "small_output" : "packed";
    if (is_split(product_)) program = "split_k";
    return fmt::format("matmul_{}", program);
  }

 private:
  static constexpr size_t kLeft = 0;
  static constexpr size_t kRight = 1;

  TileShape tile_shape(size_t side) const {
    return tiling_.tile(side == kLeft ? tiling_.rows() : tiling_.columns(),
                        is_read_along_depth(context_.layouts.strides(*product_.input(side)), side));
  }

  Tile tile(size_t side) const {
    const int base = side == kLeft ? 0 : shapes_[kLeft].size();
    return {builder_, shapes_.at(side), shared_, base, thread_, tiling_.threads()};
  }

  std::vector<Expr> fetch(size_t side, const Dim& step) const {
    return tile(side).fetch([&](const Dim& across, const Dim& depth) {
      // What is computed beyond the edge is dropped, so any row will do there, without a mask.
      Dim outer = origin_.at(side) + across;
      if (!kernel::has_lanes(outer))
        outer = builder_.clamp(outer, product_.dim(side == kLeft ? -2 : -1));
      const Dim inner = step * tiling_.depth + depth;
      const Dims at =
          side == kLeft ? with_matrix(batch_, outer, inner) : with_matrix(batch_, inner, outer);
      return context_.reader.read_or(product_.input(side), at, 0.0F).value;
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
    const Dim steps = ceil_div(product_.input(kLeft)->dim(-1), tiling_.depth);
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

  void prepare(const Dim& row, const Dim& quad, const Expr& value) const {
    context_.writer.prepare_result(
        with_matrix(batch_, origin_[kLeft] + row, origin_[kRight] + kernel::quad_lanes(quad)),
        {product_.dtype(), value});
  }

  Dim row(int i) const { return row_quad(i / kLanes) * kLanes + i % kLanes; }

  void write_own(const Accumulators& sums) const {
    for (int i = 0; i < sums.rows(); ++i) {
      for (int j = 0; j < sums.columns(); ++j) prepare(row(i), column_quad(j), sums.get(i, j));
      if ((i + 1) % kLanes == 0) context_.writer.flush();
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
      prepare(vector / pitch, vector % pitch, total);
    }
    context_.writer.flush();
  }

  const Context& context_;
  kernel::Builder& builder_;
  const ir::Node& product_;
  MatmulTiling tiling_;
  std::array<TileShape, 2> shapes_;
  kernel::MemoryRef shared_;
  Dims batch_;
  std::array<Dim, 2> origin_;  // The workgroup's first row and column.
  Dim thread_;
  Dim slice_;
  Dim thread_row_;
  Dim thread_column_;
};

}  // namespace

std::string emit_matmul(const Context& context) { return MatmulEmitter(context).emit(); }

}  // namespace weft::codegen
