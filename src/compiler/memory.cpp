#include "compiler/memory.h"

#include <algorithm>
#include <map>

#include "base/sort.h"

namespace weft::compiler {
namespace {

using ir::Op;
using ir::Value;
using SlotKind = plan::Slot::Kind;

/// A value is live from the item that writes it to the last that reads it, inclusive.
struct LiveRange {
  Value value;
  Dim bytes;
  size_t first;
  size_t last;
  TexelFormat format;
  bool is_result = false;
};

std::vector<LiveRange> find_live_ranges(const schedule::Schedule& schedule) {
  std::vector<LiveRange> ranges;
  ir::NodeMap<size_t> places;
  const auto touch = [&](const Value& value, size_t item) -> LiveRange& {
    const auto [entry, is_new] = places.try_emplace(value.get(), ranges.size());
    if (is_new) {
      const schedule::Packing& packing = schedule.layouts.packing(*value);
      const auto element_bytes = stored_size_of(schedule.layouts.stored_type(*value));
      ranges.push_back({value, packing.room(value->element_count()) * element_bytes,
                        ir::is_argument(value->op()) ? 0 : item, item, packing.format});
    }
    ranges[entry->second].last = item;
    return ranges[entry->second];
  };
  for (size_t i = 0; i < schedule.items.size(); ++i) {
    for (const Value& input : schedule.items[i].inputs) touch(input, i);
    for (const schedule::Write& write : schedule.items[i].outputs) touch(write.value, i);
  }
  for (const schedule::Result& result : schedule.results) {
    touch(result.holder, schedule.items.size()).is_result = true;
  }
  return ranges;
}

Dims sum_live_bytes(const std::vector<LiveRange>& ranges, const schedule::Schedule& schedule) {
  Dims changes(schedule.items.size() + 2);
  for (const LiveRange& range : ranges) {
    if (range.value->op() == Op::Weight || range.value->op() == Op::Folded) continue;
    changes[range.first] = changes[range.first] + range.bytes;
    changes[range.last + 1] = changes[range.last + 1] - range.bytes;
  }
  changes.resize(schedule.items.size());
  for (size_t i = 1; i < changes.size(); ++i) changes[i] = changes[i - 1] + changes[i];
  return changes;
}

SlotKind kind_of_argument(Op op) {
  if (op == Op::Input) return SlotKind::Input;
  return op == Op::Weight ? SlotKind::Weight : SlotKind::Folded;
}

/// The slot of an argument or a result.
int own_slot(const Value& owner, const Dim& bytes, MemoryPlan& memory) {
  const auto [entry, is_new] =
      memory.slot_of.try_emplace(owner.get(), static_cast<int>(memory.slots.size()));
  if (is_new && ir::is_argument(owner->op())) {
    memory.slots.push_back({kind_of_argument(owner->op()), owner->attributes().index, {bytes}});
  } else if (is_new) {
    memory.slots.push_back({SlotKind::Result, 0, {bytes}});
  }
  return entry->second;
}

/// Greedy by size: each value takes the smallest buffer of its format that is free for its whole
/// live range.
void share_buffers(std::vector<LiveRange> intermediates, MemoryPlan& memory) {
  constexpr ptrdiff_t kMaxTried = 512;  // Keeps the time linear when thousands are alive at once.
  sort_by(intermediates, std::greater(),
          [](const LiveRange& range) { return range.bytes.typical(); });
  struct Buffer {
    int slot;
    std::map<size_t, size_t> taken;  // From last item to first.
  };
  std::vector<Buffer> buffers;
  for (const LiveRange& range : intermediates) {
    const auto is_free = [&](const Buffer& buffer) {
      const auto next = buffer.taken.lower_bound(range.first);
      return memory.slots[buffer.slot].format == range.format &&
             (next == buffer.taken.end() || next->second > range.last);
    };
    const auto end = buffers.rbegin() + std::min(std::ssize(buffers), kMaxTried);
    auto buffer = std::find_if(buffers.rbegin(), end, is_free);
    if (buffer == end) {
      buffers.push_back({static_cast<int>(memory.slots.size())});
      memory.slots.push_back({.kind = SlotKind::Scratch, .format = range.format});
      buffer = buffers.rbegin();
    }
    buffer->taken.emplace(range.last, range.first);
    const int slot = memory.slot_of[range.value.get()] = buffer->slot;
    Dims& sizes = memory.slots[slot].sizes;
    const auto covers = [&](const Dim& size) { return proves_at_most(range.bytes, size); };
    if (std::ranges::none_of(sizes, covers)) sizes.push_back(range.bytes);
  }
}

}  // namespace

MemoryPlan plan_memory(const schedule::Schedule& schedule) {
  const std::vector<LiveRange> ranges = find_live_ranges(schedule);
  MemoryPlan memory{.live_bytes = sum_live_bytes(ranges, schedule)};
  // A value that overwrites another in place aliases its buffer and extends its live range.
  std::vector<LiveRange> intermediates;
  ir::NodeMap<size_t> merged_index_of;
  for (const LiveRange& range : ranges) {
    const auto donor = schedule.overwrites.find(range.value.get());
    const Value& owner = donor == schedule.overwrites.end() ? range.value : donor->second;
    if (ir::is_argument(owner->op()) || range.is_result) {
      memory.slot_of[range.value.get()] = own_slot(owner, range.bytes, memory);
      continue;
    }
    const size_t merged =
        merged_index_of.try_emplace(owner.get(), intermediates.size()).first->second;
    if (merged == intermediates.size()) intermediates.push_back(range);
    intermediates[merged].last = range.last;
    merged_index_of[range.value.get()] = merged;
  }
  share_buffers(intermediates, memory);
  for (const LiveRange& range : ranges) {
    if (const auto merged = merged_index_of.find(range.value.get());
        merged != merged_index_of.end()) {
      const int slot = memory.slot_of.at(intermediates[merged->second].value.get());
      memory.slot_of[range.value.get()] = slot;
    }
  }
  return memory;
}

}  // namespace weft::compiler
