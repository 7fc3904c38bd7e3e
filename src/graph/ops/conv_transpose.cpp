#include "graph/ops/conv_transpose.h"

#include <numeric>

#include "base/error.h"
#include "base/limits.h"
#include "base/math.h"
#include "base/sort.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

/// Along one axis, the outputs `phase + stride * q` of one phase see every `period`th tap, so they
/// are a plain convolution. Neighbouring phases that see equally many taps are a group.
struct PhaseGroup {
  int64_t phase;      // The group's first phase.
  int64_t phases;     // The count. Each phase sees the taps after the previous phase's.
  int64_t first_tap;  // Of the first phase.
  int64_t taps;       // Of each phase.
  int64_t shift;      // The first q that any input reaches.
};

/// Limits the number of groups, as each becomes a kernel.
void check_group_count(int64_t count) {
  if (count > kMaxUnrolledSteps) {
    fail(ErrorKind::Unsupported, "these strides and dilations need more than {} convolutions",
         kMaxUnrolledSteps);
  }
}

/// Sorted by phase. Without dilation there are at most two groups; one if `stride` divides `size`.
std::vector<PhaseGroup> phase_groups(int64_t size, int64_t stride, int64_t dilation) {
  const int64_t period = stride / std::gcd(stride, dilation);
  std::vector<PhaseGroup> groups;
  for (int64_t tap = 0; tap < std::min(size, period); tap += groups.back().phases) {
    check_group_count(std::ssize(groups));
    const int64_t alike = (tap < size % period ? size % period : period) - tap;
    groups.push_back({tap * dilation % stride, dilation == 1 ? alike : 1, tap,
                      ceil_div(size - tap, period), tap * dilation / stride});
  }
  sort_by(groups, std::less(), &PhaseGroup::phase);
  return groups;
}

/// The transposed convolution before cropping. Each group of phases is one convolution, with the
/// phases as channels. No zeros are inserted between inputs or taps: multiplying by them would
/// waste work, and turn an infinity into NaN.
class TransposedConv {
 public:
  TransposedConv(const Value& x, const Sliding& window, int64_t groups)
      : x_(x), window_(window), groups_(groups), count_(x->rank() - kFirstSpatial) {}

  Value operator()(const Value& filters) {
    Value y = by_phases(split_groups(filters, 0, groups_), {});
    for (int i = 0; i < count_; ++i) {
      y = merge_axes(move_axis(y, kFirstSpatial, kFirstSpatial + count_), 1 + count_, 3 + count_);
    }
    return y;
  }

 private:
  static constexpr int kFirstTapAxis = 3;  // After group, input and output.

  /// [N, O, phases..., q...]. The axes that `sliding` already covers are each split into taps and
  /// phases in `filters`, and have only those phases in the result.
  Value by_phases(const Value& filters, Sliding sliding) {
    const auto i = static_cast<int>(sliding.dilations.size());
    if (i == count_) return convolved(filters, sliding);
    const int tap_axis = kFirstTapAxis + 2 * i;
    const int phase_axis = kFirstSpatial + i;
    const int64_t size = decide_value(filters->dim(tap_axis));
    const int64_t stride = window_.strides[i];
    const int64_t dilation = window_.dilations[i];
    const int64_t common = std::gcd(stride, dilation);
    const Dim length = x_->dim(phase_axis) + (size - 1) * dilation / stride;
    sliding.dilations.push_back(dilation / common);
    sliding.pad_before.emplace_back();

    Values pieces;
    int64_t next_phase = 0;
    for (const PhaseGroup& group : phase_groups(size, stride, dilation)) {
      sliding.pad_before.back() = (group.taps - 1) * sliding.dilations.back();
      const Value rest = narrow(filters, tap_axis, group.first_tap, size - group.first_tap);
      const Value runs = ir::window(rest, {tap_axis}, {group.phases}, {stride / common}, {1});
      const Value piece = by_phases(flip(move_axis(runs, -1, tap_axis + 1), tap_axis), sliding);
      Dims before(piece->rank());
      before[phase_axis] = group.phase - next_phase;
      before[phase_axis + count_] = group.shift;
      pieces.push_back(
          pad_to(ir::pad(piece, before, Dims(piece->rank()), 0), phase_axis + count_, length, 0));
      next_phase = group.phase + group.phases;
    }
    return pad_to(ir::concat(pieces, phase_axis), phase_axis, stride, 0);
  }

  Value convolved(const Value& filters, Sliding sliding) {
    check_group_count(++convolutions_);
    std::vector<int> order{0, 2};  // Group, output, phases..., input, taps...
    for (int i = 0; i < count_; ++i) order.push_back(kFirstTapAxis + 2 * i + 1);
    order.push_back(1);
    for (int i = 0; i < count_; ++i) order.push_back(kFirstTapAxis + 2 * i);
    const Value arranged = ir::permute(filters, order);
    sliding.pad_after = sliding.pad_before;
    return split_axis(conv(x_, merge_axes(arranged, 0, 2 + count_), sliding, groups_), 1,
                      joined({filters->dim(2) * groups_}, extents(arranged, 2, 2 + count_)));
  }

  const Value& x_;
  const Sliding& window_;
  int64_t groups_;
  int count_;  // Of spatial axes.
  int64_t convolutions_ = 0;
};

}  // namespace

Value conv_transpose(const Value& x, const Value& filters, const Sliding& window, int64_t groups) {
  if (groups < 1 || filters->rank() != x->rank() || !decide_equal(x->dim(1), filters->dim(0)) ||
      !decide_equal(x->dim(1) % groups, 0)) {
    fail(ErrorKind::InvalidArgument, "weights {} in {} group(s) do not fit the input {}",
         ir::type_of(filters), groups, ir::type_of(x));
  }
  const Value y = TransposedConv(x, window, groups)(filters);
  Dims before(y->rank());
  Dims after(y->rank());
  for (int axis = kFirstSpatial; axis < x->rank(); ++axis) {
    const int i = axis - kFirstSpatial;
    const Dim whole =
        (x->dim(axis) - 1) * window.strides[i] + (filters->dim(axis) - 1) * window.dilations[i] + 1;
    before[axis] = -window.pad_before[i];
    after[axis] = whole - window.pad_after[i] - y->dim(axis);
  }
  return pad_or_crop(y, before, after, 0);
}

}  // namespace weft::ops
