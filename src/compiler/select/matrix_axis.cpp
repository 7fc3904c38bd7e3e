#include "compiler/select/matrix_axis.h"

#include <algorithm>
#include <bit>
#include <set>

#include "compiler/select/tilings.h"

namespace weft::selection {
namespace {

constexpr int kElementBits = RegisterLayout::kElementBits;

int log2_of(int power) { return std::countr_zero(static_cast<unsigned>(power)); }

/// `value` with each bit i moved to `places[i]`, or dropped where that is negative.
Dim move_bits(const Dim& value, const std::vector<int>& places) {
  Dim moved;
  for (size_t first = 0, end = 1; first < places.size(); first = end++) {
    if (places[first] < 0) continue;
    while (end < places.size() && places[end] == places[end - 1] + 1) ++end;
    moved = moved + value / (1 << first) % (1 << (end - first)) * (1 << places[first]);
  }
  return moved;
}

}  // namespace

MatrixAxis::MatrixAxis(const Target& target, const RegisterLayout& layout, Side side, int run,
                       const std::optional<MatrixAxis>& partner)
    : size_bits_(log2_of(target.matrix.value().rows)) {
  for (int i = 0; i < 2 * size_bits_; ++i) {
    const int bit = layout.bits.at(i) - (side == Side::Rows ? size_bits_ : 0);
    of_register_.push_back(bit >= 0 && bit < size_bits_ ? bit : -1);
  }
  // The lowest bits choose among a thread's elements, then among matrices, and last among threads.
  const auto is_local = [&](int bit) { return is_own(bit) && (!partner || partner->is_own(bit)); };
  std::vector<int> order = axis_range(0, size_bits_);
  while (1 << std::ranges::count_if(order, is_local) < run) {
    order.push_back(static_cast<int>(order.size()));
  }
  if (run > 1) std::ranges::stable_partition(order, is_local);
  renumbered_ = inverse_permutation(order);
}

bool MatrixAxis::is_own(int bit) const {
  return bit >= size_bits_ ||
         std::ranges::count(std::span(of_register_).first(kElementBits), bit) > 0;
}

MatrixAxis MatrixAxis::numbered_as(const MatrixAxis& other) const {
  MatrixAxis axis = *this;
  axis.renumbered_ = other.renumbered_;
  return axis;
}

Dim MatrixAxis::renumbered(const Dim& position) const {
  return position / period() * period() + move_bits(position, renumbered_);
}

Dim MatrixAxis::of_thread(const Dim& thread) const {
  std::vector<int> places;
  for (const int bit : std::span(of_register_).subspan(kElementBits)) {
    places.push_back(bit < 0 ? bit : renumbered_[bit]);
  }
  return move_bits(thread, places);
}

int MatrixAxis::of_element(int matrix, int element) const {
  const Dim own = move_bits(element, {of_register_.begin(), of_register_.begin() + kElementBits});
  return static_cast<int>(renumbered(own + (matrix << size_bits_)).offset());
}

std::vector<int> MatrixAxis::offsets(int matrices) const {
  std::set<int> distinct;
  for (int i = 0; i < matrices << kElementBits; ++i) {
    distinct.insert(of_element(i >> kElementBits, i % (1 << kElementBits)));
  }
  return {distinct.begin(), distinct.end()};
}

std::vector<int> MatrixAxis::thread_masks() const {
  std::vector<int> masks;
  for (int i = kElementBits; i < std::ssize(of_register_); ++i) {
    if (of_register_[i] >= 0) masks.push_back(1 << (i - kElementBits));
  }
  return masks;
}

// Float16 weights are packed to suit the activations. Quantised ones stay in rows, so the threads
// need runs of both operands.
PackedAxes::PackedAxes(const Target& target, int run)
    : depth(target, target.matrix_registers.value().right, MatrixAxis::Side::Rows, run,
            run == kOctet ? std::nullopt
                          : std::optional(MatrixAxis(target, target.matrix_registers.value().left,
                                                     MatrixAxis::Side::Columns))),
      operand_rows(target, target.matrix_registers.value().right, MatrixAxis::Side::Columns),
      result_rows(target, target.matrix_registers.value().sums, MatrixAxis::Side::Columns),
      result_columns(target, target.matrix_registers.value().sums, MatrixAxis::Side::Rows, kLanes),
      panel_depth(depth.period() / (run / kOctet)),
      packing{depth.period(), result_columns.period()} {
  const int size_bits = log2_of(target.matrix.value().rows);
  const int column_bits = log2_of(packing.columns);
  const auto of_column = [&](int bit) { return result_columns.renumbered_bit(bit); };
  const auto of_depth = [&](int bit) { return depth.renumbered_bit(bit) + column_bits; };
  for (int i = 0; i < 2 * size_bits; ++i) {
    const int bit = target.matrix_registers.value().left.bits.at(i);
    packing.bits.push_back(bit < size_bits ? of_depth(bit) : of_column(bit - size_bits));
  }
  for (int bit = size_bits; bit < column_bits; ++bit) packing.bits.push_back(of_column(bit));
  for (int bit = size_bits; bit < log2_of(packing.depth); ++bit) {
    packing.bits.push_back(of_depth(bit));
  }
}

}  // namespace weft::selection
