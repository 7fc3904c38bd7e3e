#include "onnx/ops/repeat.h"

#include <algorithm>

#include "graph/ops/update.h"
#include "onnx/sequence.h"

namespace weft::onnx {
namespace {

constexpr int64_t kMaxUnrolledTrips = 64;
// A longer loop of known length is unrolled in batches, each of which is a stage.
constexpr int64_t kMaxBatchTrips = 32;
constexpr int64_t kMaxBatchNodes = 2048;
constexpr int64_t kFirstCapacity = 16;  // Its multiples by powers of four end the size buckets.

/// A loop's log entry holds these two slots, the state, a fill for each value of the state, and a
/// buffer for each emitted value. A sequence whose fill is not zero has spare rows in its last
/// chunk, beyond that many. So an append writes only the new rows.
enum LoopSlot : uint8_t { TripSlot, AgainSlot, FirstStateSlot };

[[noreturn]] void refuse_more_trips() {
  fail(ErrorKind::Unsupported, "a loop may take at most {} trips, times those of loops around it",
       kMaxTrips);
}

/// Appends `rows` to a buffer that has no spare rows.
Value with_last_rows(const Value& buffer, const Value& rows) {
  Values pieces =
      buffer->op() == Op::Concat && buffer->axis() == 0 ? buffer->inputs() : Values{buffer};
  pieces.push_back(rows);
  return ir::concat(std::move(pieces), 0);
}

/// Writes `rows` at `start`. If the buffer lacks room for them and `spare` more, it grows to
/// `capacity`, or else fourfold. So it seldom changes shape, and many trips share a stage.
Value with_rows_at(Value buffer, const Value& rows, const Dim& start, const Dim& spare,
                   const std::optional<Dim>& capacity) {
  // The writes of a batch are one Update, which can then work in place.
  const bool is_written = buffer->op() == Op::Update;
  const Dim needed = start + rows->dim(0) + (is_written ? 0 : spare);
  if (decide_less(buffer->dim(0), needed)) {
    const Dim grown = max(buffer->dim(0) * 4, kFirstCapacity) + (needed - start - 1) * 2;
    buffer = ops::pad_to(buffer, 0, capacity.value_or(grown), 0);
  } else if (is_written) {
    return ops::update(buffer->input(0), with_last_rows(buffer->input(1), rows), buffer->input(2),
                       0, ops::UpdateMode::Copy);
  }
  return ops::update(buffer, rows, ir::full({}, start, DType::I32), 0, ops::UpdateMode::Copy);
}

/// The rows that were concatenated after `front` to make `chunk`, or null.
Value rows_after(const Value& front, Value chunk) {
  Values rows;
  for (; chunk != front; chunk = chunk->input()) {
    if (chunk->op() != Op::Concat || chunk->axis() != 0) return nullptr;
    rows.insert(rows.begin(), chunk->inputs().begin() + 1, chunk->inputs().end());
  }
  return rows.empty() ? nullptr : ir::concat(std::move(rows), 0);
}

Value with_last_chunk(const Value& sequence, const Value& chunk) {
  Values chunks = sequence->inputs();
  chunks.back() = chunk;
  return make_sequence(sequence->dtype(), std::move(chunks));
}

/// Whether `condition` only compares counters and sizes, as `i < n` does. It then holds while all
/// the numbers that this adds to `margins` are positive.
bool find_margins(Call& call, const Value& condition, Dims& margins, int depth = 0) {
  constexpr int kDeepest = 8;
  if (depth > kDeepest || !is_tensor(condition) || condition->element_count() != 1) return false;
  if (const Elements* known = call.known(condition)) {
    margins.emplace_back(known->front().scalar().as_bool() ? 1 : 0);
    return true;
  }
  const Op op = condition->op();
  if (op == Op::And || op == Op::Reshape) {
    return std::ranges::all_of(condition->inputs(), [&](const Value& part) {
      return find_margins(call, part, margins, depth + 1);
    });
  }
  if (op != Op::Less && op != Op::LessEqual) return false;
  const Elements* low = call.known(condition->input(0));
  const Elements* high = call.known(condition->input(1));
  const auto is_count = [](const Elements* x) {
    return x && is_integer(x->front().dtype()) &&
           range_of(DType::I32).contains(x->front().dim().bounds());
  };
  if (!is_count(low) || !is_count(high)) return false;
  margins.push_back(high->front().dim() - low->front().dim() + (op == Op::Less ? 0 : 1));
  return true;
}

bool same_shapes(const Value& a, const Value& b) { return a->shape() == b->shape(); }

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
    first_fill_ = FirstStateSlot + start.state.size();
    first_buffer_ = first_fill_ + start.state.size();
    if (position_ == log_.entries.size()) {
      unrolls_ = !limit_ || (limit_->constant() && limit_->bounds().max <= kMaxUnrolledTrips);
      log_.entries.push_back({slots_for(0, start), {}, false});
    }
    stage_start_ = record().values;
    starts_batch_ = std::exchange(record().is_between_trips, false);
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
    nodes_left_ = call_.budget().nodes_left();
    call_.budget().spend_nodes(1);
    return trip;
  }

