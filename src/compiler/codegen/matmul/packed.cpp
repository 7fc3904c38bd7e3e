// GEMM on tensor cores whose register layouts are known. Shared memory limits the other kernel, so
// this one avoids it: the right operand is packed, and comes straight from its buffer into
// registers, and the epilogue works on the accumulators. See selection::PackedAxes.
#include "compiler/codegen/half_tile.h"
#include "compiler/codegen/matmul/packed_weights.h"
#include "compiler/codegen/matmul/register_block.h"

namespace weft::codegen {
namespace {

class PackedMatmulEmitter {
 public:
  PackedMatmulEmitter(const Context& context, const selection::PackedTiling& tiling)
      : context_(context),
        builder_(context.builder),
        tiling_(tiling),
        axes_(builder_.target(), tiling.run),
        size_(builder_.target().matrix.value().rows),
        threads_(tiling.threads(builder_.target())),
        group_(context, tiling.rows(), tiling.columns(), threads_),
        place_(unflatten(group_.thread(),
                         Dims{tiling.slices, tiling.subgroup_rows, tiling.subgroup_columns,
                              builder_.target().subgroup_size})),
        steps_(ceil_div(group_.depth(), tiling.depth)),
        row_offsets_(axes_.operand_rows.offsets(tiling.own_rows / size_)),
        depth_offsets_(axes_.depth.offsets(own_depth() / size_)),
        weights_(RegisterWeights::make({context, group_.batch(), axes_,
                                        group_.origin(kRight) + first_column(), tiling.own_columns,
                                        own_depth(), tiling.run, member()})) {
    builder_.use_subgroups();
    builder_.use_matrices();
    const int vectors = tiling.shared_size(axes_.panel_depth);
    if (vectors > 0) shared_ = builder_.shared({Base::U32, kLanes}, vectors);
  }

  void emit() const {
    const MatrixSums sums(builder_, tiling_.own_columns, tiling_.own_rows);
    accumulate(sums);
    tiling_.slices > 1 ? write_sum_of_slices(sums) : write_own(sums);
  }

 private:
  /// Vectors of eight halves.
  using Octets = std::vector<Expr>;

  const Dim& slice() const { return place_[0]; }
  Dim first_row() const { return place_[1] * tiling_.own_rows; }
  Dim first_column() const { return place_[2] * tiling_.own_columns; }
  const Dim& member() const { return place_[3]; }
  int own_depth() const { return tiling_.depth / tiling_.slices; }
  int run_octets() const { return tiling_.run / kOctet; }

  // The left operand.

  Expr read_left(const Dim& step, const Dim& row, const Dim& depth) const {
    const auto quad = [&](int half) {
      return group_.read(kLeft, row, step * tiling_.depth + depth + quad_lanes(half));
    };
    const Expr low = quad(0);
    return pack_octet(low, quad(1));
  }

  /// The octets of a step that this thread's matrices hold, row by row.
  Octets own_octets(const std::function<Expr(const Dim& row, const Dim& depth)>& load) const {
    const Dim row = first_row() + axes_.operand_rows.of_thread(member());
    const Dim depth = slice() * own_depth() + axes_.depth.of_thread(member());
    Octets octets;
    for (const int down : row_offsets_) {
      for (size_t i = 0; i < depth_offsets_.size(); i += kOctet) {
        octets.push_back(load(row + down, depth + depth_offsets_[i]));
      }
    }
    return octets;
  }

  /// The row and the depth of each octet that this thread moves into the shared tile. If the tile
  /// has too few, some threads repeat another's.
  std::vector<std::pair<Dim, Dim>> octets_to_stage() const {
    const int rows = tiling_.rows();
    const int panel_octets = axes_.panel_depth / kOctet;
    const int line_octets = tiling_.depth / kOctet;
    // Eight threads store at a time, and fill a stretch of one panel.
    const int together = std::max(kOctet / panel_octets, 1);
    std::vector<std::pair<Dim, Dim>> places;
    for (int first = 0; first < rows * line_octets; first += threads_) {
      const Dim vector = (group_.thread() + first) % (rows * line_octets);
      if (!group_.is_along_depth(kLeft)) {
        places.emplace_back(vector % rows, vector / rows * kOctet);
        continue;
      }
      const Dims at = unflatten(
          vector, Dims{rows / together, line_octets / panel_octets, together, panel_octets});
      const Dim run = at[1] / run_octets() * panel_octets + at[3];
      places.emplace_back(at[0] * together + at[2],
                          run * tiling_.run + at[1] % run_octets() * kOctet);
    }
    return places;
  }

