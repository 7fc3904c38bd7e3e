// A prefix scan or a linear recurrence along one axis. If rows are many, each thread walks one.
// Otherwise several threads each take a chunk of a row: they first total their chunks, and then
// scan them, starting from the totals of the earlier chunks.
#include <algorithm>

#include "compiler/codegen/launch.h"
#include "compiler/codegen/reduce/geometry.h"
#include "compiler/codegen/reduce/step.h"

namespace weft::codegen {
namespace {

/// The product of a chunk's factors, as `mantissa * 2^(64 * exponent)`. The product may overflow
/// float32 although the running value never does, as when that value is zero.
struct WideFactor {
  Element mantissa;
  Element exponent;

  WideFactor times(const Element& factor) const {
    const WideFactor other = WideFactor{factor, exponent}.rescaled();
    return WideFactor{compute(ir::Op::Mul, mantissa, other.mantissa), other.exponent}.rescaled();
  }

  /// Each multiplication moves `x` the same way, so none overflows unless the result does.
  Element applied_to(const Element& x) const {
    constexpr int kMaxSteps = 5;  // Beyond these, any float32 but zero is out of range.
    Element result = compute(ir::Op::Mul, x, compute(ir::Op::Mul, mantissa, step(0)));
    for (int i = 1; i < kMaxSteps; ++i) result = compute(ir::Op::Mul, result, step(i));
    return result;
  }

 private:
  Element number(double value) const {
    return constant(mantissa.value.builder(), Scalar(value).to(mantissa.dtype));
  }

  Element by_side(const Element& x, double low, double high, double below, double between,
                  double above) const {
    return select(
        compute(ir::Op::Less, x, number(low)).value, number(below),
        select(compute(ir::Op::Less, number(high), x).value, number(above), number(between)));
  }

  Element step(int taken) const { return by_side(exponent, -taken, taken, 0x1p-64, 1, 0x1p64); }

  WideFactor rescaled() const {
    if (mantissa.dtype == DType::F64) return *this;
    const Element size = compute(ir::Op::Abs, std::array{mantissa});
    return {compute(ir::Op::Mul, mantissa, by_side(size, 0x1p-32, 0x1p32, 0x1p64, 1, 0x1p-64)),
            compute(ir::Op::Add, exponent, by_side(size, 0x1p-32, 0x1p32, -1, 0, 1))};
  }
};

class ScanEmitter {
 public:
  explicit ScanEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        anchor_(*context.anchor()),
        length_(anchor_.dim(anchor_.axis())) {
    // Rows are numbered in the order in which they lie, so neighbouring threads read neighbours.
    row_axes_ = context.layouts.axis_order(anchor_);
    std::erase_if(row_axes_, [&](int axis) { return anchor_.dim(axis) == 1; });
    const bool rows_innermost = row_axes_.back() != anchor_.axis();
    std::erase(row_axes_, anchor_.axis());
    rows_ = product(pick(anchor_.shape(), row_axes_));

    constexpr int64_t kShortestChunk = 16;
    constexpr int64_t kMaxThreads = 256;
    constexpr int64_t kRowsInCacheLine = 32;
    constexpr int64_t kLeastGain = 8;  // Sharing a row reads it twice.
    const Target& target = builder_.target();
    const int64_t rows = std::max<int64_t>(rows_.typical(), 1);
    const int64_t most = std::min<int64_t>(kMaxThreads, target.max_workgroup_threads);
    const int64_t wanted = target.threads_to_fill() / rows;
    if (rows_innermost && wanted < kLeastGain) return;
    if (!rows_innermost && anchor_.op() == ir::Op::Scan && !context.item.computes_doubles() &&
        target.has_fast_shared_memory && length_.typical() >= kRowsInCacheLine) {
      is_by_vectors_ = true;
      peers_ = power_of_two_within(length_.typical() / kLanes, most);
      return;
    }
    if (rows_innermost) {
      group_rows_ = power_of_two_within(rows / target.compute_units, kRowsInCacheLine);
    }
    peers_ = power_of_two_within(std::min(length_.typical() / kShortestChunk, wanted),
                                 most / group_rows_);
  }