  Trips so_far() {
    const Values& values = record().values;
    Trips trips{.emitted = {values.begin() + static_cast<ptrdiff_t>(first_buffer_), values.end()}};
    for (size_t i = FirstStateSlot; i < first_fill_; ++i) trips.state.push_back(state_at(i));
    return trips;
  }

  void end_trip(const Dim& trip, Trips after) {
    const Values before = record().values;
    const Values state = so_far().state;
    Dims margins;
    const bool is_counted = !after.again || find_margins(call_, after.again, margins);
    const auto is_positive = [](const Dim& margin) { return proves_at_most(1, margin); };
    const auto is_used_up = [](const Dim& margin) { return proves_at_most(margin, 0); };
    const bool goes_on = is_counted && std::ranges::all_of(margins, is_positive);
    const bool stops = is_counted && std::ranges::any_of(margins, is_used_up);
    const bool is_sure = goes_on || stops;
    const bool is_last = stops || (limit_ && proves_at_most(*limit_, trip + 1));
    if (is_counted && !is_sure) {
      Dim flag = 1;
      for (const Dim& margin : margins) flag = min(flag, max(margin, 0));
      after.again = size_value(flag);
    }

    unrolls_ = unrolls_ && is_sure && trip != kMaxUnrolledTrips;
    if (std::exchange(starts_batch_, false) && is_counted &&
        std::ranges::equal(state, after.state, same_shapes)) {
      batch_size_ = choose_batch_size(trip, margins);
    }
    const bool continues = unrolls_ || (++batch_done_ < batch_size_ && is_sure);
    for (size_t i = 0; continues && i < state.size(); ++i) {
      // Materialised, or each trip's kernel would recompute all the trips before it.
      Value& value = after.state[i];
      if (is_tensor(value) && (unrolls_ || value != state[i])) value = ir::materialise(value);
    }

    Values slots = slots_for(trip + 1, after);
    for (size_t i = FirstStateSlot; i < first_fill_ && !continues; ++i) append_in_place(slots, i);
    const std::optional<Dim> capacity = is_sure ? limit_ : std::nullopt;
    for (const Value& value : after.emitted) {
      if (!is_tensor(value)) fail(ErrorKind::InvalidFile, "a loop can only emit tensors");
      const Value row = ops::unsqueeze(value, 0);
      const Value buffer = trip == 0 ? row : before.at(slots.size());
      check_shape("what a trip emits", value, extents(buffer, 1));
      if (trip == 0) {
        // Give the buffer its capacity at once, so that the later trips all see one shape.
        slots.push_back(
            unrolls_ || is_last ? row : ops::pad_to(row, 0, capacity.value_or(kFirstCapacity), 0));
      } else {
        slots.push_back(unrolls_ ? with_last_rows(buffer, row)
                                 : with_rows_at(buffer, row, trip, batch_size_ - 1, capacity));
      }
    }
    log_.entries.resize(position_ + 1);
    log_.next = position_ + 1;
    record().values = std::move(slots);
    if (continues || is_last) return;
    record().is_between_trips = true;
    record().previous = before;
    record().previous[AgainSlot] = record().values[AgainSlot];
    Values buffers = so_far().emitted;
    for (size_t i = FirstStateSlot; i < first_fill_; ++i) {
      if (fill_of(i) != 0) buffers.push_back(record().values[i]->inputs().back());
    }
    throw GraphBreak{is_counted ? nullptr : after.again, std::move(buffers), batch_done_};
  }

