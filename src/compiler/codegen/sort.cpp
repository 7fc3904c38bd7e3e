// Stages of a bitonic sort. A thread holds eight elements whose positions differ in three bits, and
// does those bits' stages in registers. For other bits, threads trade elements in shared memory.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"
#include "graph/ops/sorting_network.h"

namespace weft::codegen {
namespace {

using selection::kSortedBitsPerThread;

class SortEmitter {
 public:
  explicit SortEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        network_(context.anchor()->property<ops::SortStages>()),
        block_(1 << network_.block_bits),
        ids_(launch(builder_, block_ >> kSortedBitsPerThread, {context.anchor()->dim(0) / block_})),
        shared_(ElementMemory::shared(builder_, DType::U64, 1, block_ + block_ / kBanks)),
        first_own_bit_(outermost_own_bit()) {
    const auto [lowest, highest] = std::ranges::minmax(network_.stages, {}, &ops::SortStage::bit);
    skipped_bits_ = std::max(highest.bit + 1 - network_.block_bits, 0);
    low_bits_ = skipped_bits_ > 0 ? lowest.bit - skipped_bits_ : network_.block_bits;
  }

  void emit() {
    for (int i = 0; i < std::ssize(own_); ++i) {
      own_.at(i) = context_.reader.read(context_.anchor()->input(), {position(i)});
    }
    for (const auto [bit, direction_bit] : network_.stages) {
      const int local = bit < low_bits_ ? bit : bit - skipped_bits_;
      if (local < first_own_bit_ || local >= first_own_bit_ + kSortedBitsPerThread) {
        trade(std::max(local + 1 - kSortedBitsPerThread, 0));
      }
      order_pairs(1 << (local - first_own_bit_), direction_bit);
    }
    if (first_own_bit_ != outermost_own_bit()) trade(outermost_own_bit());
    for (int i = 0; i < std::ssize(own_); ++i) {
      context_.writer.prepare_result({position(i)}, own_.at(i));
    }
    context_.writer.flush();
  }

 private:
  static constexpr int kBanks = 32;

  /// With these bits, neighbouring threads hold neighbouring elements.
  int outermost_own_bit() const { return network_.block_bits - kSortedBitsPerThread; }

  Dim place_in_block(int i) const {
    const int step = 1 << first_own_bit_;
    return ids_.thread % step + (ids_.thread / step * std::ssize(own_) + i) * step;
  }

  /// The workgroup's number gives the bits of a position that its block does not cover.
  Dim position(int i) const {
    const Dim place = place_in_block(i);
    const Dim& group = ids_.group[0];
    const int low = 1 << low_bits_;
    const int skipped = 1 << skipped_bits_;
    const Dim whole = recombine(place % low + (group % skipped + place / low * skipped) * low +
                                group / skipped * skipped * block_);
    const Dim& extent = context_.anchor()->dim(0);
    return proves_within(whole, extent) ? whole : builder_.bind(builder_.value_of(whole), extent);
  }

  /// A thread stores where it last loaded, so one barrier is enough.
  void trade(int first_own_bit) {
    const auto slot = [&](int i) { return place_in_block(i) + place_in_block(i) / kBanks; };
    for (int i = 0; i < std::ssize(own_); ++i) shared_.store(slot(i), own_.at(i));
    builder_.barrier();
    first_own_bit_ = first_own_bit;
    for (int i = 0; i < std::ssize(own_); ++i) own_.at(i) = shared_.load(slot(i));
  }

  void order_pairs(int distance, int direction_bit) {
    for (int i = 0; i < std::ssize(own_); ++i) {
      if ((i & distance) != 0) continue;
      const Element low = own_.at(i);
      const Element high = own_.at(i + distance);
      Expr swaps = compute(ir::Op::Less, high, low).value;
      if (direction_bit >= 0) {
        swaps = swaps != (builder_.value_of(position(i) / (1 << direction_bit) % 2) == 1);
      }
      own_.at(i) = select(swaps, high, low);
      own_.at(i + distance) = select(swaps, low, high);
    }
  }

  const Context& context_;
  Builder& builder_;
  const ops::SortStages& network_;
  int block_;
  Launch ids_;
  ElementMemory shared_;
  // A block covers the low bits of a position, skips some, and covers the stages' own.
  int low_bits_;
  int skipped_bits_;
  int first_own_bit_;  // Of a place in the block.
  std::array<Element, 1 << kSortedBitsPerThread> own_;
};

}  // namespace

std::string emit_sort(const Context& context) {
  SortEmitter(context).emit();
  return "sort";
}

}  // namespace weft::codegen
