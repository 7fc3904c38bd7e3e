#include "compiler/codegen/matmul/packed_weights.h"

#include "compiler/codegen/half_tile.h"
#include "compiler/codegen/matmul/grouped_weights.h"

namespace weft::codegen {
namespace {

using selection::index_of;
using selection::MatrixAxis;

class HalfWeights final : public RegisterWeights {
 public:
  explicit HalfWeights(WeightPatch patch) : patch_(std::move(patch)) {
    patch_.context.overflow.watch_operand(packed_);
  }

  /// An octet for each matrix, along N first.
  std::vector<Expr> fetch(const Dim& first_depth) const override {
    const Context& context = patch_.context;
    const ops::BlockOrder& block = patch_.axes.packing;
    const Dim blocks_across = packed_->dim(-1) / (block.depth * block.columns);
    std::vector<Expr> octets;
    for (int depth = 0; depth < patch_.depth; depth += size_) {
      for (int column = 0; column < patch_.columns; column += size_) {
        const Dim across = context.builder.clamp(
            patch_.first_column / block.columns + column / block.columns, blocks_across);
        const Dim start = across * block.depth * block.columns + patch_.member * kOctet +
                          (depth % block.depth * block.columns + column % block.columns * size_);
        const auto quad = [&](int half) {
          const Dims at = with_matrix(patch_.batch, first_depth / block.depth + depth / block.depth,
                                      start + quad_lanes(half));
          return context.overflow.note(packed_, context.reader.read_or(packed_, at, 0.0F).value);
        };
        const Expr low = quad(0);
        octets.push_back(pack_octet(low, quad(1)));
      }
    }
    return octets;
  }

  Expr matrix(const std::vector<Expr>& fetched, int column, int depth) const override {
    const Expr& octet = fetched[(depth * (patch_.columns / size_) + column) / size_];
    return kernel::compose_matrix(Form::Left, [&](int i) { return half_of(octet, i); });
  }

 private:
  WeightPatch patch_;
  const ir::Value& packed_ = patch_.context.anchor()->input(kRight);
  int size_ = patch_.context.builder.target().matrix.value().rows;
};

class QuantisedWeights final : public RegisterWeights {
 public:
  explicit QuantisedWeights(WeightPatch patch) : patch_(std::move(patch)) {}

  /// The thread's runs, column by column. Beyond K they repeat, and meet zeros.
  std::vector<Expr> fetch(const Dim& first_depth) const override {
    patch_.context.builder.widen_loads();
    const Dim column = patch_.first_column + columns_.of_thread(patch_.member);
    const Dim depth = first_depth + depth_.of_thread(patch_.member);
    std::vector<Expr> fetched;
    for (const int across : column_offsets_) {
      for (size_t i = 0; i < depth_offsets_.size(); i += patch_.run) {
        for (const Expr& part :
             weights_.fetch(column + across, (depth + depth_offsets_[i]) / patch_.run)) {
          fetched.push_back(part);
        }
      }
    }
    return fetched;
  }

  Expr matrix(const std::vector<Expr>& fetched, int column, int depth) const override {
    return kernel::compose_matrix(Form::Left, [&](int element) {
      const size_t place = index_of(column_offsets_, columns_.of_element(column / size_, element)) *
                               depth_offsets_.size() +
                           index_of(depth_offsets_, depth_.of_element(depth / size_, element));
      const auto run = std::span(fetched).subspan(place / patch_.run * weights_.fetched_size());
      const int position = static_cast<int>(place % patch_.run);
      const Expr level = weights_.level(run, position);
      const Expr step = weights_.step(run, position);
      const Expr offset = weights_.offset(run, position);
      return offset ? fma(level, step, -offset) : level * step;
    });
  }

 private:
  MatrixAxis own_axis(MatrixAxis::Side side, const MatrixAxis& numbering) const {
    return MatrixAxis(target_, target_.matrix_registers.value().left, side).numbered_as(numbering);
  }

  WeightPatch patch_;
  const Target& target_ = patch_.context.builder.target();
  int size_ = target_.matrix.value().rows;
  GroupedWeights weights_{patch_.context, patch_.batch, patch_.run};
  MatrixAxis columns_ = own_axis(MatrixAxis::Side::Rows, patch_.axes.result_columns);
  MatrixAxis depth_ = own_axis(MatrixAxis::Side::Columns, patch_.axes.depth);
  std::vector<int> column_offsets_ = columns_.offsets(patch_.columns / size_);
  std::vector<int> depth_offsets_ = depth_.offsets(patch_.depth / size_);
};

}  // namespace

std::unique_ptr<RegisterWeights> RegisterWeights::make(const WeightPatch& patch) {
  if (patch.run == kOctet) return std::make_unique<HalfWeights>(patch);
  return std::make_unique<QuantisedWeights>(patch);
}

}  // namespace weft::codegen
