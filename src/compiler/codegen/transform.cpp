// Winograd's transforms: a thread reads a whole tile of one vector of channels, and multiplies it
// by a constant matrix from both sides.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"
#include "compiler/kernel/float_math.h"
#include "graph/ops/winograd.h"

namespace weft::codegen {
namespace {

Expr combination(const std::vector<double>& factors, std::span<const Expr> terms) {
  Expr sum;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (factors[i] != 0) sum = sum ? fma(terms[i], factors[i], sum) : terms[i] * factors[i];
  }
  return sum;
}

/// The sum of the magnitudes of all lanes. Unlike a maximum, it keeps a NaN.
Expr total_magnitude(std::span<const Expr> vectors) {
  Expr total;
  for (const Expr& vector : vectors) {
    for (int lane = 0; lane < vector.type().lanes; ++lane) {
      total = total ? total + abs(vector[lane]) : abs(vector[lane]);
    }
  }
  return total;
}

class TransformEmitter {
 public:
  explicit TransformEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        node_(*context.anchor()),
        matrix_(node_.property<ops::TransformMatrix>().rows),
        side_(std::ssize(matrix_)),
        // A tile of vectors takes 144 registers.
        lanes_(node_.dim(-1).divisible_by(kLanes) && builder_.target().has_many_registers ? kLanes
                                                                                          : 1) {
    const Dims tiles = with_axes(node_.shape(), node_.attributes().axes, {1, 1});
    const Dim block = launch_over(builder_, tiles, lanes_);
    tile_ = unflatten(lanes_ > 1 ? quad_lanes(block) : block, tiles);
  }

  void emit() const {
    const Columns columns = transform_rows();
    if (node_.op() == ir::Op::WinogradOutput) return write_checked(columns);
    for (int64_t j = 0; j < side_; ++j) {
      for (int64_t i = 0; i < side_; ++i) {
        context_.writer.prepare_result(
            at(i, j), {node_.dtype(), combination(matrix_[i], columns.vectors[j])});
      }
      context_.writer.flush();
    }
  }

 private:
  /// The operand's tile after the matrix has been applied from one side.
  struct Columns {
    std::vector<std::vector<Expr>> vectors;
    Expr magnitude;  // Of the whole operand.
  };

  Dims at(const Dim& row, const Dim& column) const {
    return with_axes(tile_, node_.attributes().axes, {row, column});
  }

  Columns transform_rows() const {
    const auto side = std::ssize(matrix_.front());
    Columns columns{std::vector<std::vector<Expr>>(side_), builder_.number({Base::F32}, 0)};
    for (int64_t i = 0; i < side; ++i) {
      std::vector<Expr> row(side);
      for (int64_t j = 0; j < side; ++j) {
        row[j] = splat(context_.reader.read(node_.input(), at(i, j)).value, lanes_);
      }
      columns.magnitude = columns.magnitude + total_magnitude(row);
      for (int64_t j = 0; j < side_; ++j)
        columns.vectors[j].push_back(combination(matrix_[j], row));
    }
    return columns;
  }

  /// The row and the column in the image of the tile's result number `place`.
  std::array<Dim, 2> pixel(const Dim& place) const {
    return {tile_[1] * side_ + place / side_, tile_[3] * side_ + place % side_};
  }

  /// One vector of results, by the definition of a convolution.
  Expr direct_sum(const Dim& place) const {
    constexpr int kTaps = ops::kWinogradTaps;
    const ir::Value& image = node_.input(ops::ImageInput);
    const std::array<Dim, 2> corner = pixel(place);
    const int run = image->dim(1).divisible_by(kLanes) ? kLanes : 1;
    const MemoryRef sum = builder_.variable(builder_.number({Base::F32, lanes_}, 0));
    const Dims steps{kTaps, kTaps, image->dim(1) / run};
    builder_.rolled_loop(product(steps), [&](const Dim& step) {
      const Dims tap = unflatten(step, steps);
      const Dims from{tile_[0], run > 1 ? quad_lanes(tap[2]) : tap[2], corner[0] + tap[0],
                      corner[1] + tap[1]};
      const Expr channels = context_.reader.read(image, from).value;
      Expr total = builder_.load(sum);
      for (int i = 0; i < run; ++i) {
        const Dims weight{tap[0], tap[1], tap[2] * run + i, tile_.back()};
        total = fma(channels[i], context_.reader.read(node_.input(ops::FiltersInput), weight).value,
                    total);
      }
      builder_.assign(sum, total);
    });
    return builder_.load(sum);
  }

  /// Every product mixes the whole tile. So an infinity makes NaNs of results that do not depend on
  /// it, and a huge element drowns them in its rounding error. A result that is not finite, or is
  /// far smaller than the products that it came from, is therefore computed again directly.
  void write_checked(const Columns& columns) const {
    // An ordinary result is about 2^-6 of the products' magnitude, and one in a billion is below
    // this.
    constexpr double kLeastShare = 0x1p-13;
    const Expr least = columns.magnitude * kLeastShare;
    const Dims& extents = node_.attributes().offsets;
    Expr doubtful = builder_.literal({Base::U32}, 0);  // A bit for each result.
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < side_; ++j) {
        const Expr result = combination(matrix_[i], columns.vectors[j]);
        const auto [row, column] = pixel(i * side_ + j);
        const Expr exists = builder_.within(row, extents[0]) & builder_.within(column, extents[1]);
        const Expr size = total_magnitude({&result, 1});
        const Expr is_final = ~exists | (kernel::is_finite(least + size) & (least <= size));
        doubtful = select(is_final, doubtful, doubtful | (1U << (i * side_ + j)));
        context_.writer.prepare_result(at(i, j), {node_.dtype(), select(exists, result, 0)},
                                       is_final);
      }
      context_.writer.flush();
    }
    builder_.if_then(doubtful != 0, [&] {
      builder_.rolled_loop(side_ * side_, [&](const Dim& place) {
        builder_.if_then(((doubtful >> builder_.value_of(place)) & 1) != 0, [&] {
          context_.writer.prepare_result(at(place / side_, place % side_),
                                         {node_.dtype(), direct_sum(place)});
          context_.writer.flush();
        });
      });
    });
  }

  const Context& context_;
  Builder& builder_;
  const ir::Node& node_;
  const std::vector<std::vector<double>>& matrix_;
  int64_t side_;  // Of a tile of results.
  int lanes_;
  Dims tile_;
};

}  // namespace

std::string emit_transform(const Context& context) {
  TransformEmitter(context).emit();
  return "transform";
}

}  // namespace weft::codegen
