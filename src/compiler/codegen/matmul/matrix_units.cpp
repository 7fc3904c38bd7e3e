// The product on matrix units. Operands pass through the readers into float16 tiles, and the sums
// pass through shared memory to the writer, since only the driver knows which thread holds which.
#include "compiler/codegen/half_tile.h"
#include "compiler/codegen/matmul/frame.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {
namespace {

using kernel::Expr;
using kernel::Form;

class MatrixMatmulEmitter {
 public:
  MatrixMatmulEmitter(const Context& context, const MatrixTiling& tiling)
      : builder_(context.builder),
        writer_(context.writer),
        target_(builder_.target()),
        tiling_(tiling),
        frame_(context, tiling.rows(), tiling.columns(), tiling.threads(target_)),
        shapes_{HalfTileShape{tiling.rows(), tiling.depth, frame_.is_along_depth(kLeft)},
                HalfTileShape{tiling.columns(), tiling.depth, frame_.is_along_depth(kRight)}},
        shared_(builder_.shared(
            {kernel::Base::U32, kLanes},
            std::max(shapes_[kLeft].size() + shapes_[kRight].size(), tiling.strips_size(target_)))),
        place_(unflatten(frame_.thread(), Dims{tiling.subgroup_rows, tiling.subgroup_columns,
                                               tiling.slices, target_.subgroup_size})) {
    builder_.use_subgroups();
  }

  void emit() const {
    const MatrixSums sums(builder_, tiling_.own_rows, tiling_.own_columns);
    accumulate(sums);
    write(sums);
  }

 private:
  static constexpr size_t kLeft = ProductFrame::kLeft;
  static constexpr size_t kRight = ProductFrame::kRight;
  using Fetched = std::array<std::vector<Expr>, 2>;

  Dim first_row() const { return place_[0] * tiling_.own_rows; }
  Dim first_column() const { return place_[1] * tiling_.own_columns; }
  const Dim& slice() const { return place_[2]; }

  HalfTile tile(size_t side) const {
    return {builder_, shapes_.at(side), shared_, side == kLeft ? 0 : shapes_[kLeft].size()};
  }

  Fetched fetch(const Dim& step) const {
    const auto of = [&](size_t side) {
      return tile(side).fetch(frame_.thread(), tiling_.threads(target_),
                              [&](const Dim& across, const Dim& depth) {
                                return frame_.read(side, across, step * tiling_.depth + depth);
                              });
    };
    return {of(kLeft), of(kRight)};
  }

  void stage(const Fetched& fetched) const {
    for (const size_t side : {kLeft, kRight}) {
      tile(side).stage(frame_.thread(), tiling_.threads(target_), fetched.at(side));
    }
    builder_.barrier();
  }

  void multiply(const MatrixSums& sums) const {
    const int depth = tiling_.depth / tiling_.slices;
    const auto operand = [&](size_t side, Form form, const Dim& first) {
      return [=, this](int across, int along) {
        return tile(side).load(form, first + across, slice() * depth + along);
      };
    };
    sums.multiply_add(operand(kLeft, Form::Left, first_row()),
                      operand(kRight, Form::Right, first_column()), depth);
    builder_.barrier();
  }

  /// The next tiles wait in registers while the present ones are multiplied. A second set of tiles
  /// would save a barrier, but leave shared memory for fewer workgroups, which costs more.
  void accumulate(const MatrixSums& sums) const {
    const Dim steps = ceil_div(frame_.depth(), tiling_.depth);
    stage(fetch(0));
    builder_.loop(max(steps - 1, 0), [&](const Dim& step) {
      const Fetched next = fetch(step + 1);
      multiply(sums);
      stage(next);
    });
    multiply(sums);
  }

  /// The subgroups that computed slices of one strip add them up, and share the writing.
  void write_strip(const Dim& strip, const Dim& base) const {
    const int strip_rows = target_.matrix.value().rows;
    const int quads = tiling_.own_columns / kLanes;
    const int peers = tiling_.slices * target_.subgroup_size;
    const Dim peer = frame_.thread() % peers;
    builder_.if_then(builder_.within(peer, strip_rows * quads), [&] {
      for (int first = 0; first < strip_rows * quads; first += peers) {
        const Dim vector = (peer + first) % (strip_rows * quads);
        Expr total;
        for (int part = 0; part < tiling_.slices; ++part) {
          const Dim row = vector / quads + part * strip_rows;
          const Expr sums =
              bitcast(builder_.load(shared_, base + row * tiling_.strip_pitch() + vector % quads),
                      kernel::Base::F32);
          total = total ? total + sums : sums;
        }
        frame_.prepare(first_row() + strip * strip_rows + vector / quads,
                       first_column() / kLanes + vector % quads, total);
      }
      writer_.flush();
    });
  }

  /// A loop, so that whatever is fused after the product is compiled for one strip only.
  void write(const MatrixSums& sums) const {
    const int strip_size = target_.matrix.value().rows * tiling_.strip_pitch();
    const Dim subgroup = frame_.thread() / target_.subgroup_size;
    const auto wait = [&] {
      tiling_.slices > 1 ? builder_.barrier() : builder_.subgroup_barrier();
    };
    builder_.loop(sums.strips(), [&](const Dim& strip) {
      for (int i = 0; i < sums.strips(); ++i) {
        builder_.if_then(builder_.value_of(strip) == i, [&] {
          sums.store_strip(i, shared_, subgroup * strip_size, tiling_.strip_pitch(), 0,
                           tiling_.own_columns);
        });
      }
      wait();
      write_strip(strip, subgroup / tiling_.slices * tiling_.slices * strip_size);
      if (sums.strips() > 1) wait();
    });
  }

  kernel::Builder& builder_;
  Writer& writer_;
  const Target& target_;
  MatrixTiling tiling_;
  ProductFrame frame_;
  std::array<HalfTileShape, 2> shapes_;
  kernel::MemoryRef shared_;
  Dims place_;  // The subgroup's row, column and slice, and the thread's lane in it.
};

}  // namespace

void emit_matrix_matmul(const Context& context, const MatrixTiling& tiling) {
  for (const ir::Value& operand : context.item.anchors.front()->inputs()) {
    context.overflow.watch_operand(operand);
  }
  MatrixMatmulEmitter(context, tiling).emit();
}

}  // namespace weft::codegen
