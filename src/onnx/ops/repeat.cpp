#include "onnx/ops/repeat.h"

#include "graph/ops/update.h"
#include "onnx/sequence.h"

namespace weft::onnx {
namespace {

constexpr int64_t kMaxUnrolledTrips = 64;
constexpr int64_t kFirstCapacity = 16;  // Its multiples by powers of four end the size buckets.

/// A loop's log entry holds these two slots, the state, and a buffer for each emitted value.
enum LoopSlot : uint8_t { TripSlot, AgainSlot, FirstStateSlot };

[[noreturn]] void refuse_more_trips() {
  fail(ErrorKind::Unsupported, "a loop may take at most {} trips, times those of loops around it",
       kMaxTrips);
}

/// Appends `row` to a buffer that has no spare rows.
Value with_last_row(const Value& buffer, const Value& row) {
  Values pieces =
      buffer->op() == Op::Concat && buffer->axis() == 0 ? buffer->inputs() : Values{buffer};
  pieces.push_back(row);
  return ir::concat(std::move(pieces), 0);
}

/// Writes `row` at `trip`. The buffer seldom changes shape, so that many trips share a stage.
Value with_row_at(Value buffer, const Value& row, const Dim& trip,
                  const std::optional<Dim>& trips) {
  if (!decide_less(trip, buffer->dim(0))) {
    buffer = ops::pad_to(buffer, 0, trips.value_or(max(buffer->dim(0) * 4, kFirstCapacity)), 0);
  }
  return ops::update(buffer, row, ir::full({}, trip, DType::I32), 0, ops::UpdateMode::Copy);
}

class LoopImporter {
 public:
  LoopImporter(Call& call, const std::optional<Dim>& limit, const Trips& start)
      : call_(call), log_(call.replay_log()), position_(log_.next++), limit_(limit) {
    // Exporters write INT64_MAX for "no limit".
    if (limit_ && limit_->bounds().min > kMaxTrips) limit_.reset();
    if (!limit_ && !start.again) refuse_more_trips();
    if (!start.again) {
      call.budget().repetitions *= std::max<int64_t>(limit_->bounds().min, 1);
      if (call.budget().repetitions > kMaxTrips) refuse_more_trips();
    }
    first_buffer_ = FirstStateSlot + start.state.size();
    if (position_ < log_.entries.size()) return;
    unrolls_ = !limit_ || (limit_->constant() && limit_->bounds().max <= kMaxUnrolledTrips);
    log_.entries.push_back({slots_for(0, start), {}, false});
  }

  LoopImporter(const LoopImporter&) = delete;
  LoopImporter& operator=(const LoopImporter&) = delete;
  ~LoopImporter() { call_.budget().repetitions = outer_repetitions_; }

  /// The number of the next trip, unless the loop has ended.
  std::optional<Dim> next_trip() {
    if (record().is_final) return std::nullopt;
    Dim trip = call_.read(record().values[TripSlot]).dim();
    if (limit_ && !decide_less(trip, *limit_)) return finish(trip.constant() ? trip : *limit_);
    if (!call_.read(record().values[AgainSlot]).scalar().as_bool()) return finish(trip);
    if (!decide_less(trip, kMaxTrips)) refuse_more_trips();
    call_.budget().spend_nodes(1);
    return trip;
  }

  Trips so_far() {
    const Values& values = record().values;
    const auto buffers = values.begin() + static_cast<ptrdiff_t>(first_buffer_);
    return {{values.begin() + FirstStateSlot, buffers}, {buffers, values.end()}};
  }

  void end_trip(const Dim& trip, Trips after) {
    const Values before = record().values;
    const Elements* again = after.again ? call_.known(after.again) : nullptr;
    const bool is_sure = !after.again || (again && again->size() == 1);
    const bool is_last = (again && is_sure && !again->front().scalar().as_bool()) ||
                         (limit_ && proves_at_most(*limit_, trip + 1));
    unrolls_ = unrolls_ && is_sure && trip != kMaxUnrolledTrips;
    if (unrolls_) {
      // Materialised, or each trip's kernel would recompute all the trips before it.
      for (Value& value : after.state) value = is_tensor(value) ? ir::materialise(value) : value;
    }
    Values slots = slots_for(trip + 1, after);
    for (const Value& value : after.emitted) {
      if (!is_tensor(value)) fail(ErrorKind::InvalidFile, "a loop can only emit tensors");
      const Value row = ops::unsqueeze(value, 0);
      const Value buffer = trip == 0 ? row : before.at(slots.size());
      check_shape("what a trip emits", value, extents(buffer, 1));
      slots.push_back(trip == 0  ? row
                      : unrolls_ ? with_last_row(buffer, row)
                                 : with_row_at(buffer, row, trip, is_sure ? limit_ : std::nullopt));
      // Give the buffer its capacity at once, so that the later trips all see one shape.
      if (trip == 0 && !unrolls_ && !is_last) {
        slots.back() = ops::pad_to(row, 0, is_sure && limit_ ? *limit_ : kFirstCapacity, 0);
      }
    }
    log_.entries.resize(position_ + 1);
    log_.next = position_ + 1;
    record().values = std::move(slots);
    if (unrolls_ || is_last) return;
    record().previous = before;
    record().previous[AgainSlot] = record().values[AgainSlot];
    throw GraphBreak{is_sure ? nullptr : after.again, so_far().emitted};
  }

 private:
  ReplayLog::Entry& record() { return log_.entries[position_]; }

  static Values slots_for(const Dim& trip, const Trips& trips) {
    Values slots{size_value(trip), trips.again ? trips.again : ir::full({}, Scalar(true))};
    slots.insert(slots.end(), trips.state.begin(), trips.state.end());
    return slots;
  }

  std::nullopt_t finish(const Dim& trips) {
    Values& values = record().values;
    for (size_t i = first_buffer_; i < values.size(); ++i) {
      values[i] = ops::narrow(values[i], 0, 0, trips);
    }
    values[TripSlot] = values[AgainSlot] = size_value(0);  // No later stage needs them.
    record().is_final = true;
    return std::nullopt;
  }

  Call& call_;
  ReplayLog& log_;
  size_t position_;
  std::optional<Dim> limit_;
  int64_t outer_repetitions_ = call_.budget().repetitions;
  size_t first_buffer_;
  bool unrolls_ = false;
};

}  // namespace

Trips repeat(Call& call, const std::optional<Dim>& limit, const Trips& start,
             const std::function<Trips(const Dim& trip, const Values& state)>& body) {
  LoopImporter loop(call, limit, start);
  while (const std::optional<Dim> trip = loop.next_trip()) {
    loop.end_trip(*trip, body(*trip, loop.so_far().state));
  }
  return loop.so_far();
}

}  // namespace weft::onnx
