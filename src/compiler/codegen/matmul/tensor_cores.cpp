// GEMM on tensor cores. Operands pass through the prologue into float16 or int8 tiles. The sums
// reach the epilogue through shared memory, since only the driver knows which thread holds which.
#include "compiler/codegen/half_tile.h"
#include "compiler/codegen/matmul/workgroup.h"

namespace weft::codegen {
namespace {

class MatrixMatmulEmitter {
 public:
  MatrixMatmulEmitter(const Context& context, const MatrixTiling& tiling)
      : builder_(context.builder),
        target_(builder_.target()),
        tiling_(tiling),
        group_(context, tiling.rows(), tiling.columns(), tiling.threads(target_)),
        shapes_{HalfTileShape{tiling.rows(), tiling.depth, group_.is_along_depth(kLeft)},
                HalfTileShape{tiling.columns(), tiling.depth, group_.is_along_depth(kRight)}},
        shared_(builder_.shared({Base::U32, kLanes},
                                std::max(shapes_[kLeft].size() + shapes_[kRight].size(),
                                         tiling.scratch_size(target_)))),
        place_(unflatten(group_.thread(), Dims{tiling.subgroup_rows, tiling.subgroup_columns,
                                               tiling.slices, target_.subgroup_size})) {
    builder_.use_subgroups();
  }

  void emit() const {
    const MatrixSums sums(builder_, tiling_.own_rows, tiling_.own_columns, group_.base_of_sums());
    accumulate(sums);
    write(sums);
  }

 private:
  using Fetched = std::array<std::vector<Expr>, 2>;

  Dim first_row() const { return place_[0] * tiling_.own_rows; }
  Dim first_column() const { return place_[1] * tiling_.own_columns; }
  const Dim& slice() const { return place_[2]; }

  /// How far a step goes along K, which counts words if they hold bytes.
  int step_depth() const { return group_.multiplies_bytes() ? tiling_.depth / 2 : tiling_.depth; }

  HalfTile tile(size_t side) const {
    return {builder_, shapes_.at(side), shared_, side == kLeft ? 0 : shapes_[kLeft].size()};
  }

  Fetched fetch(const Dim& step) const {
    const auto of = [&](size_t side) {
      if (group_.multiplies_bytes()) {
        return tile(side).fetch_vectors(
            group_.thread(), tiling_.threads(target_), [&](const Dim& line, const Dim& vector) {
              return splat(group_.read(side, line, step * step_depth() + quad_lanes(vector)),
                           kLanes);
            });
      }
      return tile(side).fetch(group_.thread(), tiling_.threads(target_),
                              [&](const Dim& across, const Dim& depth) {
                                return group_.read(side, across, step * step_depth() + depth);
                              });
    };
    return {of(kLeft), of(kRight)};
  }

  void stage(const Fetched& fetched) const {
    for (const size_t side : {kLeft, kRight}) {
      tile(side).stage(group_.thread(), tiling_.threads(target_), fetched.at(side));
    }
    builder_.barrier();
  }

  void multiply(const MatrixSums& sums) const {
    const int depth = tiling_.depth / tiling_.slices;
    const auto operand = [&](size_t side, Form form, const Dim& first) {
      return [=, this](int across, int along) {
        return tile(side).load(form, first + across, slice() * depth + along,
                               group_.multiplies_bytes() ? Base::I8 : Base::F16);
      };
    };
    sums.multiply_add(operand(kLeft, Form::Left, first_row()),
                      operand(kRight, Form::Right, first_column()), depth);
    builder_.barrier();
  }

  /// The next tiles are prefetched into registers while the current ones are multiplied. Double
  /// buffering in shared memory would save a barrier, but lower occupancy, which costs more.
  void accumulate(const MatrixSums& sums) const {
    const Dim steps = ceil_div(group_.depth(), step_depth());
    stage(fetch(0));
    builder_.loop(max(steps - 1, 0), [&](const Dim& step) {
      const Fetched next = fetch(step + 1);
      multiply(sums);
      stage(next);
    });
    multiply(sums);
  }

  /// The subgroups that computed K slices of one row block add them up, and share the epilogue.
  void write_row_block(const Dim& row_block, const Dim& base) const {
    const int block_rows = target_.matrix.value().rows;
    const int quads = tiling_.own_columns / kLanes;
    const int peers = tiling_.slices * target_.subgroup_size;
    const Dim peer = group_.thread() % peers;
    builder_.if_then(builder_.within(peer, block_rows * quads), [&] {
      for (int first = 0; first < block_rows * quads; first += peers) {
        const Dim vector = (peer + first) % (block_rows * quads);
        Expr total;
        for (int part = 0; part < tiling_.slices; ++part) {
          const Dim row = vector / quads + part * block_rows;
          const Expr sums =
              bitcast(builder_.load(shared_, base + row * tiling_.scratch_pitch() + vector % quads),
                      group_.base_of_sums());
          total = total ? total + sums : sums;
        }
        group_.prepare(first_row() + row_block * block_rows + vector / quads,
                       first_column() / kLanes + vector % quads, total);
      }
      group_.flush();
    });
  }

  /// A loop, so that the epilogue is compiled for one row block only.
  void write(const MatrixSums& sums) const {
    const int block_size = target_.matrix.value().rows * tiling_.scratch_pitch();
    const Dim subgroup = group_.thread() / target_.subgroup_size;
    const auto wait = [&] {
      tiling_.slices > 1 ? builder_.barrier() : builder_.subgroup_barrier();
    };
    builder_.loop(sums.row_blocks(), [&](const Dim& row_block) {
      for (int i = 0; i < sums.row_blocks(); ++i) {
        builder_.if_then(builder_.value_of(row_block) == i, [&] {
          sums.store_row_block(i, shared_, subgroup * block_size, tiling_.scratch_pitch(), 0,
                               tiling_.own_columns);
        });
      }
      wait();
      write_row_block(row_block, subgroup / tiling_.slices * tiling_.slices * block_size);
      if (sums.row_blocks() > 1) wait();
    });
  }

  Builder& builder_;
  const Target& target_;
  MatrixTiling tiling_;
  GemmWorkgroup group_;
  std::array<HalfTileShape, 2> shapes_;
  MemoryRef shared_;
  Dims place_;  // The subgroup's row, column and slice, and the thread's lane in it.
};

}  // namespace

void emit_matrix_matmul(const Context& context, const MatrixTiling& tiling) {
  for (const ir::Value& operand : context.anchor()->inputs()) {
    if (is_float(operand->dtype())) context.overflow.watch_operand(operand);
  }
  MatrixMatmulEmitter(context, tiling).emit();
}

}  // namespace weft::codegen