  /// Steps take turns between two tiles, so one barrier a step is enough. A panel has the same
  /// octet of neighbouring runs.
  Dim slot(const Dim& step, const Dim& row, const Dim& depth) const {
    const int width = axes_.panel_depth;
    const int period = axes_.depth.period();
    const Dim panel = depth / period * run_octets() + depth % tiling_.run / kOctet;
    return step % 2 * tiling_.tile_size(width) + panel * tiling_.panel_size(width) +
           row * (width / kOctet) + depth % period / tiling_.run;
  }

  Octets fetch_left(const Dim& step) const {
    const auto read = [&](const Dim& row, const Dim& depth) { return read_left(step, row, depth); };
    if (!tiling_.shares_left()) return own_octets(read);
    Octets octets;
    for (const auto& [row, depth] : octets_to_stage()) octets.push_back(read(row, depth));
    return octets;
  }

  void stage_left(const Dim& step, const Octets& fetched) const {
    auto octet = fetched.begin();
    for (const auto& [row, depth] : octets_to_stage()) {
      builder_.store(shared_, slot(step, row, depth), *octet++);
    }
  }

  Expr left_matrix(const Octets& octets, int row, int depth) const {
    using selection::index_of;
    return kernel::compose_matrix(Form::Right, [&](int element) {
      const size_t half =
          index_of(row_offsets_, axes_.operand_rows.of_element(row / size_, element)) *
              depth_offsets_.size() +
          index_of(depth_offsets_, axes_.depth.of_element(depth / size_, element));
      return half_of(octets[half / kOctet], static_cast<int>(half % kOctet));
    });
  }

  std::vector<Expr> fetch_right(const Dim& step) const {
    return weights_->fetch(step * tiling_.depth + slice() * own_depth());
  }

  void multiply(const MatrixSums& sums, const Octets& left, const std::vector<Expr>& right) const {
    sums.multiply_add([&](int column, int depth) { return weights_->matrix(right, column, depth); },
                      [&](int row, int depth) { return left_matrix(left, row, depth); },
                      own_depth());
  }

  /// How many steps the loop's body has. With an even number, the operands alternate between two
  /// sets of registers and are never copied. Steps within one tap of a convolution share its
  /// addresses.
  int steps_per_turn() const {
    constexpr int kLargestTile = 64 * 64;  // Its registers are all taken.
    // Decoding makes a step long, and leaves few registers to copy.
    if (tiling_.own_rows * tiling_.own_columns >= kLargestTile || run_octets() > 1) return 1;
    const Dim run = run_length(*context_.anchor()->input(kLeft));
    const bool has_taps = run != group_.depth() && run.divisible_by(tiling_.depth);
    const Dim steps = has_taps ? run / tiling_.depth : steps_;
    for (const int count : {4, 2, 3, 5}) {
      if ((has_taps || count == 2) && steps.divisible_by(count)) return count;
    }
    return 1;
  }

  /// Each step starts all the loads for the next, and then multiplies. A GPU waits for all of a
  /// thread's loads at once, so a deeper pipeline would gain nothing.
  void accumulate(const MatrixSums& sums) const {
    // The shared tile is filled a step before it is read, so it is fetched two steps before.
    const int lead = tiling_.shares_left() ? 2 : 1;
    const int unroll = steps_per_turn();
    const Dim turns = steps_ / unroll;
    // Past the end, earlier steps are fetched again, and never used.
    const auto step_at = [&](const Dim& turn, int i) {
      return builder_.clamp(turn + i / unroll, turns) * unroll + i % unroll;
    };
    const Variables right(builder_, fetch_right(0));
    const Octets first = fetch_left(0);
    const Variables left(builder_, tiling_.shares_left() ? fetch_left(step_at(0, 1)) : first);
    if (tiling_.shares_left()) stage_left(0, first);
    builder_.rolled_loop(turns, [&](const Dim& turn) {
      for (int i = 0; i < unroll; ++i) {
        const Dim step = turn * unroll + i;
        Octets own = left.get();
        const std::vector<Expr> weights = right.get();
        if (tiling_.shares_left()) builder_.barrier();
        if (!proves_at_most(steps_, step + 1)) {
          if (tiling_.shares_left()) stage_left(step + 1, own);
          left.set(fetch_left(step_at(turn, i + lead)));
          right.set(fetch_right(step_at(turn, i + 1)));
        }
        if (tiling_.shares_left()) {
          own = own_octets([&](const Dim& row, const Dim& depth) {
            return builder_.load(shared_, slot(step, row, depth));
          });
        }
        multiply(sums, own, weights);
      }
    });
  }

