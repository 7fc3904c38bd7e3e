// Winograd's transforms: a thread reads a whole tile of one vector of channels, and multiplies it
// by a constant matrix from both sides.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"
#include "compiler/codegen/tile.h"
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
        lanes_(node_.dim(-1).divisible_by(kLanes) ? kLanes : 1) {
    const Dims tiles = with_axes(node_.shape(), node_.attributes().axes, {1, 1});
    const Dim block = launch_over(builder_, tiles, lanes_);
    tile_ = unflatten(lanes_ > 1 ? quad_lanes(block) : block, tiles);
  }

  void emit() const {
    Expr magnitude = builder_.number({Base::F32}, 0);
    Square results = transformed(
        [&](std::span<const Expr> row) { magnitude = magnitude + total_magnitude(row); });
    if (node_.op() == ir::Op::WinogradOutput) results = mended(results, magnitude);
    for (int64_t i = 0; i < side_ * side_; ++i) {
      context_.writer.prepare_result(at(i / side_, i % side_), {node_.dtype(), results[i]});
      if ((i + 1) % side_ == 0) context_.writer.flush();
    }
  }

 private:
  /// A tile's vectors, in row-major order.
  using Square = std::vector<Expr>;

  Dims at(const Dim& row, const Dim& column) const {
    return with_axes(tile_, node_.attributes().axes, {row, column});
  }

  /// Each row of the operand is used up as it is read, which frees its registers.
  Square transformed(const std::function<void(std::span<const Expr> row)>& visit) const {
    const auto side = std::ssize(matrix_.front());
    std::vector<std::vector<Expr>> columns(side_);
    for (int64_t i = 0; i < side; ++i) {
      std::vector<Expr> row(side);
      for (int64_t j = 0; j < side; ++j) {
        row[j] = splat(context_.reader.read(node_.input(), at(i, j)).value, lanes_);
      }
      visit(row);
      for (int64_t j = 0; j < side_; ++j) columns[j].push_back(combination(matrix_[j], row));
    }
    Square results;
    for (const auto& row : matrix_) {
      for (const auto& column : columns) results.push_back(combination(row, column));
    }
    return results;
  }

  /// The row and the column in the image of the tile's result number `place`.
  std::array<Dim, 2> pixel(const Dim& place) const {
    return {tile_[1] * side_ + place / side_, tile_[3] * side_ + place % side_};
  }

  /// One vector of results, by the definition of a convolution.
  Expr direct_sum(const Dim& place) const {
    constexpr int kTaps = ops::kWinogradTaps;
    const ir::Value& image = node_.input(ops::kImage);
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
        total =
            fma(channels[i], context_.reader.read(node_.input(ops::kFilters), weight).value, total);
      }
      builder_.assign(sum, total);
    });
    return builder_.load(sum);
  }

  /// Every product mixes the whole tile. So an infinity makes NaNs of results that do not depend on
  /// it, and a huge element drowns them in its rounding error. A result that is not finite, or is
  /// far smaller than the products that it came from, is therefore computed again directly.
  Square mended(Square results, const Expr& magnitude_of_products) const {
    // An ordinary result is about 2^-6 of that magnitude, and one in a billion is below this.
    constexpr double kLeastShare = 0x1p-13;
    const Expr least = magnitude_of_products * kLeastShare;
    const Dims& extents = node_.attributes().offsets;
    Expr doubtful = builder_.literal({Base::U32}, 0);  // A bit for each result.
    for (int i = 0; i < std::ssize(results); ++i) {
      const auto [row, column] = pixel(i);
      const Expr exists = builder_.within(row, extents[0]) & builder_.within(column, extents[1]);
      const Expr size = total_magnitude({&results[i], 1});
      const Expr is_sound = kernel::is_finite(least + size) & (least <= size);
      doubtful = select(exists & ~is_sound, doubtful | (1U << i), doubtful);
      results[i] = select(exists, results[i], 0);
    }
    const Variables mending(builder_, results);
    builder_.if_then(doubtful != 0, [&] {
      builder_.rolled_loop(std::ssize(results), [&](const Dim& place) {
        const Expr own = builder_.value_of(place);
        builder_.if_then(((doubtful >> own) & 1) != 0, [&] {
          const Expr sum = direct_sum(place);
          Square all = mending.get();
          for (size_t i = 0; i < all.size(); ++i) all[i] = select(own == i, sum, all[i]);
          mending.set(all);
        });
      });
    });
    return mending.get();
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