  void emit() {
    if (is_by_vectors_) return emit_row_scan(context_, row_axes_, peers_);
    const Dim chunk = ceil_div(length_, peers_);
    if (peers_ == 1) {
      locate(launch_over(builder_, {rows_}, 1));
      write(0, chunk, ReduceStep::start(context_));
      return;
    }
    const Launch ids = launch(builder_, peers_ * group_rows_, {ceil_div(rows_, group_rows_)});
    const Dim local_row = ids.thread % group_rows_;
    const Dim peer = ids.thread / group_rows_;
    // Threads past the last row repeat it, so that they reach the barrier.
    const Dim row = ids.group[0] * group_rows_ + local_row;
    locate(builder_.clamp(row, rows_));
    const Element before = total_before(peer, local_row, chunk);
    builder_.if_then(builder_.within(row, rows_), [&] { write(peer * chunk, chunk, before); });
  }

 private:
  void locate(const Dim& row) {
    row_ = with_axes(Dims(anchor_.rank()), row_axes_,
                     unflatten(row, pick(anchor_.shape(), row_axes_)));
  }

  Dims at(const Dim& position) const {
    Dims coordinates = row_;
    coordinates[anchor_.axis()] = position;
    return coordinates;
  }

  ReduceStep step_at(const Dim& position) const {
    return ReduceStep::read(context_, at(builder_.clamp(position, length_)))
        .only_if(builder_.within(position, length_));
  }

  /// The running value where the peer's chunk starts.
  Element total_before(const Dim& peer, const Dim& local_row, const Dim& chunk) {
    const bool scales = anchor_.op() == ir::Op::Recurrence;
    const Element start = ReduceStep::start(context_);
    const auto running = ElementMemory::variable(start, 1);
    std::optional<ElementMemory> mantissa;
    std::optional<ElementMemory> exponent;
    if (scales) {
      mantissa = ElementMemory::variable(constant(builder_, Scalar(1).to(start.dtype)), 1);
      exponent = ElementMemory::variable(start, 1);
    }
    builder_.loop(chunk, [&](const Dim& offset) {
      const ReduceStep step = step_at(peer * chunk + offset);
      running.assign(step.after(running.load()));
      if (!scales) return;
      const WideFactor product = WideFactor{mantissa->load(), exponent->load()}.times(*step.factor);
      mantissa->assign(product.mantissa);
      exponent->assign(product.exponent);
    });

    const int threads = peers_ * group_rows_;
    const auto totals = ElementMemory::shared(builder_, start.dtype, 1, threads * (scales ? 3 : 1));
    const auto slot = [&](const Dim& owner) { return owner * group_rows_ + local_row; };
    totals.store(slot(peer), running.load());
    if (scales) {
      totals.store(slot(peer) + threads, mantissa->load());
      totals.store(slot(peer) + 2 * threads, exponent->load());
    }
    builder_.barrier();
    running.assign(start);
    builder_.loop(peers_, [&](const Dim& other) {
      const Expr is_before = builder_.value_of(other) < builder_.value_of(peer);
      Element value = running.load();
      if (scales) {
        const WideFactor factor{totals.load(slot(other) + threads),
                                totals.load(slot(other) + 2 * threads)};
        value = select(is_before, factor.applied_to(value), value);
      }
      const ReduceStep step{anchor_.attributes().combiner, totals.load(slot(other))};
      running.assign(step.only_if(is_before).after(value));
    });
    return running.load();
  }

  /// A few steps are read before any is stored, so that their loads overlap.
  void write(const Dim& first, const Dim& count, const Element& before) {
    constexpr int64_t kMaxSteps = 4;
    int run = choose_unroll(context_.item, kMaxSteps, kMaxSteps);
    // A run may overshoot the row, but must not reach into the next thread's chunk.
    while (peers_ > 1 && !count.divisible_by(run)) --run;
    const auto running = ElementMemory::variable(before, 1);
    builder_.loop(ceil_div(count, run), [&](const Dim& turn) {
      for (int i = 0; i < run; ++i) {
        const Dim position = first + turn * run + i;
        running.assign(step_at(position).after(running.load()));
        context_.writer.prepare_result(at(position), running.load());
      }
      context_.writer.flush();
    });
  }

  const Context& context_;
  Builder& builder_;
  const ir::Node& anchor_;
  Dim length_;
  std::vector<int> row_axes_;
  Dim rows_;
  bool is_by_vectors_ = false;
  int peers_ = 1;       // The threads that share a row.
  int group_rows_ = 1;  // The rows of a workgroup, if there are several peers.
  Dims row_;            // The coordinates at which this thread's row starts.
};

}  // namespace

std::string emit_scan(const Context& context) {
  ScanEmitter(context).emit();
  return "scan";
}

}  // namespace weft::codegen