  // The results.

  using Visit = std::function<void(const Dim& row, const Dim& column_quad, size_t index)>;

  /// Visits this thread's vectors of results in a block of rows, in the order of `quads_of`.
  void for_each_quad(const Dim& row_block, const Visit& visit) const {
    const Dim row = first_row() + row_block * size_ + axes_.result_rows.of_thread(member());
    const Dim column = first_column() + axes_.result_columns.of_thread(member());
    const std::vector<int> columns = axes_.result_columns.offsets(tiling_.own_columns / size_);
    size_t index = 0;
    for (const int down : axes_.result_rows.offsets(1)) {
      for (size_t i = 0; i < columns.size(); i += kLanes) {
        visit(row + down, (column + columns[i]) / kLanes, index++);
      }
    }
  }

  std::vector<Expr> quads_of(const MatrixSums& sums, int row_block) const {
    std::map<std::pair<int, int>, Expr> elements;
    for (int across = 0; across < tiling_.own_columns / size_; ++across) {
      const Expr matrix = sums.get(across, row_block);
      for (int i = 0; i < kOctet; ++i) {
        elements[{axes_.result_rows.of_element(0, i), axes_.result_columns.of_element(across, i)}] =
            kernel::matrix_element(matrix, i);
      }
    }
    std::vector<Expr> quads;
    for (auto next = elements.begin(); next != elements.end();) {
      quads.push_back(kernel::compose_lanes([&](int /*lane*/) { return next++->second; }));
    }
    return quads;
  }

  /// A loop, so that the epilogue is compiled for one block of rows only.
  void write_own(const MatrixSums& sums) const {
    const int row_blocks = tiling_.own_rows / size_;
    const Variables current(builder_, quads_of(sums, 0));
    builder_.loop(row_blocks, [&](const Dim& row_block) {
      for (int i = 1; i < row_blocks; ++i) {
        builder_.if_then(builder_.value_of(row_block) == i,
                         [&] { current.set(quads_of(sums, i)); });
      }
      const std::vector<Expr> quads = current.get();
      for_each_quad(row_block, [&](const Dim& row, const Dim& column_quad, size_t index) {
        group_.prepare(row, column_quad, quads[index]);
      });
      group_.flush();
    });
  }

  void write_sum_of_slices(const MatrixSums& sums) const {
    if (tiling_.shares_left()) builder_.barrier();
    for (int row_block = 0; row_block < tiling_.own_rows / size_; ++row_block) {
      const std::vector<Expr> quads = quads_of(sums, row_block);
      for_each_quad(row_block, [&](const Dim& row, const Dim& column_quad, size_t index) {
        builder_.store(shared_,
                       (slice() * tiling_.rows() + row) * tiling_.sums_pitch() + column_quad,
                       bitcast(quads[index], Base::U32));
      });
    }
    group_.write_sum_of_slices(shared_, tiling_.slices, tiling_.sums_pitch());
  }

  const Context& context_;
  Builder& builder_;
  selection::PackedTiling tiling_;
  selection::PackedAxes axes_;
  int size_;  // Of a matrix, along either axis.
  int threads_;
  GemmWorkgroup group_;
  Dims place_;  // The subgroup's slice, row and column, and the thread's number in it.
  Dim steps_;
  // Where this thread's elements of the left operand lie in a step, from its first.
  std::vector<int> row_offsets_;
  std::vector<int> depth_offsets_;
  std::unique_ptr<RegisterWeights> weights_;
  MemoryRef shared_;
};

}  // namespace

void emit_packed_matmul(const Context& context, const selection::PackedTiling& tiling) {
  context.overflow.watch_operand(context.anchor()->input(kLeft));
  PackedMatmulEmitter(context, tiling).emit();
}

}  // namespace weft::codegen
