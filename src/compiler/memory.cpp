#include "compiler/memory.h"

#include <algorithm>
#include <map>

#include "base/sort.h"

namespace weft::compiler {
namespace {

using ir::Op;
using ir::Value;
using SlotKind = plan::Slot::Kind;

/// From the item that writes a value to the last that reads it, both included.
struct Life {
  Value value;
  Dim bytes;
  size_t first;
  size_t last;
  TexelFormat format;
  bool is_result = false;
};

std::vector<Life> find_lives(const schedule::Schedule& schedule) {
  std::vector<Life> lives;
  ir::NodeMap<size_t> places;
  const auto touch = [&](const Value& value, size_t item) -> Life& {
    const auto [entry, is_new] = places.try_emplace(value.get(), lives.size());
    if (is_new) {
      const schedule::Packing& packing = schedule.layouts.packing(*value);
      const auto element_bytes = stored_size_of(schedule.layouts.stored_type(*value));
      lives.push_back({value, packing.room(value->element_count()) * element_bytes,
                       ir::is_argument(value->op()) ? 0 : item, item, packing.format});
    }
    lives[entry->second].last = item;
    return lives[entry->second];
  };
  for (size_t i = 0; i < schedule.items.size(); ++i) {
    for (const Value& input : schedule.items[i].inputs) touch(input, i);
    for (const schedule::Write& write : schedule.items[i].outputs) touch(write.value, i);
  }
  for (const schedule::Result& result : schedule.results) {
    touch(result.holder, schedule.items.size()).is_result = true;
  }
  return lives;
}

Dims sum_live_bytes(const std::vector<Life>& lives, const schedule::Schedule& schedule) {
  Dims changes(schedule.items.size() + 2);
  for (const Life& life : lives) {
    if (life.value->op() == Op::Weight || life.value->op() == Op::Folded) continue;
    changes[life.first] = changes[life.first] + life.bytes;
    changes[life.last + 1] = changes[life.last + 1] - life.bytes;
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

/// Largest first, each into the smallest buffer of its format that is free for its whole life.
void share_buffers(std::vector<Life> intermediates, MemoryPlan& memory) {
  constexpr ptrdiff_t kMostTried = 512;  // Keeps the time linear when thousands are alive at once.
  sort_by(intermediates, std::greater(), [](const Life& life) { return life.bytes.typical(); });
  struct Buffer {
    int slot;
    std::map<size_t, size_t> taken;  // From last item to first.
  };
  std::vector<Buffer> buffers;
  for (const Life& life : intermediates) {
    const auto is_free = [&](const Buffer& buffer) {
      const auto next = buffer.taken.lower_bound(life.first);
      return memory.slots[buffer.slot].format == life.format &&
             (next == buffer.taken.end() || next->second > life.last);
    };
    const auto end = buffers.rbegin() + std::min(std::ssize(buffers), kMostTried);
    auto buffer = std::find_if(buffers.rbegin(), end, is_free);
    if (buffer == end) {
      buffers.push_back({static_cast<int>(memory.slots.size())});
      memory.slots.push_back({.kind = SlotKind::Scratch, .format = life.format});
      buffer = buffers.rbegin();
    }
    buffer->taken.emplace(life.last, life.first);
    const int slot = memory.slot_of[life.value.get()] = buffer->slot;
    Dims& sizes = memory.slots[slot].sizes;
    const auto covers = [&](const Dim& size) { return proves_at_most(life.bytes, size); };
    if (std::ranges::none_of(sizes, covers)) sizes.push_back(life.bytes);
  }
}

}  // namespace

MemoryPlan plan_memory(const schedule::Schedule& schedule) {
  const std::vector<Life> lives = find_lives(schedule);
  MemoryPlan memory{.live_bytes = sum_live_bytes(lives, schedule)};
  // A value that overwrites another lives on in the same buffer.
  std::vector<Life> intermediates;
  ir::NodeMap<size_t> tenancy_of;
  for (const Life& life : lives) {
    const auto donor = schedule.overwrites.find(life.value.get());
    const Value& owner = donor == schedule.overwrites.end() ? life.value : donor->second;
    if (ir::is_argument(owner->op()) || life.is_result) {
      memory.slot_of[life.value.get()] = own_slot(owner, life.bytes, memory);
      continue;
    }
    const size_t tenancy = tenancy_of.try_emplace(owner.get(), intermediates.size()).first->second;
    if (tenancy == intermediates.size()) intermediates.push_back(life);
    intermediates[tenancy].last = life.last;
    tenancy_of[life.value.get()] = tenancy;
  }
  share_buffers(intermediates, memory);
  for (const Life& life : lives) {
    if (const auto tenancy = tenancy_of.find(life.value.get()); tenancy != tenancy_of.end()) {
      const int slot = memory.slot_of.at(intermediates[tenancy->second].value.get());
      memory.slot_of[life.value.get()] = slot;
    }
  }
  return memory;
}

}  // namespace weft::compiler