 private:
  ReplayLog::Entry& record() { return log_.entries[position_]; }

  static Values slots_for(const Dim& trip, const Trips& trips) {
    Values slots{size_value(trip), trips.again ? trips.again : ir::full({}, Scalar(true))};
    slots.insert(slots.end(), trips.state.begin(), trips.state.end());
    slots.insert(slots.end(), trips.state.size(), size_value(0));
    return slots;
  }

  /// A whole batch if that many trips are left, and else one trip.
  int64_t choose_batch_size(const Dim& trip, const Dims& margins) {
    const int64_t nodes = nodes_left_ - call_.budget().nodes_left();
    const int64_t size = std::clamp<int64_t>(kMaxBatchNodes / nodes, 1, kMaxBatchTrips);
    const auto is_short = [&](const Dim& margin) {
      return !margin.constant() && decide_less(margin, size);
    };
    const bool fits = !decide_less(limit_.value_or(kMaxTrips), trip + size);
    return fits && std::ranges::none_of(margins, is_short) ? size : 1;
  }

  size_t fill_slot(size_t slot) const { return slot - FirstStateSlot + first_fill_; }
  Dim fill_of(size_t slot) { return call_.read(record().values[fill_slot(slot)]).dim(); }

  /// A value of the state, without spare rows.
  Value state_at(size_t slot) {
    const Value& value = record().values[slot];
    const Dim fill = fill_of(slot);
    return fill == 0 ? value
                     : with_last_chunk(value, ops::narrow(value->inputs().back(), 0, 0, fill));
  }

  /// If this stage appended to the sequence in `slot`, writes the new rows into its spare ones.
  void append_in_place(Values& slots, size_t slot) {
    Value& sequence = slots[slot];
    if (is_tensor(sequence) || sequence->inputs().empty()) return;
    const Value chunk = sequence->inputs().back();
    const Dim fill = call_.read(stage_start_[fill_slot(slot)]).dim();
    slots[fill_slot(slot)] = size_value(chunk->dim(0));
    if (fill == 0) return;
    const Value& buffer = stage_start_[slot]->inputs().back();
    const Value front = ops::narrow(buffer, 0, 0, fill);
    if (chunk == front) {
      sequence = with_last_chunk(sequence, buffer);
    } else if (const Value rows = rows_after(front, chunk)) {
      sequence = with_last_chunk(sequence, with_rows_at(buffer, rows, fill, 0, std::nullopt));
    }
  }

  std::nullopt_t finish(const Dim& trips) {
    Values& values = record().values;
    for (size_t i = FirstStateSlot; i < first_fill_; ++i) {
      values[i] = state_at(i);
      values[fill_slot(i)] = size_value(0);
    }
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
  size_t first_fill_;
  size_t first_buffer_;
  Values stage_start_;  // The slots, as this stage found them.
  bool unrolls_ = false;
  bool starts_batch_;
  int64_t batch_size_ = 1;  // In trips.
  int64_t batch_done_ = 0;
  int64_t nodes_left_ = 0;  // In the budget, before the current trip.
};

}  // namespace

Trips repeat(Call& call, const std::optional<Dim>& limit, const Trips& start,
             const std::function<Trips(const Dim& trip, const Values& state)>& body) {
  LoopImporter loop(call, limit, start);
  while (const std::optional<Dim> trip = loop.next_trip()) {
    loop.end_trip(*trip, body(opaque(*trip), loop.so_far().state));
  }
  return loop.so_far();
}

}  // namespace weft::onnx
